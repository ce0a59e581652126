"""Whether a strategy may be put in force with a version. What is in force is not judged again."""

from collections.abc import Iterator, Sequence

import numpy as np

from loanscore.arrays import Floats
from loanscore.errors import quoted
from loanscore.formulas.formula import Formula, IsAmong
from loanscore.formulas.machine import Instruction, Op
from loanscore.names import match_names, name_key, suggestion
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, NumberField
from loanscore.strategy.loan_terms import has_doubtful_unit
from loanscore.strategy.relations import relations
from loanscore.strategy.rulebook import PAYMENT, PlacedFormula, Rulebook
from loanscore.strategy.strategy import Mistake, OfferTerms, Strategy
from loanscore.version.version import Version

_MOST_OTHER_FIELDS = 2000
_FEWEST_ROWS_TO_COMPARE = 20
_MOST_RELATIVE_ERROR = 0.4
"""A recomputed field is usually at most this far from what the training rows have."""


def require_fit(strategy: Strategy, version: Version, source: str) -> None:
    """Raise for the first fault. `source` names the strategy in the message."""
    mistake = strategy.contradiction()
    mistake = mistake or next(_mistakes(Rulebook(strategy, version, source), version), None)
    if mistake:
        raise mistake.as_error(source)


def doubts_about(rulebook: Rulebook, version: Version, known: Sequence[str]) -> Iterator[Mistake]:
    """What may only be misspelt, though it would run. `known` names what callers send today."""
    known_keys = set(map(name_key, known))
    fields = {field.name: field for field in version.schema.fields}
    for placed in rulebook.formulas:
        for name in (*placed.formula.names, *placed.formula.list_names):
            if name_key(name) not in known_keys:
                hint = suggestion(name, known)
                yield placed.mistake(f"callers do not send {quoted(name)} today{hint}.")
        for use in placed.formula.uses:
            field = fields.get(use.name)
            if not (isinstance(use, IsAmong) and isinstance(field, CategoryField)):
                continue
            for label in use.values:
                if field.parse(label) == NEW_CATEGORY:
                    hint = suggestion(str(label), field.categories)
                    yield placed.mistake(
                        f"in training, {use.name} was never {quoted(label)}{hint}."
                    )


def _mistakes(rulebook: Rulebook, version: Version) -> Iterator[Mistake]:
    strategy = rulebook.strategy
    score = strategy.cutoff_score
    if score is not None and not np.isclose(version.scale.cutoff(score), strategy.cutoff):
        text = f"cutoff_score: {score:g} is another probability on this version's scale."
        yield Mistake(("cutoff_score",), text)
    other_fields = len(rulebook.layout.schema.fields) - len(version.schema.fields)
    if other_fields > _MOST_OTHER_FIELDS:
        text = f"it names more than {_MOST_OTHER_FIELDS:,} fields besides the model's inputs."
        yield Mistake((), text)
    for placed in rulebook.formulas:
        forbidden = _forbidden_names(placed, version)
        yield from map(placed.mistake, (*forbidden, *rulebook.layout.mistakes(placed.formula)))
    yield from _mistakes_with_the_term(rulebook)
    yield from _mistakes_with_the_payment(rulebook)
    named = {name_key(name) for placed in rulebook.formulas for name in placed.formula.names}
    for name in strategy.bureau_codes:
        if name_key(name) not in named:
            text = f"fields, {name}: no rule, limit or offer names this field."
            yield Mistake(("fields", name), text)
    if strategy.offer:
        rows = np.array(version.training_sample)
        lacking = _lacking_formulas(version, rows, str(rulebook.amount_name), strategy.offer)
        if lacking:
            text = (
                f"offer: in the training rows, {'; '.join(lacking)} follows from the amount. Give "
                "its expression under recompute, or list it under unchanged."
            )
            yield Mistake(("offer",), text)
        yield from _wrong_formulas(rulebook, rows)


def _mistakes_with_the_term(rulebook: Rulebook) -> Iterator[Mistake]:
    term = rulebook.scope.known(rulebook.term_name) if rulebook.term_name else None
    if isinstance(term, NumberField) and has_doubtful_unit(term):
        text = (
            f"term: in training, {term.name} ran from {term.seen.low:g} to {term.seen.high:g}, "
            "which may not be months. Train again with the unit in its cells, as in '3 years', "
            f"or in its name, as in {term.name}_months."
        )
        yield Mistake(("term",), text)


def _mistakes_with_the_payment(rulebook: Rulebook) -> Iterator[Mistake]:
    strategy = rulebook.strategy
    place = rulebook.scope.place_of_given(PAYMENT)
    if place is None:
        return
    has_every_rate = strategy.grades and all(grade.rate is not None for grade in strategy.grades)
    for placed in rulebook.formulas:
        if Instruction(Op.GIVEN, place) not in placed.formula.steps:
            continue
        if placed.formula in rulebook.recomputed.values():
            yield placed.mistake(f"an input cannot rest on {PAYMENT}, which needs the score.")
        if not has_every_rate:
            yield placed.mistake(f"{PAYMENT} needs the grade's rate. Give each grade one.")


def _forbidden_names(placed: PlacedFormula, version: Version) -> Iterator[str]:
    """A formula may never name the outcome, and a protected attribute only if it says so."""
    target = name_key(version.summary.settings.target)
    for name in placed.formula.names:
        if name_key(name) == target:
            yield f"{name} is the outcome, which no application can know."
    for name in _protected_names(placed.formula, version):
        if not placed.rule:
            yield f"{name} is a protected attribute. Only a rule may name one."
        elif not placed.rule.protected:
            yield (
                f"{name} is a protected attribute. If the law allows this rule, add "
                "protected = true to it."
            )


def _protected_names(formula: Formula, version: Version) -> Iterator[str]:
    """The protected fields that a formula names, and the protected kinds of record."""
    # The words are slow to import, and a service that only scores never needs them.
    from loanscore.words.protected import is_protected_name

    audited = (*version.summary.withheld, *version.summary.overridden)
    found = {name_key(note.column) for note in audited if note.kind == "protected"}
    for name in formula.names:
        is_input = name in version.schema.names
        if name_key(name) in found or (not is_input and is_protected_name(name)):
            yield name
    for use in formula.record_uses:
        name = f"{use.list_name}.{use.name}"
        if name_key(name) in found or is_protected_name(use.name, in_a_list=True):
            yield name
        for label in use.values if isinstance(use, IsAmong) else ():
            if is_protected_name(str(label), in_a_list=True):
                yield repr(label)


def _wrong_formulas(rulebook: Rulebook, rows: Floats) -> Iterator[Mistake]:
    """At the amounts that were lent, a formula must give about what the training table has."""
    # The training rows have only the model's inputs, so any other field is a gap.
    rows = rulebook.layout.schema.facts(rows).values
    for name in rulebook.recomputed:
        recomputation = rulebook.recompute(name)
        given, worked_out = rows[:, recomputation.column], recomputation.values(rows)
        comparable = np.isfinite(worked_out) & (np.abs(given) > 0)
        if comparable.sum() < _FEWEST_ROWS_TO_COMPARE:
            continue
        given, worked_out = given[comparable], worked_out[comparable]
        if np.median(np.abs(worked_out / given - 1)) > _MOST_RELATIVE_ERROR:
            text = (
                f"offer, recompute, {name}: it gives about {np.median(worked_out):.4g} on "
                f"training rows that have about {np.median(given):.4g}."
            )
            yield Mistake(("offer", "recompute", name), text)


def _lacking_formulas(version: Version, rows: Floats, amount: str, offer: OfferTerms) -> list[str]:
    """For each relation that an offer would break, the inputs of which one must be recomputed."""
    names = version.schema.names
    recomputed = match_names([name for name, _ in offer.recompute], names).values()
    unchanged = match_names(offer.unchanged, names).values()
    numbers = {}
    categories = {}
    for field, values in zip(version.schema.fields, rows.T, strict=True):
        is_worked_out = field.name in recomputed or field.name in version.schema.derived
        if is_worked_out and field.name != amount:
            continue
        if isinstance(field, NumberField):
            numbers[field.name] = np.where(np.isin(values, field.reading.codes), np.nan, values)
        elif isinstance(field, CategoryField):
            categories[field.name] = values
    if amount not in numbers:
        return []
    amounts = numbers.pop(amount)
    found = relations(amounts, numbers, categories)
    return [" or ".join(sorted(inputs)) for inputs in found if inputs.isdisjoint(unchanged)]
