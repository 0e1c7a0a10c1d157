"""The `sandbox` command."""

import click

from ..errors import SettingsError
from ..flow.exits import Exit
from ..sandbox import TOKEN, Sandbox
from ..sandbox.sample import add_sample
from ..sandbox.server import listen


async def run_sandbox(port: int, records: int) -> Exit:
    """Serves the sample base until it is stopped."""
    sandbox = Sandbox()
    base = add_sample(sandbox, records)
    try:
        server, url = await listen(sandbox, port)
    except OSError:
        raise SettingsError(f"Can't listen on port {port}. Choose another with --port.") from None
    orders = next(iter(base.tables.values()))
    first, second = [*orders.records, "RECORD_ID", "RECORD_ID"][:2]
    click.echo(f"""\
A simulated Airtable is running. Stop it with Ctrl-C. In another terminal:

  export AIRTABLE_API_URL={url} AIRTABLE_TOKEN={TOKEN}
  source-airtable-native sync --once

Then edit a record, delete one, and sync again:

  orders=$AIRTABLE_API_URL/v0/{base.id}/Orders
  auth="Authorization: Bearer $AIRTABLE_TOKEN"
  curl -X PATCH $orders/{first} -H "$auth" -d '{{"fields":{{"Kilos":4}}}}'
  curl -X DELETE $orders/{second} -H "$auth"

Like Airtable, it refuses for 30 s after more than 5 calls in a second.""")
    await server.serve_forever()
    return Exit.DONE
