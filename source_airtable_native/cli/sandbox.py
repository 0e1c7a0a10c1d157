"""The `sandbox` command."""

import click

from ..errors import SettingsError
from ..flow.exits import Exit
from ..sandbox import TOKEN, Sandbox
from ..sandbox.sample import add_sample
from ..sandbox.server import listen


async def run_sandbox(port: int, records: int) -> Exit:
    sandbox = Sandbox()
    base = add_sample(sandbox, records)
    try:
        server, url = await listen(sandbox, port)
    except OSError:
        raise SettingsError(f"Can't listen on port {port}. Choose another with --port.") from None
    click.echo(
        "A simulated Airtable is running. Stop it with Ctrl-C. In another terminal:\n\n"
        f"  export AIRTABLE_API_URL={url} AIRTABLE_TOKEN={TOKEN}\n"
        "  source-airtable-native capture --once --state state.json\n\n"
        "To add a record:\n\n"
        f"  curl $AIRTABLE_API_URL/v0/{base.id}/Orders \\\n"
        '    -H "Authorization: Bearer $AIRTABLE_TOKEN" \\\n'
        """    -d '{"fields": {"Order": "R-9000", "Kilos": 4, "Total": 72}}'\n"""
    )
    await server.serve_forever()
    return Exit.DONE
