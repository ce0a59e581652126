"""Search the lists for inputs: make candidates, audit them, and choose the best few.

The choice is made again without each fold. Out-of-fold figures rest on those choices, and so are
not flattered by having had a say.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting
from loanscore.messages import Option
from loanscore.names import name_key, suggestion
from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.version.audit_summary import Finding
from loanscore.version.settings import ListSettings
from loanscore.words.loading import vocabulary_of
from loanscore_training.audit.derived.candidates import Candidate, candidates_of, with_own_names
from loanscore_training.audit.derived.choosing import Contest, Ranking, first_of_each, rank
from loanscore_training.audit.derived.evaluating import Evaluator
from loanscore_training.audit.derived.evidence import why_it_tells_the_outcome
from loanscore_training.audit.derived.list_fields import ExaminedList, date_of_loans
from loanscore_training.audit.derived.sample import ListSample
from loanscore_training.audit.directions import debt_sign, trades_sign
from loanscore_training.audit.input_values import InputValues
from loanscore_training.audit.selection import is_overridden
from loanscore_training.data.named_columns import nameable
from loanscore_training.data.splitting import FOLDS

_MOST_OWN_AMOUNTS = 2
_OWN_AMOUNTS = ("income", "instalment", "loan_amount")
"""The trade's keys for the application's amounts that a list's are best compared with."""
_LEAST_LEVELS_OF_AN_AMOUNT = 10
_LEAST_TYPICAL_AMOUNT = 100


@dataclass(frozen=True)
class Choice:
    candidates: list[Candidate]
    signs: list[int]


@dataclass(frozen=True, kw_only=True)
class Candidates:
    every: list[Candidate]
    values: Array
    """For the sampled loans, in the shape (loans, candidates)."""

    def where(self, is_kept: Sequence[bool]) -> "Candidates":
        kept = np.flatnonzero(is_kept)
        return Candidates(every=[self.every[at] for at in kept], values=self.values[:, kept])


def make_candidates(
    lists: Mapping[str, ExaminedList], sample: ListSample, evaluator: Evaluator, inputs: InputValues
) -> Candidates:
    """Candidates from every field that may be used. No two have the same values."""
    settings = sample.book.settings
    amounts = _own_amounts(inputs, sample)
    made = []
    for name, examined in lists.items():
        said = settings.lists.get(name, ListSettings())
        usable = [
            field
            for field in examined.schema.fields
            if field.name not in examined.findings
            or is_overridden(examined.findings[field.name], settings)
        ]
        applied_on = date_of_loans(examined.schema, sample)
        made += candidates_of(
            examined, usable, label=said.label, applied_on=applied_on, amounts=amounts
        )
    taken = (*sample.sheet.table.column_names, *settings.derived, *lists)
    made = with_own_names(made, set(map(name_key, taken)))
    _require_named_ones_among(made, sample)
    formulas = {candidate.name: candidate.formula for candidate in made}
    values = np.asfortranarray(evaluator.values(formulas, sample.sheet), np.float32)

    seen = {np.ascontiguousarray(own, np.float32).tobytes() for own in inputs.X[sample.places].T}
    is_kept = []
    for own in values.T:
        is_constant = (own == own[0]).all() or np.isnan(own).all()
        as_bytes = own.tobytes()
        is_kept.append(not is_constant and as_bytes not in seen)
        seen.add(as_bytes)
    return Candidates(every=made, values=values).where(is_kept)


def _require_named_ones_among(candidates: list[Candidate], sample: ListSample) -> None:
    """A setting may name an input that the search finds, which could not be checked until now."""
    settings = sample.book.settings
    known = [*nameable(sample.sheet, settings), *(candidate.name for candidate in candidates)]
    for asker, names in ((Option("exclude"), settings.exclude), ("fields", settings.fields)):
        for name in names:
            if name not in known:
                hint = suggestion(name, known)
                raise InvalidSetting(asker, f": there is no column or input {name!r}{hint}.")


def _own_amounts(inputs: InputValues, sample: ListSample) -> list[Field]:
    vocabulary = vocabulary_of(sample.book.settings)
    ranks = {}
    for field, values in zip(inputs.schema.fields, inputs.X[sample.places].T, strict=True):
        is_money = vocabulary.is_about(vocabulary.money, field.name)
        meaning = vocabulary.meaning_of(field.name)
        is_varied = len(np.unique(values)) >= _LEAST_LEVELS_OF_AN_AMOUNT
        # A ratio may be named as money is, but its values are small.
        is_large = isinstance(field, NumberField) and field.seen.typical >= _LEAST_TYPICAL_AMOUNT
        is_usable = is_large and is_varied and "`" not in field.name
        if is_usable and meaning in _OWN_AMOUNTS:
            ranks[field] = _OWN_AMOUNTS.index(meaning)
        elif is_usable and is_money:
            ranks[field] = len(_OWN_AMOUNTS)
    best = sorted(ranks, key=ranks.__getitem__)[:_MOST_OWN_AMOUNTS]
    amounts = []
    for field in best:
        sign = debt_sign(field, sample.book.settings, vocabulary)
        sign = sign or trades_sign(field, vocabulary.known_input(field.name))
        amounts.append(replace(field, direction=sign))
    return amounts


def leaking_fields(candidates: Candidates, y: Array) -> dict[tuple[str, str], Finding]:
    """The fields, by list and name, of which some summary gives the outcome away."""
    found: dict[tuple[str, str], Finding] = {}
    for candidate, values in zip(candidates.every, candidates.values.T, strict=True):
        if candidate.field is None or (candidate.list_name, candidate.field) in found:
            continue
        if why := why_it_tells_the_outcome(candidate.name, values.astype(np.float64), y):
            why = f"{why} It was most likely brought up to date after the application."
            name = f"{candidate.list_name}.{candidate.field}"
            found[candidate.list_name, candidate.field] = Finding(name, "leak", why)
    return found


def choose(
    candidates: Candidates,
    sample: ListSample,
    others: InputValues,
    fold_of: Array,
    unfit_among: Callable[[Sequence[Candidate], Floats], Collection[str]],
) -> tuple[Choice, list[Choice]]:
    """The choice on all the sampled loans, and that without each fold.

    `unfit_among` names those of some candidates that may not be used, given their values.
    """
    settings = sample.book.settings
    lists = list(sample.book.lists)
    wanted = [settings.lists.get(name, ListSettings()).search for name in lists]
    list_of = np.array([lists.index(one.list_name) for one in candidates.every], np.int64)
    contest = Contest(
        candidates=candidates.values,
        others=others.X[sample.places],
        other_categories=[
            at for at, field in enumerate(others.schema.fields) if isinstance(field, CategoryField)
        ],
        y=sample.y,
        groups=sample.book.split.groups[sample.rows],
        list_of=list_of,
        trades_signs=np.array([one.trades_sign for one in candidates.every], np.int64),
        is_of_a_kind=np.array([one.is_of_a_kind for one in candidates.every], np.bool_),
        is_bound=not settings.no_directions,
    )
    folds = fold_of[sample.places]
    row_sets = [np.ones(len(folds), bool), *(folds != fold for fold in range(FOLDS))]
    rankings = rank(contest, row_sets, wanted)

    ranked = np.unique(np.concatenate([ranking.best_first for ranking in rankings]))
    values = candidates.values[:, ranked].astype(np.float64)
    unfit = unfit_among([candidates.every[at] for at in ranked], values)
    is_fit = np.array([one.name not in unfit for one in candidates.every], np.bool_)
    is_excluded = np.array([one.name in settings.exclude for one in candidates.every], np.bool_)

    def best(ranking: Ranking, counts: list[int]) -> Choice:
        places = first_of_each(ranking.best_first[is_fit[ranking.best_first]], list_of, counts)
        # An excluded input leaves its place empty, or one that is much like it would take that.
        places = places[~is_excluded[places]]
        return Choice([candidates.every[at] for at in places], ranking.signs[places].tolist())

    chosen = best(rankings[0], wanted)
    counts = [sum(one.list_name == name for one in chosen.candidates) for name in lists]
    return chosen, [best(ranking, counts) for ranking in rankings[1:]]
