"""The fields that the tests create, with a value for each editable type."""

TEXT = {"type": "singleLineText"}
NUMBER = {"type": "number", "options": {"precision": 2}}
MODIFIED = {"type": "lastModifiedTime"}

_CHOICES = {"choices": [{"name": "Red"}, {"name": "Green"}, {"name": "Blue"}]}
_DATE = {"dateFormat": {"name": "iso"}}
_OPTIONS = {
    "number": NUMBER["options"],
    "percent": {"precision": 1},
    "currency": {"precision": 2, "symbol": "€"},
    "duration": {"durationFormat": "h:mm:ss"},
    "rating": {"max": 5, "icon": "star", "color": "yellowBright"},
    "checkbox": {"icon": "check", "color": "greenBright"},
    "date": _DATE,
    "dateTime": _DATE | {"timeFormat": {"name": "24hour"}, "timeZone": "Europe/Paris"},
    "singleSelect": _CHOICES,
    "multipleSelects": _CHOICES,
}


def typed_values(user_id):
    """A value for each editable type. Links have their own tests, and an attachment needs a public file."""
    return {
        "singleLineText": 'Café "Zoë" ☕',
        "multilineText": "One\nTwo",
        "richText": "Some **bold** text",
        "email": "shop@example.com",
        "url": "https://example.com/a?b=c",
        "phoneNumber": "+1 202 555 0100",
        "number": 1.2345,
        "percent": 0.25,
        "currency": 19.5,
        "duration": 3725,
        "rating": 4,
        "checkbox": True,
        "date": "2026-01-05",
        "dateTime": "2026-01-05T23:30:00.000Z",
        "barcode": {"text": "4006381333931", "type": "ean13"},
        "singleSelect": "Green",
        "multipleSelects": ["Blue", "Red"],
        "singleCollaborator": {"id": user_id},
        "multipleCollaborators": [{"id": user_id}],
    }


TYPES = list(typed_values(""))


def typed_table(scratch):
    """The table with a field for each of those types, which is named for its type, and a `Note`."""
    fields = {"Note": TEXT}
    for type in TYPES:
        fields[type] = {"type": type} | ({"options": _OPTIONS[type]} if type in _OPTIONS else {})
    return scratch.table("types", fields)


def plain_table(scratch):
    return scratch.table("records", {"Note": TEXT, "Amount": NUMBER})


def timed_table(scratch):
    """The table with a Last modified time field, if the API can create one or someone has added it."""
    table = scratch.table("times", {"Note": TEXT})
    table.offer_field("Modified", MODIFIED)
    return table
