"""Cut a data frame into parts that the service will take, and join the parts' answers."""

from __future__ import annotations

import json
import math
from itertools import pairwise
from typing import TYPE_CHECKING

from loanscore.client.bodies import holds_lists, is_a_list
from loanscore.client.replies import Scores

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 50_000
_MOST_ROWS_WITH_REASONS = 1000
_MOST_CELLS = 2_000_000
_MOST_RECORDS = 200_000
_JSON_COLUMNS = ("assumes", "rules", "undecided", "offer", "held", "warnings", "reasons")
"""A table of answers holds these lists and objects as JSON text."""


def parts(frame: pd.DataFrame, *, with_reasons: bool) -> list[range]:
    """Give the rows of each part. Even an empty frame has one part.

    The parts are of even sizes, so that none is too short to show how its values are written.
    """
    most_rows = _MOST_ROWS_WITH_REASONS if with_reasons else _MOST_ROWS
    shares_of_limits = (
        len(frame) / most_rows,
        frame.size / _MOST_CELLS,
        _record_count(frame) / _MOST_RECORDS,
    )
    part_count = max(min(math.ceil(max(shares_of_limits)), len(frame)), 1)
    bounds = [len(frame) * part // part_count for part in range(part_count + 1)]
    return [range(start, end) for start, end in pairwise(bounds)]


def _record_count(frame: pd.DataFrame) -> int:
    columns = [values for _, values in frame.items() if holds_lists(values)]
    return sum(len(cell) for values in columns for cell in values if is_a_list(cell))


def joined(replies: list[Scores], index: pd.Index) -> pd.DataFrame:
    import pandas as pd

    answers = pd.concat([reply.table for reply in replies]).set_axis(index)
    for name in _JSON_COLUMNS:
        if name in answers:
            answers[name] = answers[name].astype(object).map(json.loads, na_action="ignore")

    # Several parts may warn of one column. The last of those warnings is kept.
    warning_by_column = {}
    for reply in replies:
        for warning in reply.warnings:
            warning_by_column[warning["column"]] = warning
    answers.attrs["warnings"] = list(warning_by_column.values())
    return answers
