"""Stop at a column that seems to say how many loans each row stands for, but was not named so."""

import numpy as np

from loanscore.arrays import Array
from loanscore.errors import UnusableData
from loanscore.messages import Message, Option
from loanscore.tables.sheet import Sheet
from loanscore_training.data.grouping import count_column
from loanscore_training.data.recognition import Recognised
from loanscore_training.settings import Settings

_MOST_WEIGHTS = 8
"""A sample has no more strata than this."""


def require_no_weight(
    columns: dict[str, Recognised], y: Array, settings: Settings, otherwise: Option | None = None
) -> None:
    """Refuse a sample's weight. Withheld as a leak, it would leave every probability far too high.

    `otherwise` is the option to give if the column is no weight.
    """
    if settings.weight or settings.base_rate:
        return
    for name in _unexplained_numbers(columns, settings):
        values = columns[name].values
        if not (values > 0).all():
            continue
        levels, level_of_row = np.unique(values, return_inverse=True)
        loans = np.bincount(level_of_row)
        defaults = np.bincount(level_of_row, y)
        has_one_outcome = (defaults == 0) | (defaults == loans)
        if 1 < len(levels) <= _MOST_WEIGHTS and has_one_outcome.all():
            remedy = otherwise or Message(Option("exclude"), f" {name}")
            raise UnusableData(
                f"{name} has {len(levels)} positive values, and each is only on defaults or only "
                "on good loans, as a sample's weights are. If it says how many loans each row "
                f"stands for, add ",
                Option("weight"),
                f" {name}. If not, add ",
                remedy,
                ".",
            )


def require_no_count(
    sheet: Sheet,
    columns: dict[str, Recognised],
    settings: Settings,
    otherwise: Option | None = None,
) -> None:
    """Refuse a grouped table. A thousand good loans in it would weigh as much as one default.

    `otherwise` is the option to give if the column is no count.
    """
    if settings.weight:
        return
    name = count_column(sheet, settings.target, _unexplained_numbers(columns, settings))
    if name:
        remedy = otherwise or Message(Option("keep"), f" {name}")
        raise UnusableData(
            f"{sheet.source} seems to have one row for each group of like loans: many rows differ "
            f"only in {settings.target} and {name}. If {name} says how many loans each row stands "
            f"for, add ",
            Option("weight"),
            f" {name}. If not, add ",
            remedy,
            ".",
        )


def _unexplained_numbers(columns: dict[str, Recognised], settings: Settings) -> list[str]:
    """The columns of numbers of which the lender has not said what they are for."""
    explained = (settings.months, settings.benchmark, *settings.exclude, *settings.keep)
    return [
        name
        for name, column in columns.items()
        if column.field.kind == "number" and name not in explained
    ]
