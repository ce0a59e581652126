"""Shapes of values that rule out what a column's name or description suggests."""

import numpy as np

from loanscore.arrays import Floats
from loanscore.schema.fields import CategoryField
from loanscore.words.phrases import Phrases, spoken
from loanscore_training.data.recognition import Recognised

_YES_OR_NO = Phrases(
    "0, 1, y, n, yes, no, t, f, true, false, s, si, sim, nao, oui, non, j, ja, nein, nee, nej, "
    "tak, nie, evet, hayir, ya, tidak, co, khong, ndiyo, hapana, да, нет, так, ні, 是, 否, はい, "
    "いいえ, 예, 아니오, ใช่, ไม่ใช่, हाँ, नहीं, نعم, لا, بله, خیر, same, different, match, no match, "
    "mismatch, unknown, u"
)
_LARGEST_USUAL_COUNT = 2


def is_a_flag(column: Recognised) -> bool:
    """Whether a column says only yes or no."""
    if isinstance(column.field, CategoryField):
        return all(_YES_OR_NO.equal(spoken(label)) for label in column.field.categories)
    return bool(np.isin(_present(column), (0, 1)).all())


def is_a_small_count(column: Recognised) -> bool:
    """Whether a column counts something that most people have seldom or never."""
    present = _present(column)
    if isinstance(column.field, CategoryField) or not len(present) or (present % 1).any():
        return False
    return bool(present.min() == 0 and np.quantile(present, 0.75) <= _LARGEST_USUAL_COUNT)


def _present(column: Recognised) -> Floats:
    return np.asarray(column.values[~np.isnan(column.values)])
