"""One training run, held in memory: everything that the version and its report are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from loanscore.arrays import Bools, Floats
from loanscore.errors import UnusableData
from loanscore.lifetime.curve import Life
from loanscore.lifetime.series import Series
from loanscore.strategy.strategy import Strategy
from loanscore.tables.sheet import Sheet
from loanscore.version.assessment import Assessor
from loanscore.version.screen import Screen
from loanscore_training.audit.audit import Audit, audit
from loanscore_training.data.book import Book, open_book
from loanscore_training.data.loans import Applicants, Loans
from loanscore_training.data.stretches import stretches_to_refer
from loanscore_training.fitting.champion import (
    Calibrated,
    Contender,
    calibrated,
    choose_champion,
    contender,
)
from loanscore_training.fitting.cutoffs import ScoredLoans, require_reachable
from loanscore_training.fitting.held_out import TestRows, screened_test_rows
from loanscore_training.fitting.lifetime.economy import (
    LearntEconomy,
    learn_economy,
    require_dated_lives,
)
from loanscore_training.fitting.lifetime.learning import Lifetimes, learn_lifetimes
from loanscore_training.fitting.lifetime.sample import scored_lives
from loanscore_training.fitting.search import Progress, Search, chosen_models, fit_winners, search
from loanscore_training.recipes import RECIPES
from loanscore_training.recipes.boosted import Boosted, Inferred, Unbound, Uninferred
from loanscore_training.recipes.recipe import Fitted
from loanscore_training.settings import Settings

_MODELS_THAT_CAN_BE_BOUND = {"boosted", "blend", "scorecard"}
_MOST_APPLICANTS_REFERRED = 0.95


class FittedModels(NamedTuple):
    search: Search
    fitted: dict[str, Fitted]
    """Every model that was fitted, also those that are only parts or comparisons."""
    calibrated: dict[str, Calibrated]
    """The models that a version will hold."""


@dataclass(frozen=True, kw_only=True)
class Run:
    book: Book
    audit: Audit
    search: Search
    fitted: dict[str, Fitted]
    contenders: dict[str, Contender]
    champion: str
    lifetimes: Lifetimes
    test: TestRows
    probabilities: dict[str, Floats]
    """Each contender's probabilities for the test rows."""
    economy: LearntEconomy | None = None

    @property
    def strategy(self) -> Strategy:
        """The champion's strategy, which is a bare cutoff."""
        return self.contenders[self.champion].strategy

    @cached_property
    def assessor(self) -> Assessor:
        """The assessor that the service would use with the champion."""
        model = self.contenders[self.champion].model
        return Assessor(self.audit.schema, self.audit.segments, model)

    @cached_property
    def tested(self) -> ScoredLoans:
        """The test rows, as the champion scores them."""
        probability = self.probabilities[self.champion]
        scored = ScoredLoans(
            loans=self.test.loans,
            probability=probability,
            referred=self.test.screened.referred,
            worst=self.assessor.worst(self.test.screened, probability),
            arriving=self.contenders[self.champion].out_of_fold.arriving,
        )
        return scored.with_earnings(self.lifetimes.life, self.book.settings.business)

    @property
    def too_risky(self) -> dict[str, Bools]:
        """For each contender, whether its cutoff would decline each test row."""
        return {
            name: entry.strategy.too_risky(self.probabilities[name])
            for name, entry in self.contenders.items()
        }


def run_training(
    sheet: Sheet,
    settings: Settings,
    *,
    test: Sheet | None = None,
    applicants: Sheet | None = None,
    economy: Mapping[str, Series] | None = None,
    progress: Progress,
) -> Run:
    """Train on a table that has been read. Nothing is written."""
    # This refuses a misspelt model before any waiting.
    chosen_models(settings)
    progress(f"Auditing {len(sheet):,} rows")
    book = open_book(sheet, settings, test, applicants)
    if not economy:
        return run_book(book, progress)
    require_dated_lives(book)
    run = run_book(book, progress)
    with threadpool_limits(1):
        return replace(run, economy=learn_economy(run.lifetimes, economy))


def run_book(book: Book, progress: Progress) -> Run:
    """Audit the book, fit the models, choose the champion, and score the test rows."""
    settings = book.settings
    served = chosen_models(settings)
    audited = audit(book)
    # The test rows are read before the search, so that a bad --test costs no waiting.
    test_rows = screened_test_rows(book, audited)
    if audited.loans.applicants:
        _require_alike(audited, audited.loans.applicants)

    names = served + _models_to_compare_with(served, audited.loans)
    models = fit_models(audited.loans, settings, names, progress)
    champion_name = choose_champion(models.calibrated, settings)
    lifetimes = _lifetimes(book, audited, models.search, models.calibrated[champion_name])
    contenders = {
        name: contender(entry, settings, lifetimes.life)
        for name, entry in models.calibrated.items()
    }
    champion = contenders[champion_name]
    require_reachable(settings, champion.out_of_fold.tradeoff)

    # Which unseen values must be referred depends on whether the champion follows the directions.
    unseen = tuple(stretches_to_refer(audited.loans, bound=champion.model.bound))
    if unseen:
        audited = replace(audited, segments=audited.segments + unseen)
        test_rows = screened_test_rows(book, audited)

    progress(f"Testing on {len(test_rows.loans):,} rows")
    probabilities = {
        name: entry.model.probability(test_rows.loans.X) for name, entry in contenders.items()
    }
    return Run(
        book=book,
        audit=audited,
        search=models.search,
        fitted=models.fitted,
        contenders=contenders,
        champion=champion_name,
        lifetimes=lifetimes,
        test=test_rows,
        probabilities=probabilities,
    )


def _lifetimes(book: Book, audited: Audit, found: Search, champion: Calibrated) -> Lifetimes:
    if not book.whole_lives:
        return Lifetimes(life=Life(None, book.settings.horizon))
    with threadpool_limits(1):
        scored = scored_lives(book, audited, found.study, champion)
        return learn_lifetimes(scored, book.whole_lives.horizon)


def _models_to_compare_with(served: list[str], loans: Loans) -> list[str]:
    """Name the further models that show what directions cost, and what reject inference changes."""
    names = []
    if any(loans.directions) and _MODELS_THAT_CAN_BE_BOUND.intersection(served):
        names.append(Unbound.name)
    if loans.applicants:
        names.append(Uninferred.name)
        if Boosted.name not in served:
            names.append(Inferred.name)
    return names


def _require_alike(audited: Audit, applicants: Applicants) -> None:
    """Refuse a table of applicants if nearly all of them are unlike the loans."""
    share_referred = applicants.referred.mean()
    if share_referred > _MOST_APPLICANTS_REFERRED:
        screened = Screen(audited.schema, audited.segments).apply(applicants.X)
        causes = screened.main_causes(audited.schema.names)
        raise UnusableData(
            f"{share_referred:.0%} of the applicants are unlike any loan, mostly by {causes}. "
            "Check that both tables use the same units."
        )


def fit_models(
    loans: Loans, settings: Settings, models: Sequence[str], progress: Progress
) -> FittedModels:
    """Search and fit the named models, and calibrate those that are served."""
    # Threads would change the order of sums, and results must not depend on the number of cores.
    with threadpool_limits(1):
        found = search(loans, settings, models, progress)
        fitted = fit_winners(found, models, progress)
        progress("Calibrating")
        served = [name for name in models if RECIPES[name].served]
        entries = {name: calibrated(name, fitted[name], found) for name in served}
    return FittedModels(search=found, fitted=fitted, calibrated=entries)
