"""Catalogs and settings as Flow's dashboard, its discovery and sops leave them."""

import base64
import json
import sys

import pytest
from ruamel.yaml import YAML

from source_airtable_native.errors import SettingsError
from source_airtable_native.flow.spec import spec
from source_airtable_native.sandbox import TOKEN

from .harness.story import DAY, HOUR, PLAIN, POLLED, is_read

SOPS = """\
import base64, json, re, sys
assert sys.argv[1:] == "--decrypt --input-type json --output-type json /dev/stdin".split()
config = json.load(sys.stdin)
if config.pop("sops")["mac"] != "right":
    sys.exit("MAC mismatch.")
print(re.sub(r"ENC\\[(.*?)\\]", lambda match: base64.b64decode(match[1]).decode(), json.dumps(config)))
"""


@pytest.fixture
def encrypted(served):
    """Gives the catalog an encrypted config, and puts a stand-in for sops on the PATH."""
    (served.folder / "sops").write_text(f"#!{sys.executable}\n{SOPS}")
    (served.folder / "sops").chmod(0o755)
    served.env["PATH"] = str(served.folder)
    served.config["credentials"] = {"access_token_sops": f"ENC[{base64.b64encode(TOKEN.encode()).decode()}]"}
    served.config["sops"] = {"encrypted_suffix": "_sops", "mac": "right"}


def written(served):
    return YAML(typ="safe").load(served.folder / "acmeCapture.yaml")


def test_the_commands_decrypt_a_config_and_write_no_secret_back(served, encrypted):
    served.base.add_table("Items", PLAIN)
    served.catalog()

    served.run("discover", "--write")

    assert "3 listed" in served.run("validate").stderr
    assert written(served)["captures"]["acmeCo/airtable"]["endpoint"]["connector"]["config"] == served.config


def test_a_config_that_cannot_be_decrypted_says_why(served, encrypted):
    served.config["sops"]["mac"] = "wrong"
    served.catalog()

    assert "MAC mismatch" in served.run("validate", code=2).stderr
    assert "Install sops" in served.run("validate", code=2, PATH="/nowhere").stderr


@pytest.mark.parametrize("meta", [{}, {"_meta": {"path": ["Shop/Items/tbl1"]}}], ids=["by hand", "moved"])
def test_a_disabled_binding_that_flow_would_enable_is_refused_until_it_has_its_id(served, meta):
    table = served.base.add_table("Items", PLAIN)
    resource = {"name": "Shop/Items", "exclude_fields": ["Qty"]}
    served.catalog({"resource": resource | meta, "disable": True}, autoDiscover={"addNewBindings": True})
    assert "Run `discover --write`" in served.run("validate", code=2).stderr

    served.run("discover", "--write")

    served.run("validate")
    assert written(served)["captures"]["acmeCo/airtable"]["bindings"][0] == {
        "resource": resource | {"id": f"{served.base.id}/{table.id}"},
        "disable": True,
    }


def test_private_fields_that_flow_would_never_show_the_connector_are_refused(served, encrypted):
    table = served.base.add_table("Items", PLAIN)
    resource = {"name": "Shop/Items", "id": f"{served.base.id}/{table.id}", "exclude_fields": ["Qty"]}
    served.catalog({"resource": resource, "disable": True})
    assert "filter_by_formula: FALSE()" in served.run("validate", code=2).stderr

    table.create({"Name": "Kit"})
    served.catalog(resource | {"filter_by_formula": "FALSE()"})
    served.run("validate")
    assert "captured" not in served.run("capture", "--once").stdout


def test_discover_brings_the_catalog_of_estuarys_connector_up_to_date(served):
    table = served.base.add_table("Items", PLAIN)
    name = f"Shop/Items/{table.id}"
    served.catalog(
        {"resource": {"name": name, "interval": "PT1H", "_meta": {"path": [name]}}, "target": "a/b"}
    )
    theirs = {"a/b": {"key": ["/_meta/row_id"], "schema": {"required": ["createdTime"]}}}
    (served.folder / "acmeCapture.yaml").write_text(json.dumps(written(served) | {"collections": theirs}))
    served.run("validate", code=2)

    served.run("discover", "--write")

    served.run("validate")
    resource = written(served)["captures"]["acmeCo/airtable"]["bindings"][0]["resource"]
    assert resource == {"name": name, "interval": "PT1H", "id": f"{served.base.id}/{table.id}"}


def test_a_move_from_estuarys_connector_enables_no_table(story):
    public, private = story.table(PLAIN, name="Public"), story.table(PLAIN, name="Private")
    story.bind(public, private)
    name = f"Shop/Public/{public.id}"
    last = {"bindings": [{"resourceConfig": {"name": name}, "resourcePath": [name]}]}
    bindings = [binding.spec() for binding in story.host.bindings]

    with pytest.raises(SettingsError, match=r'^Binding "Shop/Private.*not enabled before the move'):
        story.host.request("validate", {"config": story.config, "bindings": bindings, "lastCapture": last})
    story.host.request("validate", {"config": story.config, "bindings": bindings[:1], "lastCapture": last})


def test_fields_whose_names_fold_alike_are_named(story, caplog):
    names = ["名前", "住所", "Price ($)", "Price (€)", "Status", "Size", "Cost $", "Cost €"]
    story.bind(story.table(dict.fromkeys(names, "singleLineText")))
    binding = story.host.bindings[0].spec()
    binding["collection"]["projections"] = [
        {"ptr": "/fields/status"},
        {"ptr": "/fields/Cost €", "explicit": True},
    ]

    story.host.request("validate", {"config": story.config, "bindings": [binding]})

    said = [
        record.getMessage() for record in caplog.records if "return_fields_by_field_id" in record.getMessage()
    ]
    assert [text.partition("the fields ")[2].partition(" get ")[0] for text in said] == [
        '"名前" and "住所"',
        '"Price ($)" and "Price (€)"',
        '"Status" and "status"',
    ]


@pytest.mark.parametrize("off", ["off", " Off ", False, ""])
def test_the_schedule_can_be_switched_off(story, off):
    table = story.table(POLLED | {"Day": {"type": "formula", "formula": "TODAY()"}}, 1)
    story.capture(table, schedule=off, interval="PT6H")
    story.sent(table)

    story.wait(3 * DAY)

    assert story.sent(table) == []


def test_defaults_that_the_dashboard_fills_in_change_nothing(story, caplog):
    table = story.table(POLLED, 3)
    story.bind("tables")
    story.capture(table, filter_by_formula="IS_BEFORE({Modified}, NOW())")
    story.wait(HOUR)
    assert "To keep them, set capture_deletes: false" in caplog.text

    for binding in story.host.bindings:
        for name, setting in spec()["spec"]["resourceConfigSchema"]["properties"].items():
            binding.resource.setdefault(name, setting.get("default", ""))
    story.publish(then=30)

    assert not any(map(is_read, story.calls()))
    story.assert_exact(table)


def test_twenty_problems_are_all_logged_and_the_last_line_fits(served):
    bindings = [{"resourceConfig": {"name": f"Shop/{'名' * 30} {number}"}} for number in range(20)]

    _, logs = served.serve({"validate": {"config": served.config, "bindings": bindings}}, code=2)

    assert len(logs) == 21 and ' 19" names no table' in logs[19]["msg"]
    assert len(logs[-1]["msg"].encode()) <= 2048
    assert logs[-1]["msg"].endswith("`discover`.\nThe log has all 20 problems.")
