"""Decrypts a config as Flow does, by running sops. The result stays in memory."""

import subprocess
from typing import Any

import orjson

from ..errors import SettingsError

_COMMAND = ["sops", "--decrypt", "--input-type", "json", "--output-type", "json", "/dev/stdin"]
_PATIENCE = 120  # seconds


def is_encrypted(config: Any) -> bool:
    """Whether sops has encrypted the config."""
    return isinstance(config, dict) and "sops" in config


def decrypt(config: dict[str, Any], where: str) -> Any:
    """The plain config, without the suffix that marks encrypted keys."""
    sealed = orjson.dumps(config, default=str, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z)
    try:
        result = subprocess.run(_COMMAND, input=sealed, capture_output=True, timeout=_PATIENCE)
    except FileNotFoundError:
        raise SettingsError(
            f"{where} is encrypted with sops, which is not on the PATH. Install sops, or use a plain config "
            'with access_token: "${AIRTABLE_TOKEN}".'
        ) from None
    except subprocess.TimeoutExpired:
        raise SettingsError(
            f"{where}: sops did not decrypt it within {_PATIENCE} s. Check its key service."
        ) from None
    if result.returncode != 0:
        reason = result.stderr.decode(errors="replace").strip().partition("\n")[0].rstrip(".")
        raise SettingsError(
            f"{where}: sops can't decrypt it ({reason}). Give sops its key, as for flowctl, and edit the "
            "config only through sops."
        )
    suffix = config["sops"].get("encrypted_suffix") or ""
    return _without_suffix(orjson.loads(result.stdout), suffix)


def _without_suffix(value: Any, suffix: str) -> Any:
    if isinstance(value, dict):
        return {key.removesuffix(suffix): _without_suffix(item, suffix) for key, item in value.items()}
    return value
