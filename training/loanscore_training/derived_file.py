"""A version's derived inputs as settings, which an analyst can edit and train with."""

import tomli_w

from loanscore.version.settings import ListSettings
from loanscore.version.version import Version

_PREAMBLE = """\
# The derived inputs of version {name}. To keep or change them, copy this into
# your config file. With `search = 0`, train looks for no others.

"""


def as_settings(version: Version) -> str:
    schema, summary = version.schema, version.summary
    labels = {field.name: field.wording.label for field in schema.fields}
    settings = {
        "derived": dict(schema.derivation.formulas),
        "directions": {
            chosen.column: chosen.direction
            for chosen in summary.directions
            if chosen.column in schema.derived
        },
        "fields": {name: {"label": labels[name]} for name in schema.derived if labels[name]},
        "lists": {
            records.name: _told(version, records.name) | {"search": 0} for records in summary.lists
        },
    }
    filled = {name: table for name, table in settings.items() if table}
    return _PREAMBLE.format(name=version.name) + tomli_w.dumps(filled)


def _told(version: Version, list_name: str) -> dict[str, object]:
    said = version.summary.settings.lists.get(list_name, ListSettings())
    return said.model_dump(exclude_defaults=True)
