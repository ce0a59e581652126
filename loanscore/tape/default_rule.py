"""`default_when`: the formula that says whether a row shows a default."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from loanscore.arrays import Bools, Floats, Ints
from loanscore.errors import InvalidSetting
from loanscore.formulas.formula import FieldUse, Formula, IsAmong, Kind, ReadNumber, Scope, Step
from loanscore.formulas.layout import Layout
from loanscore.formulas.machine import Instruction, Op
from loanscore.formulas.parsing import parse_formula
from loanscore.names import name_key
from loanscore.schema.fields import Field, NumberField
from loanscore.schema.schema import Schema
from loanscore.tape.fields import number_fields
from loanscore.tape.headings import standard_name
from loanscore.tape.rows import Status
from loanscore.tape.settings import NUMBER_COLUMNS, TapeSettings
from loanscore.tape.statuses import Glossary, usual_meaning

_PLACE = "default_when"
_MEANING = "the meaning of `status`"
"""No formula can name this field, since backticks enclose names."""
_STANDARD_STATUSES = {
    "open": Status.OPEN,
    "repaid": Status.REPAID,
    "writtenoff": Status.WRITTEN_OFF,
}


class DefaultRule:
    def __init__(self, settings: TapeSettings) -> None:
        """A formula that makes no sense raises `InvalidSetting`."""
        self._settings = settings
        written = parse_formula(settings.default_when, Kind.CONDITION, Scope(Schema(())), _PLACE)
        if written.reductions:
            raise InvalidSetting(f"{_PLACE}: it is about one row, and cannot go over a list.")
        if not written.names:
            raise InvalidSetting(f"{_PLACE}: it names no column of the tape.")
        self._formula = Formula(tuple(map(self._under_standard_name, written.steps)))
        self.names = self._formula.names
        """The columns that it names, by their standard names if they have any."""

        steps = [new for step in self._formula.steps for new in _by_meaning_too(step)]
        formula = Formula(tuple(steps))
        known = (*number_fields().values(), NumberField(name=_MEANING))
        self._layout = Layout(Scope(Schema(known)), [formula])
        for mistake in self._layout.mistakes(self._formula):
            raise InvalidSetting(f"{_PLACE}: {mistake}")
        self._program = self._layout.program([formula])

    @property
    def own_fields(self) -> list[Field]:
        """How it reads the columns that it names, other than the standard columns of numbers."""
        return [field for field in self._layout.schema.formula_fields if field.name in self.names]

    def glossary(self) -> Glossary:
        """What the tape's statuses mean, given what the formula says of them."""
        uses = [use for use in self._formula.uses if use.name == "status"]
        values = [value for use in uses if isinstance(use, IsAmong) for value in use.values]
        texts = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
        is_a_number = any(isinstance(use, ReadNumber) for use in uses)
        has_codes = is_a_number or not all(map(usual_meaning, texts))
        return Glossary(self._settings, in_formula=texts, has_codes=has_codes)

    def lacking(self, columns: Collection[str]) -> list[str]:
        """The columns that it cannot do without, and that are not among these.

        Either of `days_past_due` and `status` will do, where the formula offers the choice.
        """
        absent = [name for name in self.names if name not in columns]
        if "status" in columns and self._settings.days:
            absent = [name for name in absent if name != "days_past_due"]
        offers_a_choice = Instruction(Op.AND) not in self._formula.steps
        if offers_a_choice and len(absent) < len(self.names):
            return [name for name in absent if name not in ("days_past_due", "status")]
        return absent

    def holds(self, values: Mapping[str, Floats], status: Ints) -> Bools:
        """Whether it holds in each row. It does not where gaps leave it undecided.

        `values` has the standard columns of numbers, and those of `own_fields` that the tape has.
        """
        X = np.full((len(status), self._layout.schema.width), np.nan)
        for name in self.names:
            if name in values:
                X[:, self._layout.column(name)] = values[name]
        X[:, len(NUMBER_COLUMNS)] = np.where(status == Status.UNSAID, np.nan, status)
        results = self._program.run(X)
        return np.asarray(results[:, 0] == 1)

    def _under_standard_name(self, step: Step) -> Step:
        if isinstance(step, FieldUse):
            return replace(step, name=standard_name(step.name, self._settings))
        return step


def _by_meaning_too(step: Step) -> list[Step]:
    """Let `status == 'written off'` hold for every status that means it, such as `Charged Off`."""
    if not (isinstance(step, IsAmong) and step.name == "status"):
        return [step]
    keys = [name_key(str(value)) for value in step.values]
    meanings = tuple(float(_STANDARD_STATUSES[key]) for key in keys if key in _STANDARD_STATUSES)
    if not meanings:
        return [step]
    return [step, IsAmong(_MEANING, meanings), Instruction(Op.OR)]
