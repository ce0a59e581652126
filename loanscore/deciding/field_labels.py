"""What people call the fields of an application, and which of those hold money."""

from loanscore.deciding.decider import Decider
from loanscore.names import words
from loanscore.schema.fields import Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.version.wording import spoken_name

_MEANINGS_OF_MONEY = ("loan_amount", "income", "other_income", "instalment", "collateral")
_WORDS_FOR_A_SUM = {"amount", "amt", "balance"}
"""A record's field holds money if its name ends with one of these."""
_LEAST_TYPICAL_SUM = 100
"""A smaller figure under such a name is a ratio, a band or a number of thousands."""


def label_of(field: Field) -> str:
    """The lender's own label, or else the field's name as it would be spoken."""
    return _capitalised(field.wording.label or spoken_name(field.name))


def labels_of(schema: Schema) -> dict[str, str]:
    """The label of each field and list. A record's field is named as `list.field`."""
    labels = {field.name: label_of(field) for field in schema.fields}
    for one in schema.lists:
        labels[one.name] = _capitalised(spoken_name(one.name))
        labels |= {f"{one.name}.{name}": _capitalised(spoken_name(name)) for name in one.logged}
        labels |= {f"{one.name}.{field.name}": label_of(field) for field in one.fields}
    return labels


def money_fields_of(decider: Decider) -> list[str]:
    """The amount that the strategy names, and the inputs that plainly hold sums of money."""
    amount = decider.judge.rulebook.amount_name
    schema = decider.schema
    own = [
        field.name for field in schema.sent_fields if field.name == amount or _holds_money(field)
    ]
    of_records = [
        f"{one.name}.{name}"
        for one in schema.lists
        for name in (*one.names, *one.logged)
        if _WORDS_FOR_A_SUM.intersection(words(name)[-1:])
    ]
    return own + of_records


def _holds_money(field: Field) -> bool:
    if not isinstance(field, NumberField) or field.wording.meaning not in _MEANINGS_OF_MONEY:
        return False
    return not field.reading.unit and field.seen.typical >= _LEAST_TYPICAL_SUM


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
