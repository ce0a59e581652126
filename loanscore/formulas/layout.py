"""Give each name that some formulas use one reading and one column, and link them to those."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from loanscore.formulas.deriving import DerivingSchema, ListPlan
from loanscore.formulas.doubts import doubts_of
from loanscore.formulas.facts import FactSchema
from loanscore.formulas.formula import (
    FieldUse,
    Formula,
    ReadDay,
    Reduction,
    Scope,
)
from loanscore.formulas.machine import Instruction, Op, Program
from loanscore.formulas.parsing import derived_formula
from loanscore.formulas.readings import Reading, instructions_for, reading_of
from loanscore.formulas.reducing import LinkedReduction, Reducer

_Readings = dict[str, Reading]


class Layout:
    def __init__(self, scope: Scope, formulas: Iterable[Formula]) -> None:
        """The model's derived inputs are laid out too, beside the given formulas."""
        self._scope = scope
        model = scope.schema
        self.derived = {name: derived_formula(name, scope) for name in model.derived}
        formulas = [*self.derived.values(), *formulas]

        self._reductions: dict[str, dict[Reduction, None]] = {}
        """Each list's reductions, each once."""
        for formula in formulas:
            for reduction in formula.reductions:
                self._reductions.setdefault(reduction.list_name, {})[reduction] = None
        of_the_model = self._models_reductions()
        self._doubts = {
            name: doubts_of(scope.list_schema(name), of_the_model) for name in self._reductions
        }

        uses = [use for formula in formulas for use in formula.uses]
        dates = [scope.list_schema(name).as_of for name in self._reductions]
        uses += [ReadDay(name) for name in dates if name]
        self._readings = _readings(uses, scope)
        # A strategy may declare more bureau codes, but it must not change what the model is given.
        self._models_readings = _readings(uses, scope.without_codes()) if self.derived else {}
        self._record_readings = {
            name: _readings(
                [use for one in (*own, *self._doubts[name]) for use in one.record_uses],
                scope.of_list(name),
            )
            for name, own in self._reductions.items()
        }

        fields = {field.name: field for field in model.fields}
        fields |= {name: reading.field for name, reading in self._readings.items()}
        self._columns = {name: column for column, name in enumerate(fields)}
        repeated = []
        for name, reading in self._readings.items():
            if name in model.names and reading.is_coarser_in_model:
                repeated.append(self._columns[name])
                self._columns[name] = len(fields) + len(repeated) - 1
        self._reduction_columns: dict[Reduction, int] = {}
        first_column = len(fields) + len(repeated)
        for own in self._reductions.values():
            self._reduction_columns |= {one: at for at, one in enumerate(own, first_column)}
            # The list's column of doubt comes after its reductions.
            first_column += len(own) + 1
        self.schema = self._schema(
            fields=tuple(fields.values()),
            id_column=model.id_column,
            loan_date=model.loan_date,
            derivation=model.derivation,
            input_count=len(model.fields),
            repeated=tuple(repeated),
        )
        """What turns applications into the rows that the formulas run on."""

    def column(self, name: str) -> int:
        """Where the formulas find a name's values. The name is as the scope spells it."""
        return self._columns[name]

    def program(self, formulas: Sequence[Formula]) -> Program:
        """The formulas must be among those that the layout was made for."""
        return Program([self._linked(one, self._readings, self._columns) for one in formulas])

    def mistakes(self, formula: Formula) -> Iterator[str]:
        """What is probably wrong with a formula, though it can run."""
        for use in formula.uses:
            yield from self._readings[use.name].mistakes(use)
        for reduction in formula.reductions:
            for use in reduction.record_uses:
                yield from self._record_readings[use.list_name][use.name].mistakes(use)

    def _models_reductions(self) -> list[Reduction]:
        return [one for formula in self.derived.values() for one in formula.reductions]

    def _schema(self, **members: Any) -> FactSchema:
        if not self.derived and not self._reductions:
            return FactSchema(**members)
        linked = [
            self._linked(formula, self._models_readings, self._columns)
            for formula in self.derived.values()
        ]
        plans = tuple(map(self._plan, self._reductions))
        return DerivingSchema(**members, plans=plans, program=Program(linked))

    def _plan(self, list_name: str) -> ListPlan:
        named = list(self._reductions[list_name])
        reductions = [*named, *self._doubts[list_name]]
        used_fields = [reading.field for reading in self._record_readings[list_name].values()]
        schema = self._scope.list_schema(list_name).reading_only(used_fields)
        names = list(dict.fromkeys(use.name for one in reductions for use in one.uses))
        columns = {name: column for column, name in enumerate(names, len(schema.fields))}

        of_the_model = set(self._models_reductions())
        linked = []
        for one in reductions:
            readings = self._models_readings if one in of_the_model else self._readings
            value = self._linked(one.value, readings, columns, schema.names)
            condition = self._linked(one.condition, readings, columns, schema.names)
            linked.append(LinkedReduction(one.operation, value, condition))

        first_column = self._reduction_columns[named[0]]
        return ListPlan(
            reducer=Reducer(schema, [self._columns[name] for name in names], linked),
            columns=slice(first_column, first_column + len(named)),
            names=frozenset(names),
            as_of_column=self._columns[schema.as_of] if schema.as_of else None,
            inputs=[
                self._columns[name]
                for name, formula in self.derived.items()
                if list_name in formula.list_names
            ],
        )

    def _linked(
        self,
        formula: Formula,
        readings: _Readings,
        columns: Mapping[str, int],
        record_names: Sequence[str] = (),
    ) -> tuple[Instruction, ...]:
        """Within a reduction, a row begins with the record's fields, which are `record_names`."""
        instructions = []
        for step in formula.steps:
            if isinstance(step, Instruction):
                instructions.append(step)
            elif isinstance(step, Reduction):
                instructions.append(Instruction(Op.COLUMN, self._reduction_columns[step]))
            elif step.list_name:
                reading = self._record_readings[step.list_name][step.name]
                instructions += instructions_for(step, reading, record_names.index(step.name))
            else:
                instructions += instructions_for(step, readings[step.name], columns[step.name])
        return tuple(instructions)


def _readings(uses: Iterable[FieldUse], scope: Scope) -> _Readings:
    uses_of: dict[str, list[FieldUse]] = {}
    for use in uses:
        uses_of.setdefault(use.name, []).append(use)
    return {name: reading_of(name, own, scope) for name, own in uses_of.items()}
