"""Put the derived inputs beside a table's own: first the lender's, and then those from lists."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting
from loanscore.formulas.derived_inputs import with_derived_inputs
from loanscore.formulas.formula import Formula, Scope
from loanscore.formulas.layout import Layout
from loanscore.schema.field_parts import FieldWording
from loanscore.schema.fields import NumberField
from loanscore.schema.lists import Derivation
from loanscore.schema.schema import Schema
from loanscore.version.audit_summary import Finding, ListSummary
from loanscore.version.settings import FieldSettings
from loanscore.words.prose import label_of
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.derived.candidates import Candidate
from loanscore_training.audit.derived.complements import without_complements
from loanscore_training.audit.derived.evaluating import Evaluator
from loanscore_training.audit.derived.evidence import why_it_tells_the_outcome
from loanscore_training.audit.derived.list_fields import examine
from loanscore_training.audit.derived.sample import sample_of
from loanscore_training.audit.derived.searching import (
    Candidates,
    Choice,
    choose,
    leaking_fields,
    make_candidates,
)
from loanscore_training.audit.derived.stored import sources_of, stored_derivation
from loanscore_training.audit.derived.written import findings_against
from loanscore_training.audit.first_sight import excluded
from loanscore_training.audit.input_values import InputValues
from loanscore_training.audit.selection import Selection, is_overridden
from loanscore_training.audit.stand_ins import stand_ins
from loanscore_training.data.book import Book
from loanscore_training.data.field_profiles import with_ranges
from loanscore_training.data.list_files import columns_of_lists
from loanscore_training.data.loans import FoldChoices
from loanscore_training.data.splitting import assign_folds


@dataclass(frozen=True, kw_only=True)
class Derived:
    selection: Selection
    """With the derived inputs, and with the findings against formulas and the lists' fields."""
    found: dict[str, int] = field(default_factory=dict)
    """The inputs that the search found, each with the sign of its direction."""
    from_lists: list[str] = field(default_factory=list)
    """All the inputs that rest on a list, whether found or written."""
    fold_choices: FoldChoices | None = None
    lists: list[ListSummary] = field(default_factory=list)


def add_derived(book: Book, selection: Selection, vocabulary: Vocabulary) -> Derived:
    if not book.lists and not book.settings.derived:
        return Derived(selection=selection)
    return _Deriving(book, selection, vocabulary).run()


class _Deriving:
    def __init__(self, book: Book, selection: Selection, vocabulary: Vocabulary) -> None:
        self._book = book
        self._settings = book.settings
        self._selection = selection
        self._vocabulary = vocabulary
        self._y = book.closed.y[selection.rows]
        self._withheld = dict(selection.withheld)
        self._overridden = list(selection.overridden)

        self._sample = sample_of(book, selection.rows)
        self._lists = {name: examine(schema, self._sample) for name, schema in book.lists.items()}
        self._evaluator = Evaluator(
            Derivation(
                formulas=tuple(self._settings.derived.items()),
                sources=sources_of(book, selection),
                lists=tuple(examined.schema for examined in self._lists.values()),
            )
        )

    def run(self) -> Derived:
        written = self._parsed_formulas()
        candidates = self._audited_candidates()
        inputs = self._with_written(self._selection.inputs, written)

        groups = self._book.split.groups[self._selection.rows]
        fold_of = assign_folds(self._y, groups, self._settings.seed)
        chosen = Choice([], [])
        of_folds: list[Choice] = []
        if candidates.every:
            chosen, of_folds = choose(candidates, self._sample, inputs, fold_of, self._stand_ins)

        every = {one.name: one for choice in (chosen, *of_folds) for one in choice.candidates}
        values = self._values({name: one.formula for name, one in every.items()})
        wordings = {one.name: self._wording_of_found(one) for one in chosen.candidates}
        first_found = len(inputs.schema.fields)
        inputs = _with_columns(
            inputs, wordings, values[:, : len(wordings)], self._settings.required
        )
        fold_choices = None
        if wordings:
            picks, signs = _aligned(chosen, of_folds, list(every))
            fold_choices = FoldChoices(
                fold_of=fold_of,
                columns=np.arange(first_found, first_found + len(wordings)),
                values=values[: inputs.loan_count],
                of_applicants=values[inputs.loan_count :],
                picks=picks,
                signs=signs,
            )

        formulas = {name: self._settings.derived[name] for name in written}
        formulas |= {one.name: one.formula for one in chosen.candidates}
        derivation = stored_derivation(self._evaluator, formulas, inputs.schema, self._lists)
        schema = with_derived_inputs(replace(inputs.schema, derivation=derivation))
        list_names = {name: formula.list_names for name, formula in written.items()}
        list_names |= {one.name: [one.list_name] for one in chosen.candidates}
        from_lists = [name for name in schema.derived if list_names[name]]
        return Derived(
            selection=replace(
                self._selection,
                inputs=replace(inputs, schema=schema),
                withheld=self._withheld,
                overridden=self._overridden,
            ),
            found=dict(zip(wordings, chosen.signs, strict=True)),
            from_lists=from_lists,
            fold_choices=fold_choices,
            lists=[
                self._summary(
                    name, candidates, [own for own in from_lists if name in list_names[own]]
                )
                for name in self._lists
            ],
        )

    def _parsed_formulas(self) -> dict[str, Formula]:
        """The lender's formulas, now that the kinds of their fields are known."""
        layout = Layout(Scope(self._evaluator.schema(self._settings.derived)), ())
        for name, formula in layout.derived.items():
            for mistake in layout.mistakes(formula):
                raise InvalidSetting(f"derived, {name}: {mistake}")
        return layout.derived

    def _audited_candidates(self) -> Candidates:
        """The candidates from fields that may be used. It also records why the others may not."""
        candidates = make_candidates(
            self._lists, self._sample, self._evaluator, self._selection.inputs
        )
        for (list_name, name), finding in leaking_fields(candidates, self._sample.y).items():
            self._lists[list_name].findings.setdefault(name, finding)
        for examined in self._lists.values():
            for finding in examined.findings.values():
                self._record(finding)
        for name in columns_of_lists(self._book.closed.sheet.lists):
            if name in self._settings.exclude and (exclusion := excluded(name, self._settings)):
                self._record(exclusion)
        candidates = candidates.where([self._may_be_used(one) for one in candidates.every])
        return without_complements(candidates, self._lists, self._sample, self._evaluator)

    def _may_be_used(self, candidate: Candidate) -> bool:
        return all(
            f"{candidate.list_name}.{name}" not in self._withheld for name in candidate.fields
        )

    def _record(self, finding: Finding) -> None:
        if is_overridden(finding, self._settings):
            self._overridden.append(finding)
        else:
            self._withheld.setdefault(finding.column, finding)

    def _with_written(self, inputs: InputValues, written: Mapping[str, Formula]) -> InputValues:
        of_columns = self._selection.withheld
        for name, formula in written.items():
            for finding in findings_against(name, formula, of_columns, self._lists, self._settings):
                self._record(finding)

        names = [name for name in written if name not in self._withheld]
        values = self._values({name: self._settings.derived[name] for name in names})
        of_loans = values[: inputs.loan_count]
        for name, own in zip(names, of_loans.T, strict=True):
            if len(np.unique(own)) < 2:
                self._record(Finding(name, "unusable", "It does not vary among the training rows."))
            elif why := why_it_tells_the_outcome(name, own, self._y):
                self._record(Finding(name, "leak", why))
        for finding in self._stand_ins_among(names, of_loans, self._selection.rows).values():
            self._record(finding)

        is_kept = np.array([name not in self._withheld for name in names], np.bool_)
        kept = [name for name in names if name not in self._withheld]
        wordings = {name: FieldWording(label=self._lenders_label(name)) for name in kept}
        return _with_columns(inputs, wordings, values[:, is_kept], self._settings.required)

    def _lenders_label(self, name: str) -> str:
        declared = self._settings.fields.get(name, FieldSettings()).label
        descriptions = self._settings.all_descriptions().get(name)
        return declared or (label_of(name, descriptions[0]) if descriptions else "")

    def _wording_of_found(self, found: Candidate) -> FieldWording:
        if label := self._lenders_label(found.name):
            return FieldWording(label=label)
        examined = self._lists[found.list_name]
        undescribed = [name for name in sorted(found.fields) if not examined.is_described(name)]
        bare_names = tuple(f"{found.list_name}.{name}" for name in undescribed)
        return FieldWording(label=found.label, bare_names=bare_names)

    def _stand_ins(self, candidates: Sequence[Candidate], values: Floats) -> list[str]:
        """The candidates that give a protected column or the lender's price away."""
        names = [candidate.name for candidate in candidates]
        return list(self._stand_ins_among(names, values, self._sample.rows))

    def _stand_ins_among(self, names: list[str], values: Floats, rows: Array) -> dict[str, Finding]:
        schema = Schema(tuple(NumberField(name=name) for name in names))
        inputs = InputValues(schema=schema, X=values, loan_count=len(values))
        findings = list(self._selection.withheld.values())
        return stand_ins(self._book, inputs, rows, findings=findings, vocabulary=self._vocabulary)

    def _values(self, formulas: Mapping[str, str]) -> Floats:
        """For the training loans, and then for any applicants."""
        sheets = [self._book.closed.sheet.take(self._selection.rows)]
        if self._book.applicants:
            sheets.append(self._book.applicants.sheet)
        return np.concatenate([self._evaluator.values(formulas, sheet) for sheet in sheets])

    def _summary(self, name: str, candidates: Candidates, inputs: list[str]) -> ListSummary:
        schema = self._lists[name].schema
        records = self._sample.joined[name]
        return ListSummary(
            name=name,
            file=self._book.closed.sheet.lists[name].sheet.source,
            key=schema.key,
            date=schema.date,
            as_of=schema.as_of,
            in_advance=list(schema.in_advance),
            protected_kinds=[label for _, label in self._lists[name].protected_kinds],
            records=len(records.known),
            loans_without=int((records.starts == records.ends).sum()),
            later=records.left_out.later,
            undated=records.left_out.undated,
            own=records.left_out.own,
            candidates=sum(one.list_name == name for one in candidates.every),
            inputs=inputs,
        )


def _with_columns(
    inputs: InputValues,
    wordings: Mapping[str, FieldWording],
    values: Floats,
    required: Sequence[str],
) -> InputValues:
    """Add inputs with these names. A formula's result is never a bureau's code."""
    fields = []
    for (name, wording), own in zip(wordings.items(), values.T, strict=True):
        blank = NumberField(name=name, wording=wording)
        fields.append(with_ranges(blank, own, required=name in required, may_have_codes=False))
    schema = replace(inputs.schema, fields=(*inputs.schema.fields, *fields))
    return replace(inputs, schema=schema, X=np.hstack([inputs.X, values]))


def _aligned(chosen: Choice, of_folds: list[Choice], names: list[str]) -> tuple[Array, Array]:
    """For each fold, which of `names` stands in for each chosen input, and with which sign.

    A stand-in is turned to run the way of the input whose place it takes. Its sign is 0 if the
    fold found too few.
    """
    picks = np.zeros((len(of_folds), len(chosen.candidates)), np.int64)
    signs = np.zeros(picks.shape)
    for fold, choice in enumerate(of_folds):
        sign_of = {
            one.name: sign for one, sign in zip(choice.candidates, choice.signs, strict=True)
        }
        chosen_names = [one.name for one in chosen.candidates]
        spare = (name for name in sign_of if name not in chosen_names)
        for place, own_name in enumerate(chosen_names):
            if name := own_name if own_name in sign_of else next(spare, None):
                picks[fold, place] = names.index(name)
                signs[fold, place] = sign_of[name] * chosen.signs[place]
    return picks, signs
