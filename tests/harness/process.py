"""The real process, against a sandbox on loopback."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time

from source_airtable_native.sandbox import TOKEN, Sandbox
from source_airtable_native.sandbox.server import listen

from .forked import run_forked

COMMAND = [sys.executable, "-m", "source_airtable_native"]


class Served:
    def __init__(self, folder):
        self.folder = folder
        self.frozen_at = None
        self.sandbox = Sandbox(lambda: self.frozen_at or time.time())
        self.sandbox.switches.rate_limits = False
        self.base = self.sandbox.add_base("Shop")
        self._loop = asyncio.new_event_loop()
        self._server, self.url = self._loop.run_until_complete(listen(self.sandbox))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        advanced = {"api_base_url": self.url, "max_requests_per_second": 1000}
        self.config = {"credentials": {"access_token": TOKEN}, "advanced": advanced}
        # The address is always set, so that no run can fall back to the real Airtable.
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("AIRTABLE_", "SYNC_", "LOG_", "AWS_"))
        }
        self.env = inherited | {
            "AIRTABLE_API_URL": self.url,
            "XDG_CONFIG_HOME": str(folder),
            "TMPDIR": str(folder),
            "COLUMNS": "80",
        }

    def catalog(self, *bindings, **keys):
        """Writes acmeCapture.yaml. A binding is a resource's settings, or a whole binding."""
        listed = [each if "resource" in each else {"resource": each} for each in bindings]
        capture = {
            "endpoint": {"connector": {"image": "x", "config": self.config}},
            "bindings": listed,
            **keys,
        }
        (self.folder / "acmeCapture.yaml").write_text(json.dumps({"captures": {"acmeCo/airtable": capture}}))

    def start(self, *arguments, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*COMMAND, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env | env, encoding="utf-8", **pipes)

    def run(self, *arguments, stdin="", code=0, limits=None, **env):
        """Runs a command to its end. Flow's requests, which have no arguments, get a new interpreter."""
        if arguments:
            words = list(map(str, arguments))
            exit_code, out, err = run_forked(words, self.folder, self.env | env, stdin, limits or {})
        else:
            with self.start(**env) as process:
                try:
                    out, err = process.communicate(stdin, timeout=60)
                finally:
                    process.kill()
            exit_code = process.returncode
        assert exit_code == code, err
        assert "Traceback" not in err and "fault in the connector" not in err, err
        assert TOKEN not in out + err or arguments[:1] == ("demo",)
        return subprocess.CompletedProcess(arguments, code, out, err)

    def serve(self, *requests, code=0, **env):
        """Sends request lines as Flow does. Returns the responses and the log lines."""
        result = self.run(stdin="".join(json.dumps(request) + "\n" for request in requests), code=code, **env)
        return lines(result.stdout), lines(result.stderr)

    def close(self):
        async def stop():
            self._server.close()
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()
            await asyncio.sleep(0.01)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def documents(text):
    return [line["captured"]["doc"] for line in lines(text) if "captured" in line]
