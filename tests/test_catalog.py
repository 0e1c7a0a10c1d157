"""The catalog file, as people really type and save it."""

import json

import pytest

from source_airtable_native.sandbox import TOKEN

from .harness.story import PLAIN

CATALOG = f"""\
captures:
  acmeCo/airtable:
    endpoint:
      connector:
        config:
          credentials:
            access_token: "{TOKEN}"
          advanced: {{change_feed: auto, max_requests_per_second: 1000}}
    bindings:
      - resource:
          name: Shop/Items
          interval: PT5M
          schedule: "*/5 * * * *"
"""


@pytest.fixture
def plan(served):
    served.base.add_table("Items", PLAIN)

    def plan(text, encoding="utf-8", code=0, **env):
        (served.folder / "acmeCapture.yaml").write_bytes(text.encode(encoding))
        return served.run("plan", "--json", code=code, **env)

    return plan


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("PT5M", "5m", "utf-16"),
        ("PT5M", "pt300s ", "utf-8"),
        (f'"{TOKEN}"', f'" {TOKEN}\\n"', "utf-8"),
        (f'"{TOKEN}"', "${PASTED}", "utf-8"),
        ("connector", "local", "utf-8"),
        ("auto,", "Auto,", "utf-8"),
    ],
)
def test_it_means_the_same(plan, old, new, encoding):
    (binding,) = json.loads(plan(CATALOG.replace(old, new), encoding, PASTED=f"{TOKEN} \n").stdout)[
        "bindings"
    ]

    assert (binding["read"], binding["interval_seconds"]) == ("feed", 300)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"*/5 * * * *"', "*/5 * * * *", ["line 13", "in quotes"]),
        ("          interval", "\tinterval", ["line 12", "tab"]),
        ("access_token: ", "access_token:\xa0", ["credentials must be a mapping"]),
        ("name: ", "name:\xa0", ["line 11", "non-breaking space"]),
        (f'{TOKEN}"', TOKEN, ["line 13"]),
        ("PT5M", "5", ["interval", "PT5M"]),
        ("PT5M", "P5M", ["interval", "PT5M"]),
        ("PT5M", "PT5M\n          filter_by_formula: {Done}", ["filter_by_formula", "in quotes"]),
        ("          advanced", "          change_feed: off\n          advanced", ["belongs under advanced"]),
        (TOKEN, "$AIRTABLE_TOKEN", ["${AIRTABLE_TOKEN}"]),
        ("bindings", "binding", ["Did you mean bindings?"]),
        ("access_token", "acess_token", ["Did you mean access_token?"]),
        (
            "          advanced",
            f"            access_token: {TOKEN}\n          advanced",
            ["line 8", "duplicate key"],
        ),
        ("change_feed: auto", "api_base_url: 'http://airtable.invalid'", ["api_base_url", "loopback only"]),
        (TOKEN, "patSandbox .0000", ["access_token", "Copy it again"]),
    ],
)
def test_the_message_names_the_place_and_the_remedy(plan, old, new, words):
    message = plan(CATALOG.replace(old, new), code=2).stderr

    assert all(word in message for word in words), message


def test_a_config_in_its_own_file_and_a_choice_of_captures(served, plan):
    (served.folder / "config.json").write_text(json.dumps(served.config))
    capture = {"endpoint": {"local": {"config": "config.json"}}}

    assert (
        "--capture: a/x, a/y"
        in plan(json.dumps({"captures": {"a/x": capture, "a/y": capture}}), code=2).stderr
    )
    assert "Shop/Items" in served.run("plan", "--capture", "a/y").stdout
