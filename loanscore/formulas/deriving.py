"""Facts of which some are worked out: reductions over lists, and derived inputs.

Such a row of facts ends with some columns for each list: one for each reduction, and one that says
whether the list can be relied on. Training, files and requests all come through here, so a derived
input cannot differ between them.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from loanscore.arrays import Bools, Floats
from loanscore.errors import InvalidApplication, UnreadableTable
from loanscore.formulas.facts import FactSchema, RereadLists
from loanscore.formulas.machine import Program
from loanscore.formulas.reducing import Reducer
from loanscore.messages import Interface, Message, Option
from loanscore.names import match_names, suggestion
from loanscore.schema.applications import NO_LISTS, Application, Applications, Inputs
from loanscore.schema.carried_records import CarriedList, CarriedReader
from loanscore.schema.clocks import clock_of, clocks_in
from loanscore.schema.fields import DateField, Field
from loanscore.schema.filed_records import filed_records
from loanscore.schema.lists import ListSchema
from loanscore.schema.notation import SettledNotation
from loanscore.schema.records import Records, made_at
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import iso_date

_DAYS_BEFORE_THE_EXAMPLE = 30


class ListPlan(NamedTuple):
    """What is worked out from one list, and where it goes in a row of facts."""

    reducer: Reducer
    columns: slice
    """Where the formulas' reductions go. After those, the reducer also gives the doubts."""
    names: frozenset[str]
    """The application's fields that its reductions name."""
    as_of_column: int | None
    inputs: list[int]
    """The model's inputs that rest on the list."""

    @property
    def doubt_column(self) -> int:
        """It is 1 where the list cannot be relied on.

        All doubts share it, so that a logged row keeps its layout when a release adds another.
        """
        return int(self.columns.stop)


@dataclass(frozen=True, eq=False, kw_only=True)
class DerivingSchema(FactSchema):
    plans: tuple[ListPlan, ...]
    program: Program
    """It gives the derived inputs, in their order among the fields."""

    @cached_property
    def lists(self) -> tuple[ListSchema, ...]:
        return tuple(plan.reducer.schema for plan in self.plans)

    @cached_property
    def sent_fields(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.name not in self.derived)

    @cached_property
    def width(self) -> int:
        return self.plans[-1].doubt_column + 1 if self.plans else super().width

    @cached_property
    def _sent_columns(self) -> list[int]:
        return [column for column, name in enumerate(self.names) if name not in self.derived]

    @cached_property
    def _derived_columns(self) -> list[int]:
        return [column for column, name in enumerate(self.names) if name in self.derived]

    @cached_property
    def _readers(self) -> dict[str, CarriedReader]:
        return {schema.name: CarriedReader(schema) for schema in self.lists}

    @cached_property
    def _own_id_names(self) -> list[str]:
        return list(dict.fromkeys(name for schema in self.lists for name, _ in schema.own_ids))

    def finished(self, X: Floats) -> Floats:
        """Make rows of facts from the sent fields. What is still to be worked out is a gap."""
        fields = np.full((len(X), len(self.fields)), np.nan)
        fields[:, self._sent_columns] = X
        parsed = super().finished(fields)
        facts = np.full((len(X), self.width), np.nan)
        facts[:, : parsed.shape[1]] = parsed
        return facts

    def derive(
        self, X: Floats, lists: Mapping[str, Records], changed: Collection[str] | None = None
    ) -> None:
        """Fill in rows of facts. With `changed`, a list is read only if it names such a field."""
        for plan in self.plans:
            if changed is None or not plan.names.isdisjoint(changed):
                results = plan.reducer.run(X, lists[plan.reducer.schema.name])
                count = plan.columns.stop - plan.columns.start
                X[:, plan.columns] = results[:, :count]
                X[:, plan.doubt_column] = (results[:, count:] == 1).any(axis=1)
        if self.derived:
            X[:, self._derived_columns] = self.program.run(X)

    def reduces_with(self, names: Collection[str]) -> bool:
        return any(not plan.names.isdisjoint(names) for plan in self.plans)

    def unfounded(self, X: Floats) -> Bools | None:
        unfounded = None
        for plan in self.plans:
            is_in_doubt = X[:, plan.doubt_column] == 1
            if is_in_doubt.any():
                if unfounded is None:
                    unfounded = np.zeros((len(X), self.input_count), np.bool_)
                unfounded[np.ix_(is_in_doubt, plan.inputs)] = True
        return unfounded

    def parse_row(self, application: object, extra: Sequence[str] = ()) -> Application:
        faults: dict[str, str] = {}
        try:
            parsed = super().parse_row(application, (*self._own_id_names, *extra))
        except InvalidApplication as error:
            if not isinstance(application, dict):
                raise
            parsed = Application([], None, {})
            faults = error.messages
        assert isinstance(application, dict)
        return parsed._replace(lists=self._read_lists(application, parsed.inputs, faults))

    def _read_lists(
        self, application: Mapping[str, Any], inputs: Inputs, faults: dict[str, str]
    ) -> dict[str, CarriedList | None]:
        """It adds each list to `inputs`, and raises their faults together with those given."""
        keys = match_names(list(self._readers), application)
        lists = {}
        for name, reader in self._readers.items():
            if name not in keys:
                hint = suggestion(name, application.keys() - {*self.names, *keys.values()})
                faults[name] = f"is absent{hint}; send [] if there are none, or null if unknown"
                continue
            try:
                carried = reader.read(application[keys[name]], inputs)
            except InvalidApplication as error:
                faults |= error.messages
                continue
            lists[name] = carried
            inputs[name] = carried.logged if carried else None
        if faults:
            raise InvalidApplication(faults)
        return lists

    def gather(self, parsed: Sequence[Application]) -> Applications:
        applications = super().gather(parsed)
        lists = self._gathered(applications.X, parsed)
        self.derive(applications.X, lists)
        return applications._replace(lists=lists)

    def reread_lists(self, X: Floats, sent: Sequence[Inputs]) -> RereadLists:
        failed = np.zeros(len(X), np.bool_)
        applications = []
        for row, inputs in enumerate(sent):
            lists: Mapping[str, CarriedList | None] = NO_LISTS
            try:
                lists = self._read_lists(inputs, dict(inputs), faults={})
            except InvalidApplication:
                failed[row] = True
            applications.append(Application([], None, inputs, lists))
        return RereadLists(self._gathered(X, applications), failed)

    def _gathered(self, X: Floats, parsed: Sequence[Application]) -> dict[str, Records]:
        lists = {}
        for plan, (name, reader) in zip(self.plans, self._readers.items(), strict=True):
            as_of = plan.reducer.schema.as_of or ""
            clocks = np.array([clock_of(one.inputs.get(as_of)) for one in parsed], np.float64)
            times = _times(plan, X, clocks.reshape(-1, 2))
            lists[name] = reader.gather([one.lists.get(name) for one in parsed], times)
        return lists

    def _parse_sheet(
        self,
        sheet: Sheet,
        extra: Sequence[str],
        settled_earlier: SettledNotation,
        interface: Interface,
    ) -> tuple[Applications, SettledNotation]:
        extra = (*self._own_id_names, *extra)
        applications, settled = super()._parse_sheet(sheet, extra, settled_earlier, interface)
        inputs: pa.Table = applications.inputs
        errors = dict(applications.errors)
        files = match_names(list(self._readers), sheet.lists)
        lists = {}
        for plan in self.plans:
            schema = plan.reducer.schema
            times = _times(plan, applications.X, clocks_in(sheet, schema.as_of))
            if schema.name in files:
                file = sheet.lists[files[schema.name]]
                lists[schema.name], faults = filed_records(schema, file, sheet, times, interface)
            else:
                carried, faults = self._read_column(sheet, schema.name, inputs, interface)
                lists[schema.name] = self._readers[schema.name].gather(carried, times)
                texts = [to_json(one.logged) if one else None for one in carried]
                inputs = _with_column(inputs, schema.name, pa.array(texts, pa.large_string()))
            for row, fault in faults.items():
                errors[row] = f"{errors[row]}; {fault}" if row in errors else fault
        self.derive(applications.X, lists)
        return applications._replace(inputs=inputs, errors=errors, lists=lists), settled

    def _read_column(
        self, sheet: Sheet, name: str, inputs: pa.Table, interface: Interface
    ) -> tuple[list[CarriedList | None], dict[int, str]]:
        """Each row's list from a column of JSON text, and by row the errors."""
        heading = match_names([name], sheet.table.column_names).get(name)
        if heading is None:
            from_a_file = Message(", or give a table of its records with ", Option("lists"))
            raise UnreadableTable(
                f"{sheet.source} lacks the list {name}. Add a column of that name with each row's "
                "records as JSON",
                "" if interface is Interface.HTTP else from_a_file,
                ".",
            )
        ids = {
            own: inputs[own].to_pylist() for own in self._own_id_names if own in inputs.schema.names
        }
        carried: list[CarriedList | None] = []
        errors = {}
        for row, cell in enumerate(sheet.table[heading].to_pylist()):
            try:
                own_ids = {own: cells[row] for own, cells in ids.items()}
                carried.append(self._readers[name].read(cell, own_ids))
            except InvalidApplication as error:
                carried.append(None)
                errors[row] = error.briefly(interface)
        return carried, errors

    def example(self) -> Inputs:
        example = super().example()
        sources = {field.name for field in self.derivation.sources}
        for field in self.sent_fields:
            if field.name in sources:
                example[field.name] = _typical(field)
        for schema in self.lists:
            example[schema.name] = [_example_record(schema, example)] if schema.fields else []
        return example


def _times(plan: ListPlan, X: Floats, clocks: Floats) -> Floats:
    days = np.full(len(X), np.nan) if plan.as_of_column is None else X[:, plan.as_of_column]
    return made_at(days, clocks)


def _with_column(table: pa.Table, name: str, cells: pa.Array) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(columns | {name: cells})


def _typical(field: Field) -> object:
    return iso_date(field.seen.typical) if isinstance(field, DateField) else field.example()


def _example_record(schema: ListSchema, application: Inputs) -> Inputs:
    """A record of typical values, dated a little before its application."""
    record = {field.name: _typical(field) for field in schema.fields}
    if schema.as_of:
        made_on = DateField(name=schema.as_of).parse(application[schema.as_of])
        dates = [field.name for field in schema.fields if isinstance(field, DateField)]
        record |= dict.fromkeys(dates, iso_date(made_on - _DAYS_BEFORE_THE_EXAMPLE))
    return record
