"""A version's inputs, and the conversion of applications into rows of floats."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from loanscore.arrays import Floats
from loanscore.errors import InvalidApplication, UnreadableTable
from loanscore.json_text import RepeatedKeys
from loanscore.messages import Interface, message_of, worded
from loanscore.names import match_names, name_key, suggestion
from loanscore.schema.applications import NO_LISTS, Application, Applications, Inputs
from loanscore.schema.columns import parse_column
from loanscore.schema.fields import DateField, Field
from loanscore.schema.flat_form import flattened, nested
from loanscore.schema.id_finder import id_of_application, ids_of_objects, ids_of_sheet
from loanscore.schema.identifiers import Identifier
from loanscore.schema.json_columns import JsonColumns, parse_json_columns
from loanscore.schema.labelled import column_for
from loanscore.schema.lists import Derivation, ListSchema
from loanscore.schema.notation import SettledNotation, TableNotation
from loanscore.schema.records import Records
from loanscore.schema.remarks import find_remarks
from loanscore.tables.sheet import Sheet
from loanscore.values.dates import DAYS_IN_MONTH, iso_date

Block = TypeVar("Block", bound=Sheet | Sequence[object])
_NOTHING_DERIVED = Derivation()


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    id_column: str | None = None
    loan_date: str | None = None
    """The input that the other dates are counted back from. It is not itself scored."""
    derivation: Derivation = _NOTHING_DERIVED
    """This class takes derived inputs ready-made. Its subclasses in `formulas` work them out."""

    @staticmethod
    def from_stored(stored: Mapping[str, Any]) -> "Schema":
        """Read the form that a version's manifest holds."""
        members = {**stored, "fields": [nested(flat) for flat in stored["fields"]]}
        if "derivation" in stored:
            members["derivation"] = Derivation.unflattened(stored["derivation"])
        return TypeAdapter(Schema).validate_python(members)

    def stored(self) -> dict[str, Any]:
        """The form that a version's manifest holds."""
        stored = {
            "fields": [flattened(field) for field in self.fields],
            "id_column": self.id_column,
            "loan_date": self.loan_date,
        }
        return stored | {"derivation": self.derivation.stored()} if self.derivation else stored

    @cached_property
    def inputs(self) -> tuple[Field, ...]:
        """The fields that the model takes. Here that is all of them."""
        return self.fields

    @cached_property
    def formula_fields(self) -> list[Field]:
        """The fields of any columns that follow the model's inputs in a row. Here there is none."""
        return []

    @cached_property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def derived(self) -> dict[str, str]:
        """The formula of each input that has one."""
        formulas = dict(self.derivation.formulas)
        return {field.name: formulas[field.name] for field in self.inputs if field.name in formulas}

    @cached_property
    def sent_fields(self) -> tuple[Field, ...]:
        """The single values that an application must have."""
        return self.fields

    @cached_property
    def lists(self) -> tuple[ListSchema, ...]:
        """The lists that an application must have."""
        return ()

    @cached_property
    def sent_names(self) -> list[str]:
        """The names of all that an application must have."""
        return [*self._sent_field_names, *(schema.name for schema in self.lists)]

    @cached_property
    def _sent_field_names(self) -> list[str]:
        return [field.name for field in self.sent_fields]

    @cached_property
    def _input_names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.inputs)

    @cached_property
    def _date_columns(self) -> list[int]:
        return [column for column, field in enumerate(self.inputs) if isinstance(field, DateField)]

    @cached_property
    def _parsers(self) -> list[tuple[str, Callable[[object], float]]]:
        return [(field.name, field.parse) for field in self.sent_fields]

    def parse(
        self,
        sent: Sheet | Sequence[object],
        extra: Sequence[str] = (),
        *,
        interface: Interface = Interface.PYTHON,
    ) -> Applications:
        """Parse a table, or a list of JSON objects.

        `extra` names other fields to keep among the applications' `inputs`. The errors of rows
        are worded for the users of `interface`.
        """
        _, applications = next(self.parse_blocks([sent], extra, interface=interface))
        return applications

    def parse_blocks(
        self,
        blocks: Iterable[Block],
        extra: Sequence[str] = (),
        *,
        interface: Interface = Interface.PYTHON,
    ) -> Iterator[tuple[Block, Applications]]:
        """Parse one file or request. A notation that one block settles holds for the later ones."""
        settled: SettledNotation = {}
        for block in blocks:
            if isinstance(block, Sheet):
                applications, settled = self._parse_sheet(block, extra, settled, interface)
            else:
                applications = self._parse_list(block, extra, interface)
            yield block, applications

    def parse_one(self, application: object) -> Applications:
        """Parse one JSON object, and raise any fault in it."""
        return self.gather([self.parse_row(application)])

    def gather(self, parsed: Sequence[Application]) -> Applications:
        return Applications(
            X=self.stack([application.row for application in parsed]),
            ids=[application.id for application in parsed],
            inputs=[application.inputs for application in parsed],
            errors={},
        )

    def stack(self, rows: Sequence[list[float]]) -> Floats:
        """Make the matrix that models take from rows of parsed values."""
        return self.finished(np.array(rows, np.float64).reshape(len(rows), len(self.sent_fields)))

    def parse_row(self, application: object, extra: Sequence[str] = ()) -> Application:
        if not isinstance(application, dict):
            # A reader that has found a fault in an application gives the fault in its place.
            if isinstance(application, InvalidApplication):
                raise InvalidApplication(application.faults)
            raise InvalidApplication({"application": "must be a JSON object of named fields"})
        if type(application) is RepeatedKeys:
            raise InvalidApplication(dict.fromkeys(application.repeated, "is given more than once"))

        inputs = {}
        row = []
        try:
            for name, parse in self._parsers:
                value = application[name]
                inputs[name] = value
                row.append(parse(value))
        except (KeyError, ValueError):
            inputs, row = self._parse_slowly(application)
        if extra:
            keys = match_names([name for name in extra if name not in inputs], application)
            inputs |= {name: application[key] for name, key in keys.items()}
        return Application(row, self.identifier(application), inputs)

    def _parse_slowly(self, application: Mapping[str, Any]) -> tuple[Inputs, list[float]]:
        """Accept variants of the names, and report every fault at once."""
        keys = match_names(self._sent_field_names, application)
        spare_keys = application.keys() - keys.values()
        faults = {}
        row = []
        for name, parse in self._parsers:
            if name not in keys:
                hint = suggestion(name, spare_keys) if spare_keys else ""
                faults[name] = f"is absent{hint}; send null for a gap"
                continue
            try:
                row.append(parse(application[keys[name]]))
            except ValueError as fault:
                faults[name] = message_of(fault)
        if faults:
            raise InvalidApplication(faults)
        return {name: application[key] for name, key in keys.items()}, row

    def _parse_list(
        self, items: Sequence[object], extra: Sequence[str], interface: Interface
    ) -> Applications:
        """Parse JSON objects by column, unless they have lists or disagree on their keys' spelling.

        Only the rows that a column has refused are looked at one by one, to word their errors.
        """
        objects = [item if type(item) is dict else {} for item in items]
        present = tuple(set().union(*objects))
        keys = self._shared_keys(present, extra)
        if not keys:
            return self._parse_each(items, extra, interface)

        inputs = JsonColumns.of(objects, keys)
        X, refused_rows = parse_json_columns(self.sent_fields, inputs)
        ids, rows_with_bad_ids = ids_of_objects(objects, present, self.id_column, self._input_names)
        doubtful_rows = sorted({*refused_rows, *rows_with_bad_ids})
        errors = {}
        if doubtful_rows:
            doubtful = self._parse_each([items[row] for row in doubtful_rows], extra, interface)
            if len(doubtful.errors) < len(doubtful_rows):
                # Python's users may send a subclass of dict, which is sound but was passed over.
                return self._parse_each(items, extra, interface)
            for place, row in enumerate(doubtful_rows):
                errors[row], ids[row] = doubtful.errors[place], doubtful.ids[place]
            X[doubtful_rows] = np.nan
            inputs = inputs.blanked(doubtful_rows)
        X = self.finished(X)
        self.derive(X, NO_LISTS)
        return Applications(X=X, ids=ids, inputs=inputs, errors=errors)

    def _shared_keys(self, present: Sequence[str], extra: Sequence[str]) -> dict[str, str]:
        """The key under which the objects have each name. It is empty if they fit no columns."""
        if self.lists or len(set(map(name_key, present))) < len(present):
            return {}
        keys = match_names(self._sent_field_names, present)
        if not keys or keys.keys() != set(self._sent_field_names):
            return {}
        return keys | match_names([name for name in extra if name not in keys], present)

    def _parse_each(
        self, items: Sequence[object], extra: Sequence[str], interface: Interface
    ) -> Applications:
        parsed = []
        errors = {}
        for row, item in enumerate(items):
            try:
                parsed.append(self.parse_row(item, extra))
            except InvalidApplication as error:
                errors[row] = error.briefly(interface)
                gaps = [np.nan] * len(self.sent_fields)
                parsed.append(Application(gaps, self._id_if_sound(item), inputs={}))
        return self.gather(parsed)._replace(errors=errors)

    def _id_if_sound(self, item: object) -> Identifier:
        try:
            return self.identifier(item) if isinstance(item, dict) else None
        except InvalidApplication:
            return None

    def identifier(self, application: Mapping[str, Any]) -> Identifier:
        """The application's own id, as it was sent."""
        return id_of_application(application, self.id_column, self._input_names)

    def sheet_ids(self, sheet: Sheet) -> tuple[pa.Array, dict[int, str]]:
        """Each row's id as text, and by row the faults of those that cannot be one."""
        return ids_of_sheet(sheet, self.id_column, self._input_names)

    def _parse_sheet(
        self,
        sheet: Sheet,
        extra: Sequence[str],
        settled_earlier: SettledNotation,
        interface: Interface,
    ) -> tuple[Applications, SettledNotation]:
        headings = self._headings_in(sheet, extra)
        fields = self.sent_fields
        columns = [(field, column_for(field, sheet, headings[field.name])) for field in fields]
        notation = TableNotation(columns, sheet.notation, settled_earlier)
        ids, errors = self.sheet_ids(sheet)

        values_by_field = np.empty((len(fields), len(sheet)))
        ambiguous_row = None
        for place, (field, column) in enumerate(columns):
            parsed = parse_column(field, column, notation)
            values_by_field[place] = parsed.values
            for row, fault in parsed.worded_faults(interface).items():
                error = f"{field.name}: {fault}"
                errors[row] = f"{errors[row]}; {error}" if row in errors else error
            if ambiguous_row is None:
                ambiguous_row = parsed.first_of_many_ambiguous_rows()

        remarks = find_remarks(sheet, fields, values_by_field, ids)
        unsplit = {row: worded(fault, interface) for row, fault in sheet.faults.items()}
        applications = Applications(
            X=self.finished(np.ascontiguousarray(values_by_field.T)),
            ids=ids,
            inputs=pa.table({name: sheet.table[heading] for name, heading in headings.items()}),
            # Where a row has errors of several kinds, the last of these is the one that is told.
            errors=remarks | errors | unsplit,
            ambiguous=ambiguous_row,
        )
        return applications, notation.settled

    def _headings_in(self, sheet: Sheet, extra: Sequence[str]) -> dict[str, str]:
        """The sheet's own name for each field, and for each of `extra` that it has."""
        present = sheet.table.column_names
        headings = match_names([*self._sent_field_names, *extra], present)
        absent = [name for name in dict.fromkeys(self._sent_field_names) if name not in headings]
        if not absent:
            return headings
        spare = set(present) - set(headings.values())
        listed = ", ".join(f"{name!r}{suggestion(name, spare)}" for name in absent)
        if len(absent) == 1:
            raise UnreadableTable(
                f"{sheet.source} lacks the column {listed}. Add it; its cells may be empty."
            )
        raise UnreadableTable(
            f"{sheet.source} lacks the columns {listed}. Add them; their cells may be empty."
        )

    def finished(self, X: Floats) -> Floats:
        """Turn parsed values into the rows that models take, in place.

        Each date becomes the months before the loan's own.
        """
        if self._date_columns and self.loan_date:
            loan_days = X[:, self.names.index(self.loan_date)].copy()
            for column in self._date_columns:
                X[:, column] = (loan_days - X[:, column]) / DAYS_IN_MONTH
        return X

    def derive(
        self, X: Floats, lists: Mapping[str, Records], changed: Collection[str] | None = None
    ) -> None:
        """Fill in the facts that follow from others. Here there is none."""

    def example(self) -> Inputs:
        """An application made of typical values, which is no borrower's."""
        typical = {field.name: field.seen.typical for field in self.inputs}
        loan_day = typical.get(self.loan_date, 0.0) if self.loan_date else 0.0
        example: Inputs = dict.fromkeys(self._sent_field_names)
        for field in self.inputs:
            if field.name not in example:
                continue
            if isinstance(field, DateField):
                months_before = 0.0 if field.name == self.loan_date else field.seen.typical
                example[field.name] = iso_date(loan_day - months_before * DAYS_IN_MONTH)
            else:
                example[field.name] = field.example()
        return example

    def only(self, names: Sequence[str]) -> "Schema":
        """The schema of just these inputs. Formulas may still name the others."""
        derivation = self.derivation
        if derivation:
            is_dropped = [name not in names and name not in self.derived for name in self.names]
            dropped = tuple(compress(self.fields, is_dropped))
            derivation = replace(derivation, sources=derivation.sources + dropped)
        return replace(
            self,
            fields=tuple(field for field in self.fields if field.name in names),
            loan_date=self.loan_date if self.loan_date in names else None,
            derivation=derivation,
        )

    def ready_made(self) -> "Schema":
        """The schema of the same inputs, in which the derived ones are sent like any other."""
        return Schema(self.inputs, self.id_column, self.loan_date)
