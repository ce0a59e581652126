"""Give each name that some formulas use one reading and one column, and link them to those."""

from collections.abc import Iterable, Iterator, Sequence

from loanscore.formulas.facts import FactSchema
from loanscore.formulas.formula import FieldUse, Formula, Scope
from loanscore.formulas.machine import Instruction, Program
from loanscore.formulas.readings import instructions_for, reading_of


class Layout:
    def __init__(self, scope: Scope, formulas: Iterable[Formula]) -> None:
        uses: dict[str, list[FieldUse]] = {}
        for formula in formulas:
            for use in formula.uses:
                uses.setdefault(use.name, []).append(use)
        self._readings = {name: reading_of(name, own, scope) for name, own in uses.items()}

        model = scope.schema
        fields = {field.name: field for field in model.fields}
        fields |= {name: reading.field for name, reading in self._readings.items()}
        self._columns = {name: column for column, name in enumerate(fields)}
        repeated = []
        for name, reading in self._readings.items():
            if scope.input(name) and reading.is_coarser_in_model:
                repeated.append(self._columns[name])
                self._columns[name] = len(fields) + len(repeated) - 1
        self.schema = FactSchema(
            fields=tuple(fields.values()),
            id_column=model.id_column,
            loan_date=model.loan_date,
            input_count=len(model.fields),
            repeated=tuple(repeated),
        )
        """What turns applications into the rows that the formulas run on."""

    def column(self, name: str) -> int:
        """Where the formulas find a name's values. The name is as the scope spells it."""
        return self._columns[name]

    def program(self, formulas: Sequence[Formula]) -> Program:
        """The formulas must be among those that the layout was made for."""
        return Program([self._linked(formula) for formula in formulas])

    def _linked(self, formula: Formula) -> list[Instruction]:
        instructions = []
        for step in formula.steps:
            if isinstance(step, Instruction):
                instructions.append(step)
            else:
                reading = self._readings[step.name]
                instructions += instructions_for(step, reading, self._columns[step.name])
        return instructions

    def mistakes(self, formula: Formula) -> Iterator[str]:
        """What is probably wrong with a formula, though it can run."""
        for use in formula.uses:
            yield from self._readings[use.name].mistakes(use)
