"""Find columns and rows that give the outcome away, by evidence alone.

docs/reference/audit.md gives the rules.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore_training.audit.peeling import peel
from loanscore_training.audit.probe import CHANCE, Probe, alone
from loanscore_training.audit.slices import PURITY, Batch, Slice, telling_slice
from loanscore_training.audit.surprises import Surprises

_TOO_GOOD = 0.92
"""From this AUC a leak is suspected: in one column, or in a model that collapses without one."""
_TOO_GOOD_BESIDE_A_LEAK = 0.85
"""Once one leak has been found, this AUC is enough to look for another."""
_FEW_DEFAULTS = 30
_ALLOWANCE = 0.03
"""Among few defaults, an honest input's AUC can look this much better than it is."""
_DECISIVE_SHARE = 0.8
"""A slice that holds this share of all defaults makes its column a leak at once."""

_PICKED_OUT = 0.97
"""Other columns give a batch away if they tell it from the other defaults with this AUC."""
_FEWEST_DEFAULTS_OUTSIDE = 15
_ANOTHER_FORM = 0.9
"""From this rank correlation, a column is only another form of the one that marks a batch."""

_FOLLOWS = 0.95
"""From this rank correlation, a column follows a leak."""
_RIVAL_SHARE = 0.75
_LEAST_RIVAL_POWER = 0.05
"""A follower's AUC is over chance by that share of what the leak's is, and by at least this."""
_FEWEST_TELLING_GAPS = 5
_FEWEST_CORRELATED_ROWS = 20
_MOST_CORRELATED_ROWS = 5000


@dataclass(frozen=True, kw_only=True)
class Leaks:
    columns: dict[str, str]
    """The leaking columns, each with the evidence against it."""
    batches: list[Batch]
    """The kinds of loan that give their outcome away, whichever column is withheld."""
    is_kept: Bools
    """Whether each row lies outside all of the batches."""
    quick_auc: float
    """What a quick model reaches on all that is left."""


def find_leaks(
    fields: Sequence[Field],
    X: Floats,
    *,
    y: Array,
    groups: Array,
    known: Mapping[str, str],
    keep: Collection[str],
) -> Leaks:
    """`known` are leaks that were found by other means. Columns that follow them must go too."""
    return _Hunt(fields, X, y=y, groups=groups, known=known, keep=keep).run()


def too_good(y: Array, *, beside_a_leak: bool) -> float:
    """The AUC from which a leak is suspected."""
    auc = _TOO_GOOD_BESIDE_A_LEAK if beside_a_leak else _TOO_GOOD
    return auc + _ALLOWANCE if y.sum() < _FEW_DEFAULTS else auc


class _Hunt:
    """Takes leaks out of play one kind after another, since each kind hides the next."""

    def __init__(
        self,
        fields: Sequence[Field],
        X: Floats,
        *,
        y: Array,
        groups: Array,
        known: Mapping[str, str],
        keep: Collection[str],
    ) -> None:
        self._fields = {field.name: field for field in fields}
        self._columns = dict(zip(self._fields, X.T, strict=True))
        self._X = X
        self._every_y = y
        self._groups = groups
        self._keep = keep

        self._leaks = dict(known)
        self._followed: dict[str, str] = {}
        """For a column that is a leak only because it follows another, the name of that other."""
        self._batches: list[Batch] = []
        self._is_kept = np.ones(len(y), dtype=bool)

    def run(self) -> Leaks:
        self._withhold_decisive()
        while batch := self._next_batch():
            evidence = f"{batch.evidence} Other columns pick them out too."
            self._batches.append(Batch(segment=batch.segment, rows=batch.rows, evidence=evidence))
            self._is_kept &= ~batch.segment.holds(self._columns[batch.segment.column])
        self._withhold_slices()

        while True:
            # A leak that is still in play can make another's slice look no surprise.
            self._withhold_surprises()
            self._withhold_followers()
            peeled = peel(
                self._probe(self._is_kept, self._y),
                self._names_left(),
                while_over=too_good(self._y, beside_a_leak=bool(self._leaks)),
                beside_a_leak=bool(self._leaks),
            )
            if not peeled.leaks:
                break
            self._leaks |= peeled.leaks

        self._restore_followers_of_the_kept()
        return Leaks(
            columns=self._leaks,
            batches=self._batches,
            is_kept=self._is_kept,
            quick_auc=peeled.first_auc,
        )

    def _withhold_decisive(self) -> None:
        """Withhold the columns that tell the outcome of nearly every loan."""
        for name in self._names_left():
            found = self._slice(name)
            if found and found.share >= _DECISIVE_SHARE:
                self._leaks[name] = found.evidence
                continue
            power = self._auc_alone(name)
            if power >= too_good(self._y, beside_a_leak=False):
                self._leaks[name] = (
                    f"Alone it tells defaults from good loans with an AUC of {power:.3f}."
                )

    def _next_batch(self) -> Slice | None:
        """The largest batch of defaults that withholding its column would not hide."""
        slices = [self._slice(name) for name in self._names_left()]
        candidates = [found for found in slices if found and found.may_mark_a_batch]
        # Of two that are as large, a value comes before a gap.
        candidates.sort(key=lambda found: (-found.alike, found.segment.gap))
        for found in candidates:
            if self._others_pick_out(found):
                return None if found.segment.column in self._keep else found
        return None

    def _others_pick_out(self, found: Slice) -> bool:
        """Whether the other columns tell a slice's defaults from the other defaults."""
        name = found.segment.column
        is_inside = found.segment.holds(self._values(name))
        is_default = self._y == 1
        if (is_default & ~is_inside).sum() < _FEWEST_DEFAULTS_OUTSIDE:
            return False

        outside = self._values(name)[~is_inside]
        others = []
        for other in self._names_left():
            values = self._values(other)[~is_inside]
            if other == name or len(np.unique(values)) < 2:
                continue
            if _rank_correlation(outside, values) < _ANOTHER_FORM:
                others.append(other)

        kept_defaults = self._is_kept & (self._every_y == 1)
        probe = self._probe(kept_defaults, is_inside[is_default].astype(int))
        return probe.read(others).auc >= _PICKED_OUT

    def _withhold_slices(self) -> None:
        for name in self._names_left():
            if found := self._slice(name):
                self._leaks[name] = found.evidence

    def _withhold_surprises(self) -> None:
        names = self._names_left()
        surprises = Surprises(
            [self._fields[name] for name in names],
            [self._values(name) for name in names],
            y=self._y,
            groups=self._groups[self._is_kept],
        )
        for name in names:
            if spoiling := surprises.in_column(name, spoiling=True):
                self._leaks[name] = spoiling[0].evidence

    def _withhold_followers(self) -> None:
        """Withhold the columns that follow a leak's values, or are filled in only with it."""
        if not self._leaks:
            return
        power = {name: self._auc_alone(name) - CHANCE for name in self._fields}
        for leak in list(self._leaks):
            gaps = np.isnan(self._values(leak))
            gaps_tell = _gaps_tell_the_outcome(gaps, self._y)
            # A leak's own sources, such as the amount lent, predict far less, and so stay.
            least_power = max(_RIVAL_SHARE * power[leak], _LEAST_RIVAL_POWER)
            for name in self._names_left():
                why = None
                if gaps_tell and (np.isnan(self._values(name)) == gaps).all():
                    why = f"It is empty in exactly the rows where {leak} is."
                elif power[name] >= least_power:
                    why = self._why_it_follows(name, leak)
                if why:
                    self._leaks[name] = why
                    self._followed[name] = leak

    def _why_it_follows(self, name: str, leak: str) -> str | None:
        if isinstance(self._fields[name], CategoryField):
            return None
        correlation = _rank_correlation(self._values(name), self._values(leak))
        if correlation >= _FOLLOWS:
            return f"It follows {leak}, at a rank correlation of {correlation:.2f}."
        return None

    def _restore_followers_of_the_kept(self) -> None:
        kept = set(self._keep)
        # A leak comes before those that follow it, so one pass restores a whole chain.
        for name, leak in self._followed.items():
            if leak in kept:
                kept.add(name)
                del self._leaks[name]

    @property
    def _y(self) -> Array:
        """The outcomes of the rows that are still in play."""
        return np.asarray(self._every_y[self._is_kept])

    def _values(self, name: str) -> Floats:
        """A column's values in the rows that are still in play."""
        return np.asarray(self._columns[name][self._is_kept])

    def _names_left(self) -> list[str]:
        return [name for name in self._fields if name not in self._leaks]

    def _slice(self, name: str) -> Slice | None:
        return telling_slice(self._fields[name], self._values(name), self._y)

    def _auc_alone(self, name: str) -> float:
        return alone(self._fields[name], self._values(name), self._y)

    def _probe(self, rows: Bools, y: Array) -> Probe:
        return Probe(list(self._fields.values()), self._X[rows], y, self._groups[rows])


def _rank_correlation(first: Floats, second: Floats) -> float:
    """The size of the rank correlation where both are filled in, or 0 if it cannot be told."""
    pair = np.column_stack([first, second])
    pair = pair[~np.isnan(pair).any(axis=1)][:_MOST_CORRELATED_ROWS]
    if len(pair) < _FEWEST_CORRELATED_ROWS or not np.ptp(pair, axis=0).all():
        return 0.0
    ranks = rankdata(pair, axis=0)
    return abs(float(np.corrcoef(ranks.T)[0, 1]))


def _gaps_tell_the_outcome(gaps: Bools, y: Array) -> bool:
    """Whether the rows with a gap, or those without, are nearly all defaults."""
    if min(gaps.sum(), (~gaps).sum()) < _FEWEST_TELLING_GAPS:
        return False
    return bool(max(y[gaps].mean(), y[~gaps].mean()) >= PURITY)
