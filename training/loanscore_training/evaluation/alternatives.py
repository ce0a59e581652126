"""Search for a model that is less discriminatory, and about as accurate.

Every candidate approves the same share of loans, so that none looks fairer by lending more.
"""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from loanscore.arrays import Bools, Floats
from loanscore.errors import UnusableData
from loanscore.statistics import auc, delong, or_ones
from loanscore.words.loading import vocabulary_of
from loanscore_training.audit.audit import Audit, audit
from loanscore_training.audit.groups import EMPTY, members
from loanscore_training.audit.probe import alone
from loanscore_training.data.book import Book
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import shuffled_places
from loanscore_training.evaluation.protected_columns import protected_columns, values_in_test_rows
from loanscore_training.fitting.held_out import TestRows, screened_test_rows
from loanscore_training.fitting.search import Progress, Search, fit_winners, search
from loanscore_training.settings import Settings

_MOST_SEARCHED_ROWS = 20_000
_MOST_DROPS = 3
_SUSPECTS_FOR_EACH_DROP = 6
_MOST_GROUPS_PROBED = 5
_LEAST_GROUP = 100
_LEAST_GAIN = 0.02
"""A candidate replaces the best so far only if its merit is higher by this much."""
_COST_OF_AUC = 2.0
"""A point of AUC is worth this many of impact ratio, so an input goes only for a real gain."""
_RESAMPLES = 400
_CONFIDENCE = 0.95
_AUC_OF_CHANCE = 0.5
_LEAST_POWER = 0.005

Groups = dict[str, list[Bools]]
"""For each protected column, the rows of each group that is large enough to judge."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    model: str
    dropped: tuple[str, ...]
    auc: float
    impact_ratio: float
    """The lowest of `ratios`."""
    ratios: dict[str, float]
    """For each protected column, its groups' lowest approval rate over their highest."""

    @property
    def merit(self) -> float:
        return sum(self.ratios.values()) + _COST_OF_AUC * self.auc


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    """The present and the chosen model, compared on the test rows, which the search never saw."""

    rows: int
    present: Candidate
    chosen: Candidate
    auc_p_value: float
    confirmed: bool
    """Whether the chosen model's ratios add up to more in 95% of resamples of those rows."""


@dataclass(frozen=True, kw_only=True)
class Alternatives:
    approval_rate: float
    candidates: list[Candidate]
    """All that were tried, with their out-of-fold figures. The first is the present model."""
    chosen: Candidate | None
    confirmation: Confirmation | None


@dataclass(frozen=True)
class _GroupedLoans:
    loans: Loans
    groups: Groups

    @property
    def weight(self) -> Floats:
        return or_ones(self.loans.weight, len(self.loans))

    def approved(self, risk: Floats, approval_rate: float) -> Bools:
        """The safest loans, up to that share of them all."""
        cutoff = np.quantile(risk, approval_rate, weights=self.weight, method="inverted_cdf")
        return np.asarray(risk <= cutoff)

    def impact_ratios(self, approved: Bools, weight: Floats) -> dict[str, float]:
        return {
            column: _impact_ratio(approved, weight, groups)
            for column, groups in self.groups.items()
        }


def alternatives(book: Book, most_auc_lost: float, progress: Progress) -> Alternatives:
    audited = audit(book)
    test_rows = screened_test_rows(book, audited)
    searched, test = _grouped_loans(book, audited, test_rows)
    share_of_good_loans = 1 - searched.loans.mean(searched.loans.y)
    approval_rate = book.settings.approval_rate or share_of_good_loans
    trials = _Trials(book.settings, searched, approval_rate, progress)

    with threadpool_limits(1):
        present = trials.candidate("boosted", dropped=())
        best = _best_candidate(trials, searched, least_auc=present.auc - most_auc_lost)
        progress("Confirming on the test rows")
        chosen = None if best is present else best
        confirmation = trials.confirm(present, chosen, test) if chosen else None
    return Alternatives(
        approval_rate=approval_rate,
        candidates=trials.all_candidates(),
        chosen=chosen,
        confirmation=confirmation,
    )


class _Trials:
    """Trains and judges candidates on the searched loans, and remembers each."""

    def __init__(
        self, settings: Settings, searched: _GroupedLoans, approval_rate: float, progress: Progress
    ) -> None:
        self._settings = settings.model_copy(update={"search": "none"})
        self._searched = searched
        self._approval_rate = approval_rate
        self._progress = progress
        self._candidates: dict[tuple[str, tuple[str, ...]], Candidate] = {}

    def all_candidates(self) -> list[Candidate]:
        return list(self._candidates.values())

    def candidate(self, model: str, *, dropped: tuple[str, ...]) -> Candidate:
        """A model without some inputs, judged by its out-of-fold predictions."""
        if (model, dropped) not in self._candidates:
            self._progress(f"Trying {model} without: {', '.join(dropped) or 'nothing'}")
            found = self._search(model, dropped)
            risk = np.full(len(self._searched.loans), np.nan)
            risk[found.study.held_out] = found.best[model].raw
            self._candidates[model, dropped] = self._judge(model, dropped, risk, self._searched)
        return self._candidates[model, dropped]

    def confirm(self, present: Candidate, chosen: Candidate, test: _GroupedLoans) -> Confirmation:
        present_risk = self._fit_and_score(present, test.loans)
        chosen_risk = self._fit_and_score(chosen, test.loans)
        share_fairer = _share_of_resamples_that_gain(
            test,
            before=test.approved(present_risk, self._approval_rate),
            after=test.approved(chosen_risk, self._approval_rate),
        )
        return Confirmation(
            rows=len(test.loans),
            present=self._judge(present.model, present.dropped, present_risk, test),
            chosen=self._judge(chosen.model, chosen.dropped, chosen_risk, test),
            auc_p_value=delong(test.loans.y, present_risk, chosen_risk, test.loans.weight).p_value,
            confirmed=share_fairer >= _CONFIDENCE,
        )

    def _search(self, model: str, dropped: tuple[str, ...]) -> Search:
        loans = self._searched.loans.without(dropped)
        return search(loans, self._settings, [model], lambda step: None)

    def _fit_and_score(self, candidate: Candidate, test: Loans) -> Floats:
        """Fit a candidate on all of the searched loans, and give its raw output for the test."""
        found = self._search(candidate.model, candidate.dropped)
        fitted = fit_winners(found, [candidate.model], lambda step: None)[candidate.model]
        X = test.without(candidate.dropped).X
        return fitted.scorer.raw(fitted.encoding.apply(X))

    def _judge(
        self, model: str, dropped: tuple[str, ...], risk: Floats, grouped: _GroupedLoans
    ) -> Candidate:
        approved = grouped.approved(risk, self._approval_rate)
        ratios = grouped.impact_ratios(approved, grouped.weight)
        return Candidate(
            model=model,
            dropped=dropped,
            auc=auc(grouped.loans.y, risk, grouped.loans.weight).value,
            impact_ratio=min(ratios.values()),
            ratios=ratios,
        )


def _best_candidate(trials: _Trials, searched: _GroupedLoans, *, least_auc: float) -> Candidate:
    """Drop any protected inputs, then drop others one at a time, and last try a scorecard."""
    protected_inputs = tuple(
        name for name in searched.loans.schema.names if name in searched.groups
    )
    best = trials.candidate("boosted", dropped=protected_inputs)

    def improves(candidate: Candidate) -> bool:
        return candidate.auc >= least_auc and candidate.merit >= best.merit + _LEAST_GAIN

    for _ in range(_MOST_DROPS):
        suspects = _suspects(searched.loans.without(best.dropped), searched.groups)
        tried = [trials.candidate("boosted", dropped=(*best.dropped, name)) for name in suspects]
        improvements = [candidate for candidate in tried if improves(candidate)]
        if not improvements:
            break
        best = max(improvements, key=lambda candidate: candidate.merit)

    for dropped in (protected_inputs, best.dropped):
        scorecard = trials.candidate("scorecard", dropped=dropped)
        if improves(scorecard):
            best = scorecard
    return best


def _suspects(loans: Loans, groups: Groups) -> list[str]:
    """The inputs that tell the most about both who is in a group and who defaults."""
    if len(loans.columns) <= 1:
        return []
    memberships = [
        rows.astype(np.int64)
        for of_column in groups.values()
        for rows in of_column[:_MOST_GROUPS_PROBED]
    ]

    def harm(column: int) -> float:
        field = loans.schema.fields[column]
        values = loans.X[:, column]
        reveals_a_group = max(alone(field, values, is_member) for is_member in memberships)
        predicts_default = alone(field, values, loans.y)
        return _beyond_chance(reveals_a_group) * _beyond_chance(predicts_default)

    most_harmful_first = sorted(loans.columns, key=harm, reverse=True)
    return [loans.schema.names[column] for column in most_harmful_first[:_SUSPECTS_FOR_EACH_DROP]]


def _beyond_chance(area: float) -> float:
    """How far an AUC is above chance. It is never 0, so that a product of two still ranks."""
    return max(area - _AUC_OF_CHANCE, _LEAST_POWER)


def _impact_ratio(approved: Bools, weight: Floats, groups: list[Bools]) -> float:
    """The lowest of the groups' approval rates, over the highest."""
    rates = []
    for rows in groups:
        group_weight = weight[rows].sum()
        if group_weight:
            rates.append(weight[rows] @ approved[rows] / group_weight)
    if not rates:
        return 1.0
    return float(min(rates) / (max(rates) or 1))


def _share_of_resamples_that_gain(test: _GroupedLoans, *, before: Bools, after: Bools) -> float:
    """How often the approvals `after` have the higher sum of ratios, in a Poisson bootstrap."""
    random = np.random.default_rng(0)
    gains = 0
    for _ in range(_RESAMPLES):
        weight = test.weight * random.poisson(1, len(test.loans))
        ratios_before = test.impact_ratios(before, weight)
        ratios_after = test.impact_ratios(after, weight)
        if sum(ratios_after.values()) > sum(ratios_before.values()):
            gains += 1
    return gains / _RESAMPLES


def _grouped_loans(
    book: Book, audited: Audit, test: TestRows
) -> tuple[_GroupedLoans, _GroupedLoans]:
    """The loans to search on and the test rows, each divided into the same groups."""
    share_to_search = _MOST_SEARCHED_ROWS / len(audited.loans)
    is_searched = shuffled_places(audited.loans.y, audited.loans.groups, 0) < share_to_search
    searched = audited.loans.take(is_searched)
    size = len(searched)
    # A tenth of a small table is enough for a group, and a large table asks for a fiftieth.
    least_rows = max(min(_LEAST_GROUP, size // 10), size // 50)
    vocabulary = vocabulary_of(book.settings)

    searched_groups: Groups = {}
    test_groups: Groups = {}
    for column in protected_columns(book, audited):
        searched_values = column.values[audited.rows][is_searched]
        all_values = np.concatenate([searched_values, values_in_test_rows(test, column)])
        all_groups = members(replace(column, values=all_values), None, vocabulary)
        large_groups = [
            rows
            for label, rows in all_groups.items()
            if label != EMPTY and rows[:size].sum() >= least_rows
        ]
        if len(large_groups) > 1:
            searched_groups[column.field.name] = [rows[:size] for rows in large_groups]
            test_groups[column.field.name] = [rows[size:] for rows in large_groups]
    if not searched_groups:
        raise UnusableData(
            "The table has no protected column with two groups that are large enough to compare. "
            "Add one, or name it with --protected."
        )
    return _GroupedLoans(searched, searched_groups), _GroupedLoans(test.loans, test_groups)
