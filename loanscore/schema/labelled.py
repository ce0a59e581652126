"""Which side of a labelled column a field reads: what its file stores, or what the file shows.

The choice rests on the labels and on what the field knows. So a code that has no label changes no
other row, and a version that was trained on the codes goes on reading them.
"""

import math

from loanscore.schema.fields import NEW_CATEGORY, CategoryField, Field, NumberField
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore.values.notation import STORED_NUMBER
from loanscore.values.spellings import word_key


def column_for(field: Field, sheet: Sheet, name: str) -> Column:
    """The sheet's column of this name, as the field should read it."""
    labelled = sheet.labelled.get(name)
    if labelled is None:
        return sheet.column(name)
    return labelled.shown if _reads_labels(field, labelled.labels) else labelled.stored


def _reads_labels(field: Field, labels: dict[str, str]) -> bool:
    """Whether the field should read a column's labels. `labels` has them by their codes."""
    if isinstance(field, NumberField):
        return any(_says_more(field, label, code) for code, label in labels.items())
    knows_a_label = any(_known_value(field, label) is not None for label in labels.values())
    knows_a_code = any(_known_value(field, code) is not None for code in labels)
    return knows_a_label or not knows_a_code


def _says_more(field: NumberField, label: str, code: str) -> bool:
    """Whether the field reads a label as something other than its code, as `36 months` for 1."""
    if word_key(label) in field.reading.strays:
        return True
    return _known_value(field, label) not in (None, _known_value(field, code))


def _known_value(field: Field, text: str) -> float | None:
    """What the field makes of a text, or None if that is nothing that it knows."""
    try:
        value = field.parse(text, STORED_NUMBER)
    except ValueError:
        return None
    is_new = isinstance(field, CategoryField) and value == NEW_CATEGORY
    return None if is_new or math.isnan(value) else value
