"""Find columns and rows that give the outcome away, by evidence alone. See docs/audit.md."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.stats import rankdata

from loanscore.arrays import Array, Bools, Floats
from loanscore.schema.fields import CategoryField, Field
from loanscore_training.audit.probe import Probe, alone
from loanscore_training.audit.slices import PURITY, Slice, certain_flag, telling_slice

TOO_GOOD = 0.92
"""From this AUC a leak is suspected: in one column, or in a model that collapses without one."""
_PICKED_OUT = 0.97
_MOST_PEELED = 12


class LeakHunt:
    """Takes leaks out of play one kind after another, since each kind hides the next."""

    def __init__(
        self, fields: Sequence[Field], X: Floats, y: Array, groups: Array, *, keep: Collection[str]
    ) -> None:
        self._fields = {field.name: field for field in fields}
        self._X, self._y, self._groups, self._keep = X, y, groups, keep
        self.leaks: dict[str, str] = {}
        self._followed: dict[str, str] = {}
        """For a column that is a leak only for following another, that other."""
        self.batches: list[Slice] = []
        self.rows: Bools = np.ones(len(y), dtype=bool)
        self.auc = 0.5
        """What the probe reaches on all that is left."""

    def run(self, known: dict[str, str]) -> None:
        """`known` are leaks found by other means, whose derivatives must go too."""
        self.leaks.update(known)
        self._find_decisive()
        while self._find_batch():
            pass
        for name in self._left():
            if found := self._slice(name):
                self.leaks[name] = found.evidence
            elif why := certain_flag(self._fields[name], self._values(name), self._y[self.rows]):
                self.leaks[name] = why
        self._find_derived()
        while self._peel():
            self._find_derived()
        kept = set(self._keep)
        for name, leak in self._followed.items():  # A leak comes before those that follow it.
            if leak in kept:
                kept.add(name)
                del self.leaks[name]

    @property
    def _allowance(self) -> float:
        """Among very few defaults, an honest input can look this much better than it is."""
        return 0.03 if self._y[self.rows].sum() < 30 else 0.0

    def _left(self) -> list[str]:
        return [name for name in self._fields if name not in self.leaks]

    def _values(self, name: str) -> Floats:
        return self._X[:, list(self._fields).index(name)][self.rows]

    def _slice(self, name: str) -> Slice | None:
        return telling_slice(self._fields[name], self._values(name), self._y[self.rows])

    def _alone(self, name: str) -> float:
        return alone(self._fields[name], self._values(name), self._y[self.rows])

    def _probe(self, rows: Bools, y: Array) -> Probe:
        return Probe(list(self._fields.values()), self._X[rows], y, self._groups[rows])

    def _find_decisive(self) -> None:
        """Columns that tell the outcome of nearly every loan."""
        for name in self._left():
            found = self._slice(name)
            if found and found.share >= 0.8:
                self.leaks[name] = found.evidence
            elif (power := self._alone(name)) >= TOO_GOOD + self._allowance:
                self.leaks[name] = (
                    f"Alone it tells defaults from good loans with an AUC of {power:.3f}."
                )

    def _find_batch(self) -> bool:
        """Drop one batch of defaults that withholding its column would not hide."""
        slices = [found for name in self._left() if (found := self._slice(name)) and found.label]
        for found in sorted(slices, key=lambda part: (-part.defaults, part.segment.gap)):
            name = found.segment.column
            inside = found.segment.holds(self._values(name))
            others = [
                other
                for other in self._left()
                if other != name
                and len(np.unique(self._values(other)[~inside])) > 1
                and self._likeness(name, other, ~inside) < 0.9
            ]
            defaults = self._y[self.rows] == 1
            if (defaults & ~inside).sum() < 15:
                continue
            probe = self._probe(self.rows & (self._y == 1), inside[defaults].astype(int))
            if probe.read(others).auc >= _PICKED_OUT:
                if name in self._keep:
                    return False
                self.batches.append(found)
                self.rows[np.flatnonzero(self.rows)[inside]] = False
                return True
        return False

    def _likeness(self, first: str, second: str, rows: Bools | slice = slice(None)) -> float:
        """The size of the rank correlation where both are filled in."""
        pair = np.column_stack([self._values(first)[rows], self._values(second)[rows]])
        pair = pair[~np.isnan(pair).any(axis=1)][:5000]
        if len(pair) < 20 or not np.ptp(pair, axis=0).all():
            return 0.0
        return abs(float(np.corrcoef(rankdata(pair, axis=0).T)[0, 1]))

    def _find_derived(self) -> None:
        """Columns that follow a leak's values, or are filled in only together with it."""
        y = self._y[self.rows]
        power = {name: self._alone(name) - 0.5 for name in self._fields} if self.leaks else {}
        for leak in list(self.leaks):
            gaps = np.isnan(self._values(leak))
            sides = (y[gaps], y[~gaps])
            gaps_tell = min(map(len, sides)) >= 5 and max(side.mean() for side in sides) >= PURITY
            for name in self._left():
                # A leak's own sources, such as the amount lent, predict far less, and so stay.
                rival = power[name] >= max(0.75 * power[leak], 0.05)
                ordered = not isinstance(self._fields[name], CategoryField)
                if gaps_tell and (np.isnan(self._values(name)) == gaps).all():
                    self.leaks[name] = f"It is empty in exactly the rows where {leak} is."
                elif rival and ordered and (likeness := self._likeness(name, leak)) >= 0.95:
                    self.leaks[name] = (
                        f"It follows {leak}, at a rank correlation of {likeness:.2f}."
                    )
                if name in self.leaks:
                    self._followed[name] = leak

    def _peel(self) -> bool:
        """Withhold the probe's favourite column again and again, and look for a cliff."""
        probe, left = self._probe(self.rows, self._y[self.rows]), self._left()
        # Once one leak has been found, a lower AUC is enough to look for another.
        high = (0.85 if self.leaks else TOO_GOOD) + self._allowance
        trail = [probe.read(left)]
        self.auc = trail[0].auc
        while trail[-1].auc >= high and len(trail) <= _MOST_PEELED:
            left.remove(trail[-1].top)
            trail.append(probe.read(left))
            if _cliff(trail[-2].auc, trail[-1].auc, suspicious=bool(self.leaks)):
                break
        else:
            return False
        # A removed column is a leak only if putting it back restores half of the lost AUC.
        floor, peak = trail[-1].auc, trail[-2].auc
        for name in [reading.top for reading in trail[:-1]]:
            power = peak if name == trail[-2].top else probe.read([*left, name]).auc
            if power - floor >= (peak - floor) / 2:
                self.leaks[name] = (
                    f"It lifts a quick model's AUC from {floor:.3f} to {power:.3f}, which no "
                    "input known at application does."
                )
        return True


def _cliff(before: float, after: float, *, suspicious: bool) -> bool:
    """Whether one column's removal multiplies the share of wrongly ranked pairs."""
    growth = (1 - after) / max(1 - before, 1e-4)
    if before >= 0.99:
        return growth >= 4 and before - after >= 0.02
    return growth >= (2 if suspicious else 3) and before - after >= 0.1
