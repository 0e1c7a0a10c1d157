"""The forms that payloads may have, of which little is confirmed, and the fields that show them."""

FORMS = [
    ("rich_text_loses_newline", True),
    ("text_rollups_are_lists", True),
    ("left_out_of_unchanged", ("checkbox", "multipleLookupValues")),
    ("left_out_of_unchanged", ("number", "formula")),
    ("stale_unchanged", True),
    ("ignores_includes", True),
    ("empty_cells_are_null", True),
    ("unchecked_is_false", True),
    ("lookup_entries_are_lists", True),
    ("terse_collaborators", True),
    ("error_form", "text"),
    ("error_form", "null"),
    ("computed_by_system", True),
]
"""Each is a switch of the sandbox, with a value other than its default."""

PEOPLE = [{"id": f"usr{name}", "email": f"{name}@example.com", "name": name} for name in ("a", "b")]


def choose_forms(switches, dice):
    for switch, value in dice.sample(FORMS, dice.choice([0, 1, 1, 2, 4])):
        setattr(switches, switch, value)
    switches.split_payloads |= switches.stale_unchanged


def add_fields(orders, customers, dice):
    """Adds some of the fields whose cells have another form in a payload."""
    link = customers.field("Orders")["id"]

    def through_link(kind, source, result):
        source_id = orders.field(source)["id"]
        return {"type": kind, "recordLinkFieldId": link, "fieldIdInLinkedTable": source_id, "result": result}

    stage = {"type": "singleSelect", "options": orders.field("Stage")["options"]}
    fields = [
        (orders, "Notes", {"type": "richText"}),
        (orders, "Owner", {"type": "singleCollaborator"}),
        (orders, "Tags", {"type": "multipleSelects", "choices": ["x", "y"]}),
        (customers, "Names", through_link("rollup", "Name", {"type": "singleLineText"})),
        (customers, "Stages", through_link("multipleLookupValues", "Stage", stage)),
    ]
    for table, name, field in dice.sample(fields, dice.randrange(len(fields) + 1)):
        table.add_field(name, **field)
