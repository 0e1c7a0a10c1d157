"""A small, made-up wholesale business, for the demo and the `sandbox` command."""

import random

from .bases import Base
from .service import Sandbox
from .world import iso

_TOWNS = ["Harbour", "Old Town", "Riverside", "Station", "Hilltop", "Market"]
_TRADES = ["Café", "Bakery", "Bistro", "Deli"]
_BEANS = {"House blend": 18, "Espresso": 21.5, "Decaf": 19, "Single origin": 27.5}
_STATUSES = ["New", "Roasting", "Shipped", "Paid"]


def add_sample(sandbox: Sandbox, orders: int = 240) -> Base:
    dice = random.Random(7)
    base = sandbox.add_base("Roastery")
    order_table = base.add_table(
        "Orders",
        {
            "Order": "singleLineText",
            "Coffee": {"type": "singleSelect", "choices": list(_BEANS)},
            "Status": {"type": "singleSelect", "choices": _STATUSES},
            "Kilos": "number",
            "Total": {"type": "currency", "precision": 2, "symbol": "€"},
            "Due": "date",
            "Rush": "checkbox",
            "Note": "multilineText",
            "Per kilo": {"type": "formula", "formula": "{Total} / {Kilos}"},
            "Overdue": {
                "type": "formula",
                "formula": 'IF(AND({Status} != "Paid", IS_BEFORE({Due}, TODAY())), "Overdue")',
                "result": {"type": "singleLineText"},
            },
            "Modified": "lastModifiedTime",
        },
    )
    rows = []
    for number in range(orders):
        coffee, kilos = dice.choice(list(_BEANS)), 2 * dice.randint(1, 20)
        rows.append(
            {
                "Order": f"R-{1001 + number}",
                "Coffee": coffee,
                "Status": dice.choice(_STATUSES),
                "Kilos": kilos,
                "Total": int(kilos * _BEANS[coffee]),
                "Due": iso(sandbox.world.stamp() + 86400 * dice.randint(-10, 40))[:10],
                "Rush": dice.random() < 0.2,
                "Note": "Leave at the back door" if number % 7 == 1 else None,
            }
        )
    order_ids = order_table.create_many(rows)

    order_table.add_view("Unpaid", '{Status} != "Paid"')

    customers = base.add_table(
        "Customers", {"Name": "singleLineText", "Email": "email", "Contract": "multipleAttachments"}
    )
    link = customers.add_field("Orders", "multipleRecordLinks", linkedTableId=order_table.id)
    total = order_table.field("Total")["id"]
    customers.add_field("Revenue", "rollup", recordLinkFieldId=link, fieldIdInLinkedTable=total)
    names = [f"{town} {trade}" for town in _TOWNS for trade in _TRADES]
    customers.create_many(
        {
            "Name": name,
            "Email": f"shop{index}@example.com",
            "Contract": [sandbox.upload("Contract.txt", f"We supply {name} with coffee.\n".encode())],
            "Orders": order_ids[index : 3 * len(names) : len(names)],
        }
        for index, name in enumerate(names)
    )
    return base
