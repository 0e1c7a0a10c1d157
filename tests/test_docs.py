"""The manual agrees with the code."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from source_airtable_native.cli.main import cli
from source_airtable_native.sandbox import TOKEN
from source_airtable_native.sandbox.sample import add_sample
from source_airtable_native.settings.models import Advanced, Attachments, Endpoint, OAuthCredentials, Resource

from .harness.sync_host import query

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}
SETTINGS = PAGES[ROOT / "docs/settings.md"]


def test_every_setting_is_listed_with_its_default():
    def default(field):
        return (
            "required"
            if field.is_required()
            else "unset"
            if field.default is None
            else f"`{json.dumps(field.default)}`"
        )

    groups = {"advanced": Advanced, "attachments": Attachments}
    fields = {name: field for name, field in Endpoint.model_fields.items() if name not in groups}
    for group, model in groups.items():
        fields |= {f"{group}.{name}": field for name, field in model.model_fields.items()}
    fields |= Resource.model_fields
    listed = dict(re.findall(r"^\| `([a-z_.]+)` \| (.+?) \| .* \|$", SETTINGS, re.MULTILINE))

    assert listed == {name: default(field) for name, field in fields.items()}
    assert all(f"`{name}`" in SETTINGS for name in OAuthCredentials.model_fields)


def test_the_example_catalog_works(served):
    add_sample(served.sandbox)
    (served.folder / "acmeCapture.yaml").write_text(re.search(r"```yaml\n(.*?)```", SETTINGS, re.DOTALL)[1])

    served.run("sync", "--once", AIRTABLE_TOKEN=TOKEN)

    rows = query(f"sqlite:///{served.folder}/airtable.db", "SELECT * FROM open_orders")
    assert {row["status"] for row in rows} == {"New", "Roasting", "Shipped"} and "note" not in rows[0]


@pytest.mark.parametrize("name", cli.commands)
def test_every_command_and_option_has_help_and_is_in_the_manual(name):
    command, manual = cli.commands[name], "".join(PAGES.values())

    assert command.help and f"| `{name}" in PAGES[ROOT / "docs/running-alone.md"]
    for option in (each for each in command.params if each.param_type_name == "option"):
        assert option.help and (option.opts[0] in manual or option.envvar in manual), option.opts


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            headings = re.findall(
                r"^#+ (.*)", PAGES[(path.parent / file).resolve() if file else path], re.MULTILINE
            )
            assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (
                path,
                anchor,
            )


def test_troubleshooting_quotes_real_messages():
    source = "".join(path.read_text() for path in (ROOT / "source_airtable_native").rglob("*.py"))
    source = re.sub(r"[\"']\n\s*f?[\"']", "", source)  # Joins the lines of a long message.

    for cell in re.findall(r"^\| (`.*?`) \|", PAGES[ROOT / "docs/troubleshooting.md"], re.MULTILINE):
        assert all(words in source for words in re.findall("`(.*?)`", cell)), cell


def test_the_example_of_private_fields_works(served):
    add_sample(served.sandbox)
    example = re.search(r"```yaml\n(.*?)```", PAGES[ROOT / "docs/private-fields.md"], re.DOTALL)[1]
    (served.folder / "acmeCapture.yaml").write_text(example)

    served.run("sync", "--once", "--purge-excluded", AIRTABLE_TOKEN=TOKEN, HASH_KEY="a key")

    url = f"sqlite:///{served.folder}/airtable.db"
    order = query(url, "SELECT * FROM roastery__orders")[0]
    customer = query(url, "SELECT * FROM roastery__customers")[0]
    assert "total" not in order and order["per_kilo"] > 0
    assert "revenue" not in customer and len(customer["email"]) == 64


def test_a_scheduled_command_copies_nothing_where_it_finds_no_catalog(served):
    add_sample(served.sandbox)
    scheduled = PAGES[ROOT / "docs/running-alone.md"].partition("## On a schedule")[2]
    commands = re.findall(r" (sync \S+ --once)", scheduled)

    assert len(commands) == 2
    for command in commands:
        assert "Can't read" in served.run(*command.split(), code=2, AIRTABLE_TOKEN=TOKEN).stderr
    assert served.sandbox.calls == []


def test_the_python_example_works(served):
    add_sample(served.sandbox, orders=3)
    example = re.search(r"```python\n(.*?)```", PAGES[ROOT / "docs/python.md"], re.DOTALL)[1]

    env = served.env | {"AIRTABLE_TOKEN": TOKEN}
    shown = subprocess.check_output([sys.executable, "-c", example], cwd=served.folder, env=env, text=True)

    assert "Roastery/Orders 3 0 0 None" in shown and shown.count("c Roastery Orders rec") == 3


def test_the_architecture_names_files_that_exist():
    paths = {str(path) for path in (ROOT / "source_airtable_native").rglob("*.py")}

    for name in re.findall(r"[\w/]+\.py", PAGES[ROOT / "docs/architecture.md"]):
        assert any(path.endswith(f"/{name}") for path in paths), name


@pytest.mark.parametrize("path", sorted(ROOT.glob("docs/*.md")), ids=lambda path: path.name)
def test_each_page_opens_with_an_example(path):
    assert "```" in PAGES[path].partition("\n## ")[0] or path.name == "architecture.md"
