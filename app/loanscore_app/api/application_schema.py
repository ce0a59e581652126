"""Describe an application as JSON Schema, for /schema and the OpenAPI document."""

from collections.abc import Sequence
from typing import Any

from loanscore.schema.fields import CategoryField, DateField, Field
from loanscore.schema.lists import MOST_RECORDS, ListSchema
from loanscore.schema.schema import Schema

_Json = dict[str, Any]
_ID = {"type": "string", "maxLength": 200, "description": "Optional. It comes back as `id`."}
_OWN_ID = {"description": "Optional. It keeps the loan that is applied for out of its own list."}
_WITH_ITS_TIME = {
    "description": "Add the time of day if your training data had it, as in 2024-03-01T14:30:00. "
    "Without both times, a record of the application's own day is left out."
}
_ONLY_LOGGED = {"description": "Optional. It is logged, so that a later version can learn from it."}


def application_schema(schemas: Sequence[Schema]) -> _Json:
    """An application that each of the schemas can read. The first is the live model's.

    It gives only the plain form of each value, though text such as "83.7%" is read too.
    """
    if not schemas:
        return {"type": "object", "description": "Sign in at / with a key to see the live inputs."}
    described, *others = map(_described, schemas)
    for other in others:
        for name in other["required"]:
            if name not in described["required"]:
                described["required"].append(name)
                described["properties"][name] = other["properties"][name]
                described["examples"][0][name] = other["examples"][0][name]
    return described


def _described(schema: Schema) -> _Json:
    known = {field.name for field in (*schema.inputs, *schema.derivation.sources)}
    properties = {
        field.name: _field_schema(field, is_known=field.name in known)
        for field in schema.sent_fields
    }
    properties |= {one.name: _list_schema(one, schema) for one in schema.lists}
    properties.setdefault(schema.id_column or "id", _ID)
    for one in schema.lists:
        for name, _ in one.own_ids:
            properties.setdefault(name, _OWN_ID)
        if one.as_of:
            properties[one.as_of] |= _WITH_ITS_TIME
    for field in schema.inputs:
        if field.name in schema.derived:
            properties[field.name] = _derived_schema(field, schema.derived[field.name])

    described = {
        "type": "object",
        "required": list(dict.fromkeys(schema.sent_names)),
        "properties": properties,
        "examples": [schema.example()],
    }
    if schema.derived:
        # The page at /docs hides the read-only properties of a request.
        lines = [f"- `{name}` = `{formula}`" for name, formula in schema.derived.items()]
        described["description"] = "\n".join(["Never send these. They are worked out:\n", *lines])
    return described


def _field_schema(field: Field, *, is_known: bool) -> _Json:
    """A field is known if training saw it. Any other is named only by the strategy."""
    described: _Json
    if isinstance(field, CategoryField):
        described = {"type": ["string", "null"], "examples": list(field.categories)}
    elif isinstance(field, DateField):
        described = {"type": ["string", "null"], "format": "date"}
    else:
        described = {"type": ["number", "null"], "description": field.reading.unit}
    if not is_known:
        described |= {"description": "For the strategy's rules.", "examples": []}
    if field.wording.label:
        described["title"] = field.wording.label
    return described


def _derived_schema(field: Field, formula: str) -> _Json:
    return _field_schema(field, is_known=True) | {
        "description": f"Never send it. It is worked out as: {formula}",
        "readOnly": True,
        "x-formula": formula,
    }


def _list_schema(one: ListSchema, schema: Schema) -> _Json:
    as_trained = [other for other in schema.derivation.lists if other.name == one.name]
    known = {name for other in as_trained for name in other.names}
    properties = {
        field.name: _field_schema(field, is_known=field.name in known) for field in one.fields
    }
    for _, name in one.own_ids:
        properties.setdefault(name, _OWN_ID)
    for name in one.logged:
        properties.setdefault(name, _ONLY_LOGGED)

    if one.as_of and one.date:
        properties[one.date] |= _WITH_ITS_TIME

    about = "Send [] if there are no records, or null if they are unknown."
    if one.as_of:
        about += f" A record counts only if its {one.date} is before {one.as_of}."
    described = {
        "type": ["array", "null"],
        "description": about,
        "maxItems": MOST_RECORDS,
        "items": {"type": "object", "required": one.names, "properties": properties},
    }
    # A list that was trained from a table's cells was joined by no column of the lender's.
    if one.key and one.key != one.name:
        described["x-key"] = one.key
    return described
