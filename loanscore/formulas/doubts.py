"""The conditions under which a model cannot rely on a list.

A gap or a 0 in an input from a list is taken to mean that there was nothing to reduce. That is
untrue if the list is unknown, or if its records hide what every past list showed.
"""

from collections.abc import Iterator, Sequence

from loanscore.formulas.formula import (
    EVERY_RECORD,
    Formula,
    IsMissing,
    IsUnseen,
    ReadDay,
    Reduction,
    Step,
)
from loanscore.formulas.machine import Instruction, Op
from loanscore.formulas.reducing import Reduce
from loanscore.schema.fields import CategoryField, DateField, Field, NumberField
from loanscore.schema.lists import ListSchema

_MANY_CATEGORIES = 100
"""Among so many, as of merchants, a new one is nothing unusual."""
_TIMES_THE_OLDEST = 2
_DAYS_OF_MARGIN = 365


def doubts_of(schema: ListSchema, models_reductions: Sequence[Reduction]) -> list[Reduction]:
    """Reductions that give 1 where there is doubt. There is none if the model has no need of it."""
    reductions = [one for one in models_reductions if one.list_name == schema.name]
    if not reductions:
        return []
    used = {use.name for one in reductions for use in one.record_uses}
    doubts = [Reduction(Reduce.UNKNOWN, schema.name, EVERY_RECORD, EVERY_RECORD)]
    for field in schema.fields:
        if field.name in used:
            doubts += _doubts_of_field(field, schema.name)
    if schema.oldest_days is not None and schema.date and schema.as_of:
        most_days = _TIMES_THE_OLDEST * schema.oldest_days + _DAYS_OF_MARGIN
        is_too_old = (
            ReadDay(schema.date, list_name=schema.name),
            ReadDay(schema.as_of),
            Instruction(Op.DAYS_BETWEEN),
            Instruction(Op.CONSTANT, most_days),
            Instruction(Op.MORE),
        )
        doubts.append(_for_every_record(schema.name, *is_too_old))
    return doubts


def _doubts_of_field(field: Field, list_name: str) -> Iterator[Reduction]:
    has_codes = isinstance(field, NumberField) and field.reading.codes
    if not (field.seen.gaps or has_codes or isinstance(field, DateField)):
        is_a_gap = Formula((IsMissing(field.name, list_name=list_name),))
        yield Reduction(Reduce.ANY, list_name, is_a_gap, EVERY_RECORD)
    if isinstance(field, CategoryField) and 0 < len(field.categories) < _MANY_CATEGORIES:
        yield _for_every_record(list_name, IsUnseen(field.name, list_name=list_name))


def _for_every_record(list_name: str, *condition: Step) -> Reduction:
    """The least of a condition is 1 only if there are records, and it holds for them all."""
    return Reduction(Reduce.MIN, list_name, Formula(condition), EVERY_RECORD)
