"""Find the inputs that all but determine a protected column. No name is looked at.

An input's rows are cut into cells: its gaps, its common values, and narrow bands of the rest. Each
row's group is then guessed from the other rows of its cell.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore.words.phrases import Phrases, spoken
from loanscore.words.vocabulary import Vocabulary
from loanscore_training.audit.ages import ages_in_years
from loanscore_training.audit.groups import EMPTY, members
from loanscore_training.data.recognition import Recognised

_FEWEST_ON_A_SIDE = 20
_MOST_ERRORS_LEFT = 0.15
"""An input gives groups away if it leaves this share of the errors that a blind guess makes."""
_EVEN_SPLIT = 0.25
_MOST_ERRORS_AT_AN_END = 0.05
"""That share, where a split of ages leaves less than _EVEN_SPLIT of the rows on one side."""

# It also does if some of its values are found only on one side, and most of that side has them.
_LEAST_FOUND = 0.7
_LEAST_RIGHT = 0.98
_MOST_OF_THE_OTHER_SIDE = 0.02
_LEAST_OTHER_SIDE = 0.15

_NO_GROUP = Phrases(
    "joint, unknown, not available, not applicable, not provided, not given, not stated, "
    "not disclosed, undisclosed, prefer not, declined, refused"
)
"""These answers say how an application was made, and put nobody in a group."""
_MOST_COMBINED_GROUPS = 7
_MOST_BANDS = 64
_ROWS_TO_A_BAND = 15
_COMMON_VALUE = 0.02

_FEW_VALUES = 12
_MOST_ROWS = 0.8
"""A column is fine-grained, as a postcode is, unless its few commonest values fill these rows."""
_FEWEST_WITH_A_VALUE = 5
_LEAST_ROWS_GUESSED = 0.5


@dataclass(frozen=True, kw_only=True)
class _Groups:
    """A protected column that sorts people into a few groups."""

    name: str
    labels: list[str]
    """The commonest group comes first."""
    group_of_row: Array
    """Each row's place among the labels, or -1 if its group is not known."""
    are_ages: bool

    def why_given_away(self, field: Field, values: Floats) -> str | None:
        is_known = self.group_of_row >= 0
        cells = _cells(field, values[is_known])
        shape = (cells.max() + 1, len(self.labels))
        places = np.ravel_multi_index((cells, self.group_of_row[is_known]), shape)
        counts = np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)

        sides = self._sides
        inside = counts @ sides.T
        outside = counts.sum(axis=1, keepdims=True) - inside
        on_the_side = inside.sum(axis=0)
        others = outside.sum(axis=0)
        # A row has no vote of its own, or a cell of one row would always be right.
        found = (inside * (inside - 1 > outside)).sum(axis=0)
        mistaken = (outside * (inside > outside - 1)).sum(axis=0)

        blind_errors = np.minimum(on_the_side, others)
        errors = on_the_side - found + mistaken
        is_given_away = errors <= _MOST_ERRORS_LEFT * blind_errors
        if self.are_ages:
            # Nobody young has a long history, so many an honest input nearly tells the youngest.
            is_even = blind_errors >= _EVEN_SPLIT * (on_the_side + others)
            is_given_away &= is_even | (errors <= _MOST_ERRORS_AT_AN_END * blind_errors)
        else:
            is_given_away |= (
                (found >= _LEAST_FOUND * on_the_side)
                & (found >= _LEAST_RIGHT * (found + mistaken))
                & (mistaken <= _MOST_OF_THE_OTHER_SIDE * others)
                & (others >= _LEAST_OTHER_SIDE * (on_the_side + others))
            )
        is_given_away &= blind_errors >= _FEWEST_ON_A_SIDE
        if not is_given_away.any():
            return None

        candidates = np.flatnonzero(is_given_away)
        best = candidates[(errors[candidates] / blind_errors[candidates]).argmin()]
        labels = " or ".join(repr(self.labels[at]) for at in np.flatnonzero(sides[best]))
        return (
            f"It gives away {self.name}, which is protected. Alone it picks out "
            f"{found[best]:,.0f} of {on_the_side[best]:,.0f} borrowers for whom that is {labels}, "
            f"and {mistaken[best]:,.0f} of the {others[best]:,.0f} others."
        )

    @cached_property
    def _sides(self) -> Bools:
        """Each group, and each set of the commonest, in the shape (sides, groups).

        Sets are tried since an input may be alike for several, as for the married and cohabiting.
        """
        places = np.arange(len(self.labels))
        sides = [places == place for place in places]
        commonest = places[:_MOST_COMBINED_GROUPS].tolist()
        for size in range(2, min(len(commonest) + 1, len(places))):
            sides += [np.isin(places, chosen) for chosen in combinations(commonest, size)]
        return np.array(sides)


@dataclass(frozen=True, kw_only=True)
class _FineGrained:
    """A protected column such as a postcode, which is protected for being so exact.

    A state tells which postcodes are possible, and is no postcode for that. So an input must give
    away the very value.
    """

    name: str
    values: Floats

    def why_given_away(self, field: Field, values: Floats) -> str | None:
        is_filled = ~np.isnan(values) & ~np.isnan(self.values)
        _, cells, rows = np.unique(values[is_filled], return_inverse=True, return_counts=True)
        is_shared = rows[cells] >= _FEWEST_WITH_A_VALUE
        guessed = int(is_shared.sum())
        if guessed < max(_LEAST_ROWS_GUESSED * len(values), _FEWEST_ON_A_SIDE):
            return None

        levels, truths = np.unique(self.values[is_filled][is_shared], return_inverse=True)
        pairs, counts = np.unique(cells[is_shared] * len(levels) + truths, return_counts=True)
        most_in_cell = np.zeros(len(rows), dtype=int)
        np.maximum.at(most_in_cell, pairs // len(levels), counts)
        right = int(most_in_cell.sum())
        blind_errors = guessed - np.bincount(truths).max()
        if guessed - right >= _MOST_ERRORS_LEFT * blind_errors:
            return None
        return (
            f"It gives away {self.name}, which is protected. Alone it tells the very value for "
            f"{right:,} of {guessed:,} borrowers."
        )


Protected = _Groups | _FineGrained


def as_protected(column: Recognised, vocabulary: Vocabulary) -> Protected | None:
    """A protected column, ready to be compared with inputs, or None if it tells nobody apart."""
    name = column.field.name
    are_ages = ages_in_years(column, vocabulary) is not None
    is_a_place = vocabulary.names(vocabulary.attributes["place"], name)
    if not are_ages and (is_a_place or _is_fine_grained(column.values)):
        return _FineGrained(name=name, values=column.values)
    if np.isnan(column.values).all():
        return None

    groups = {
        label: rows
        for label, rows in members(column, None, vocabulary).items()
        if rows.any() and not _NO_GROUP.within(spoken(label))
    }
    # A gap is a group only where it is the other answer, as it is beside "yes".
    if len(groups) > 2:
        groups.pop(EMPTY, None)
    if len(groups) < 2:
        return None

    labels = sorted(groups, key=lambda label: -groups[label].sum())
    group_of_row = np.full(len(column.values), -1)
    for place, label in enumerate(labels):
        group_of_row[groups[label]] = place
    return _Groups(name=name, labels=labels, group_of_row=group_of_row, are_ages=are_ages)


def _is_fine_grained(values: Floats) -> bool:
    _, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return bool(np.sort(counts)[-_FEW_VALUES:].sum() < _MOST_ROWS * counts.sum())


def _cells(field: Field, values: Floats) -> Array:
    """Each row's cell, counted from 0."""
    levels, level_of_row, counts = np.unique(values, return_inverse=True, return_counts=True)
    if isinstance(field, CategoryField) or len(levels) <= _FEW_VALUES:
        return level_of_row

    stands_alone = (counts >= _COMMON_VALUE * len(values)) | np.isnan(levels)
    banded_counts = np.where(stands_alone, 0, counts)
    rows_to_a_band = max(banded_counts.sum() // _MOST_BANDS, _ROWS_TO_A_BAND)
    bands = (banded_counts.cumsum() - banded_counts) // rows_to_a_band
    cell_of_level = np.where(stands_alone, bands.max() + stands_alone.cumsum(), bands)
    return np.asarray(cell_of_level[level_of_row])
