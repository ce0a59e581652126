"""Drop the candidates that give a protected kind of record away by what it displaces.

No candidate names a pension. But those who draw one have no salary, so the share of their records
that are salaries would say the same.
"""

from collections.abc import Mapping

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.statistics import auc
from loanscore_training.audit.derived.evaluating import Evaluator
from loanscore_training.audit.derived.list_fields import ExaminedList
from loanscore_training.audit.derived.measures import can_be_written, written_name, written_text
from loanscore_training.audit.derived.sample import ListSample
from loanscore_training.audit.derived.searching import Candidates

_FEWEST_LOANS = 20
_GIVES_AWAY = 0.7


def without_complements(
    candidates: Candidates,
    lists: Mapping[str, ExaminedList],
    sample: ListSample,
    evaluator: Evaluator,
) -> Candidates:
    is_kept = np.ones(len(candidates.every), np.bool_)
    for list_name, examined in lists.items():
        kinds = [(own, label) for own, label in examined.protected_kinds if can_be_written(label)]
        formulas = {
            f"(kind {at})": f"any(r.{written_name(field)} == {written_text(label)} "
            f"for r in {written_name(list_name)})"
            for at, (field, label) in enumerate(kinds)
        }
        has_each_kind = evaluator.values(formulas, sample.sheet).T == 1
        for (field, _), has_it in zip(kinds, has_each_kind, strict=True):
            if min(has_it.sum(), (~has_it).sum()) < _FEWEST_LOANS:
                continue
            for at, candidate in enumerate(candidates.every):
                if is_kept[at] and candidate.list_name == list_name and field in candidate.fields:
                    values = candidates.values[:, at].astype(np.float64)
                    is_kept[at] = not _marks_by_less(values, has_it, is_an_age=candidate.is_an_age)
    return candidates.where(is_kept.tolist())


def _marks_by_less(values: Floats, has_it: Array, *, is_an_age: bool) -> bool:
    """Whether those who have the protected kind stand out by having less of another.

    More of every kind only shows a busier account. A gap says that there is none of it.
    """
    how_much = np.abs(values)
    if is_an_age:
        # The longer ago the latest record of a kind was, the less there is of that kind.
        how_much = 1 / (1 + how_much)
    return auc(has_it.astype(np.int64), -np.nan_to_num(how_much)).value >= _GIVES_AWAY
