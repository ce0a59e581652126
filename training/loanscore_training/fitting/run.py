"""One training run, held in memory: everything that the version and its report are made from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from threadpoolctl import threadpool_limits

from loanscore.arrays import Bools, Floats
from loanscore.errors import UnusableData
from loanscore.strategy.strategy import Strategy
from loanscore.tables.sheet import Sheet
from loanscore.version.assessment import Assessor
from loanscore.version.screen import Screen
from loanscore_training.audit.audit import Audit, audit
from loanscore_training.data.book import Book, open_book
from loanscore_training.data.loans import Applicants, Loans
from loanscore_training.data.stretches import stretches_to_refer
from loanscore_training.fitting.champion import Contender, choose_champion, contender
from loanscore_training.fitting.cutoffs import ScoredLoans, require_reachable
from loanscore_training.fitting.held_out import TestRows, screened_test_rows
from loanscore_training.fitting.search import Progress, Search, chosen_models, fit_winners, search
from loanscore_training.recipes import RECIPES
from loanscore_training.recipes.boosted import Boosted, Inferred, Unbound, Uninferred
from loanscore_training.recipes.recipe import Fitted
from loanscore_training.settings import Settings


@dataclass(frozen=True)
class Run:
    book: Book
    audit: Audit
    search: Search
    fitted: dict[str, Fitted]
    contenders: dict[str, Contender]
    champion: str
    test: TestRows
    probabilities: dict[str, Floats]
    """Each model's, for the test rows."""

    @property
    def strategy(self) -> Strategy:
        return self.contenders[self.champion].strategy

    @cached_property
    def assessor(self) -> Assessor:
        return Assessor(
            self.audit.schema, self.audit.segments, self.contenders[self.champion].model
        )

    @cached_property
    def tested(self) -> ScoredLoans:
        """The test rows under the champion."""
        risk, screened = self.probabilities[self.champion], self.test.screened
        worst, asking = (
            self.assessor.worst(screened, risk),
            self.contenders[self.champion].out_of_fold.arriving,
        )
        return ScoredLoans(self.test.loans, risk, screened.referred, worst, asking)

    @property
    def too_risky(self) -> dict[str, Bools]:
        """The test rows that each model's cutoff would decline."""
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
    progress: Progress,
) -> Run:
    chosen_models(settings)  # A misspelt model is refused before any waiting.
    progress(f"Auditing {len(sheet):,} rows")
    return run_book(open_book(sheet, settings, test, applicants), progress)


def run_book(book: Book, progress: Progress) -> Run:
    models = chosen_models(book.settings)
    audited = audit(book)
    test_rows = screened_test_rows(book, audited)  # Now, so that a bad --test costs no waiting.
    if any(audited.loans.directions) and {"boosted", "blend", "scorecard"}.intersection(models):
        models.append(Unbound.name)
    if audited.loans.applicants:
        _require_alike(audited, audited.loans.applicants)
        models += [Uninferred.name] + [Inferred.name] * (Boosted.name not in models)
    found, fitted, contenders = fit_models(audited.loans, book.settings, models, progress)
    champion = choose_champion(contenders, book.settings)
    require_reachable(book.settings, contenders[champion].out_of_fold.tradeoff)
    unseen = tuple(stretches_to_refer(audited.loans, bound=contenders[champion].model.bound))
    if unseen:
        audited = replace(audited, segments=audited.segments + unseen)
        test_rows = screened_test_rows(book, audited)
    progress(f"Testing on {len(test_rows.loans):,} rows")
    probabilities = {name: c.model.probability(test_rows.loans.X) for name, c in contenders.items()}
    return Run(book, audited, found, fitted, contenders, champion, test_rows, probabilities)


def _require_alike(audited: Audit, applicants: Applicants) -> None:
    if applicants.referred.mean() > 0.95:
        causes = Screen(audited.schema, audited.segments).apply(applicants.X)
        raise UnusableData(
            f"{applicants.referred.mean():.0%} of the applicants are unlike any loan, mostly by "
            f"{causes.main_causes(audited.schema.names)}. Check that both tables use the same "
            "units."
        )


def fit_models(
    loans: Loans, settings: Settings, models: Sequence[str], progress: Progress
) -> tuple[Search, dict[str, Fitted], dict[str, Contender]]:
    # Threads would change the order of sums, and results must not depend on the number of cores.
    with threadpool_limits(1):
        found = search(loans, settings, models, progress)
        fitted = fit_winners(found, models, progress)
        progress("Calibrating")
        return (
            found,
            fitted,
            {name: contender(name, fitted[name], found) for name in models if RECIPES[name].served},
        )
