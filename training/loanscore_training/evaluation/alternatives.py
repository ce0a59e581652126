"""Search for a model that is less discriminatory, and about as accurate.

Every candidate approves the same share of loans, so that none looks fairer by lending more.
"""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from loanscore.arrays import Bools, Floats
from loanscore.errors import UnusableData
from loanscore.statistics import auc, delong, or_ones
from loanscore_training.audit.audit import Audit, audit
from loanscore_training.audit.groups import EMPTY, members
from loanscore_training.audit.probe import alone
from loanscore_training.data.applied import values_in
from loanscore_training.data.book import Book
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import shuffled_places
from loanscore_training.fitting.held_out import TestRows, screened_test_rows
from loanscore_training.fitting.search import Progress, Search, fit_winners, search
from loanscore_training.words.vocabulary import load_vocabulary

_MOST_ROWS, _MOST_DROPS, _SUSPECTS = 20_000, 3, 6
_LEAST_GROUP, _LEAST_GAIN, _RESAMPLES = 100, 0.02, 400
_COST_OF_AUC = 2.0
"""In points of impact ratio for one of AUC, so that an input is dropped only for a real gain."""

Groups = dict[str, list[Bools]]
"""For each protected column, the rows of each group that is large enough to judge."""


@dataclass(frozen=True)
class Candidate:
    model: str
    dropped: tuple[str, ...]
    auc: float
    impact_ratio: float
    """The lowest of `ratios`."""
    ratios: dict[str, float]
    """For each protected column, its least approved group's rate over its most approved one's."""

    @property
    def merit(self) -> float:
        return sum(self.ratios.values()) + _COST_OF_AUC * self.auc


@dataclass(frozen=True)
class Confirmation:
    """On the test rows, which the search never saw."""

    rows: int
    present: Candidate
    chosen: Candidate
    auc_p_value: float
    confirmed: bool
    """Whether its ratios add up to more in 95% of resamples of those rows."""


@dataclass(frozen=True)
class Alternatives:
    approval_rate: float
    candidates: list[Candidate]
    """Out of fold. The first is the present model."""
    chosen: Candidate | None
    confirmation: Confirmation | None


def alternatives(book: Book, most_auc_lost: float, progress: Progress) -> Alternatives:
    audited, settings = audit(book), book.settings
    test = screened_test_rows(book, audited)
    searched = shuffled_places(audited.loans.y, audited.loans.groups, 0) < _MOST_ROWS / len(
        audited.loans
    )
    loans = audited.loans.take(searched)
    groups, tested_groups = _groups(book, audited, searched, test)
    trials = _Trials(
        book, loans, groups, settings.approval_rate or 1 - loans.mean(loans.y), progress
    )
    with threadpool_limits(1):
        present = trials.tried("boosted", ())
        scored = tuple(name for name in loans.schema.names if name in groups)
        best = trials.tried("boosted", scored)
        for _ in range(_MOST_DROPS):
            suspects = _suspects(loans.without(best.dropped), groups)
            tried = [trials.tried("boosted", (*best.dropped, name)) for name in suspects]
            tried = [one for one in tried if one.auc >= present.auc - most_auc_lost]
            if not tried or max(one.merit for one in tried) < best.merit + _LEAST_GAIN:
                break
            best = max(tried, key=lambda one: one.merit)
        simpler = [trials.tried("scorecard", names) for names in (scored, best.dropped)]
        for other in simpler:
            if other.auc >= present.auc - most_auc_lost and other.merit >= best.merit + _LEAST_GAIN:
                best = other
        chosen = None if best is present else best
        progress("Confirming on the test rows")
        confirmation = (
            trials.confirmed(present, best, test.loans, tested_groups) if chosen else None
        )
    return Alternatives(trials.share, list(trials.candidates.values()), chosen, confirmation)


class _Trials:
    def __init__(
        self, book: Book, loans: Loans, groups: Groups, share: float, progress: Progress
    ) -> None:
        self._settings = book.settings.model_copy(update={"search": "none"})
        self._loans, self._groups, self.share, self._progress = loans, groups, share, progress
        self.candidates: dict[tuple[str, tuple[str, ...]], Candidate] = {}

    def _search(self, model: str, dropped: tuple[str, ...]) -> Search:
        return search(self._loans.without(dropped), self._settings, [model], lambda step: None)

    def tried(self, model: str, dropped: tuple[str, ...]) -> Candidate:
        if (model, dropped) not in self.candidates:
            self._progress(f"Trying {model} without: {', '.join(dropped) or 'nothing'}")
            found, risk = self._search(model, dropped), np.full(len(self._loans), np.nan)
            risk[found.study.held_out] = found.best[model].raw
            self.candidates[model, dropped] = self._judged(
                model, dropped, risk, self._loans, self._groups
            )
        return self.candidates[model, dropped]

    def _approved(self, risk: Floats, loans: Loans) -> Bools:
        weight = or_ones(loans.weight, len(loans))
        return np.asarray(
            risk <= np.quantile(risk, self.share, weights=weight, method="inverted_cdf")
        )

    def _judged(
        self, model: str, dropped: tuple[str, ...], risk: Floats, loans: Loans, groups: Groups
    ) -> Candidate:
        ratios = _ratios(self._approved(risk, loans), or_ones(loans.weight, len(loans)), groups)
        return Candidate(
            model, dropped, auc(loans.y, risk, loans.weight).value, min(ratios.values()), ratios
        )

    def confirmed(
        self, present: Candidate, chosen: Candidate, test: Loans, groups: Groups
    ) -> Confirmation:
        risks, judged = [], []
        for one in (present, chosen):
            fitted = fit_winners(
                self._search(one.model, one.dropped), [one.model], lambda step: None
            )[one.model]
            risks.append(fitted.scorer.raw(fitted.encoding.apply(test.without(one.dropped).X)))
            judged.append(self._judged(one.model, one.dropped, risks[-1], test, groups))
        approved, random, gains = (
            [self._approved(risk, test) for risk in risks],
            np.random.default_rng(0),
            [],
        )
        for _ in range(_RESAMPLES):
            weight = or_ones(test.weight, len(test)) * random.poisson(1, len(test))
            before, after = (sum(_ratios(rows, weight, groups).values()) for rows in approved)
            gains.append(after > before)
        p_value = delong(test.y, risks[0], risks[1], test.weight)[1]
        return Confirmation(len(test), judged[0], judged[1], p_value, bool(np.mean(gains) >= 0.95))


def _ratios(approved: Bools, weight: Floats, groups: Groups) -> dict[str, float]:
    rates = {
        name: [
            weight[rows] @ approved[rows] / total for rows in parts if (total := weight[rows].sum())
        ]
        for name, parts in groups.items()
    }
    return {
        name: float(min(own, default=1) / (max(own, default=1) or 1)) for name, own in rates.items()
    }


def _suspects(loans: Loans, groups: Groups) -> list[str]:
    """The inputs that tell most of both who is in a group and who defaults."""

    def harm(at: int) -> float:
        field, values = loans.schema.fields[at], loans.X[:, at]
        reveals = max(
            alone(field, values, 1 * rows) for parts in groups.values() for rows in parts[:5]
        )
        return max(reveals - 0.5, 0.005) * max(alone(field, values, loans.y) - 0.5, 0.005)

    ranked = sorted(loans.columns, key=harm, reverse=True) if len(loans.columns) > 1 else []
    return [loans.schema.names[at] for at in ranked[:_SUSPECTS]]


def _groups(book: Book, audited: Audit, searched: Bools, test: TestRows) -> tuple[Groups, Groups]:
    """Of the searched rows, and of the test rows."""
    words, size = load_vocabulary(book.settings.vocabulary), int(searched.sum())
    training, tested = Groups(), Groups()
    for finding in (*audited.withheld, *audited.overridden):
        if finding.kind == "protected" and (column := book.closed.columns.get(finding.column)):
            more = values_in(test.sheet, column)
            more = np.full(len(test.loans), np.nan) if more is None else more
            both = replace(
                column, values=np.concatenate([column.values[audited.rows][searched], more])
            )
            least = max(min(_LEAST_GROUP, size // 10), size // 50)
            parts = [
                r
                for label, r in members(both, None, words).items()
                if label != EMPTY and r[:size].sum() >= least
            ]
            if len(parts) > 1:
                training[finding.column] = [rows[:size] for rows in parts]
                tested[finding.column] = [rows[size:] for rows in parts]
    if not training:
        raise UnusableData(
            "The table has no protected column with two groups that are large enough to compare. "
            "Add one, or name it with --protected."
        )
    return training, tested
