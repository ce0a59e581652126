"""One training run, held in memory: everything that the version and its report are made from."""

from collections.abc import Sequence
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from loanscore.arrays import Array, Floats
from loanscore.errors import InvalidSetting
from loanscore.schema.fields import CategoryField, NumberField
from loanscore.tables.sheet import Sheet
from loanscore_training.audit.audit import Audit, audit
from loanscore_training.data.book import Book, open_book
from loanscore_training.evaluation.figures import TestRows, screened_test_rows
from loanscore_training.fitting.champion import Contender, choose_champion, contender
from loanscore_training.fitting.cutoffs import earnings, require_reachable
from loanscore_training.fitting.search import Progress, Search, chosen_models, fit_winners, search
from loanscore_training.recipes.recipe import Fitted, Rows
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


def run_training(
    sheet: Sheet, settings: Settings, *, test: Sheet | None = None, progress: Progress
) -> Run:
    chosen_models(settings)  # A misspelt model is refused before any waiting.
    progress(f"Auditing {sheet.rows:,} rows")
    return run_book(open_book(sheet, settings, test), progress)


def run_book(book: Book, progress: Progress) -> Run:
    models = chosen_models(book.settings)
    audited = audit(book)
    test_rows = screened_test_rows(book, audited)  # Now, so that a bad --test costs no waiting.
    rows, earned = training_rows(book, audited), _earnings(book, audited)
    found, fitted, contenders = fit_models(
        rows, book.groups[audited.rows], models, earned, progress
    )
    champion = choose_champion(contenders, book.settings)
    require_reachable(book.settings, contenders[champion].tradeoff)
    progress(f"Testing on {len(test_rows.y):,} rows")
    probabilities = {name: c.model.probability(test_rows.X) for name, c in contenders.items()}
    return Run(book, audited, found, fitted, contenders, champion, test_rows, probabilities)


def fit_models(
    rows: Rows, groups: Array, models: Sequence[str], earned: Floats | None, progress: Progress
) -> tuple[Search, dict[str, Fitted], dict[str, Contender]]:
    # A threaded sum adds in another order, and the result must not depend on the cores.
    with threadpool_limits(1):
        found = search(rows, groups, models, progress)
        fitted = fit_winners(found, models, progress)
        progress("Calibrating")
        return (
            found,
            fitted,
            {name: contender(name, fitted[name], found, earned) for name in models},
        )


def training_rows(book: Book, audited: Audit) -> Rows:
    for field in audited.schema.fields:
        if isinstance(field, CategoryField) and field.name in book.settings.directions:
            raise InvalidSetting(f"directions: {field.name} holds categories, which have no order.")
    return Rows(audited.schema, book.settings, audited.X, book.y[audited.rows])


def _earnings(book: Book, audited: Audit) -> Floats | None:
    if not (business := book.settings.business):
        return None
    amount = book.columns[business.amount]
    if not isinstance(amount.field, NumberField) or not (amount.values > 0).any():
        raise InvalidSetting(f"business.amount: {business.amount} does not hold sums of money.")
    return earnings(book.y[audited.rows], amount.values[audited.rows], business)
