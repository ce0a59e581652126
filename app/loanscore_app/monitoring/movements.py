"""What it is about a drifting input or score that has moved, and how far, in its own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.statistics import psi, psi_limit
from loanscore.version.profiles import codes_of, itemised_values
from loanscore.version.yardstick import Yardstick
from loanscore_app.log.tallies import Counted
from loanscore_app.monitoring.bin_labels import categories_in, input_labels, score_labels

_MOST = 0.75
"""One thing stands for a whole change if it makes up this much of it."""
_STUCK = 0.9
"""The share of the rows in one bin at which an input has stuck."""
_CHANCE = 0.001
"""A change of shape is described only if chance would make it less often than this."""
_IN_TRAINING = "in training"


@dataclass(frozen=True, kw_only=True)
class Movement:
    measure: str
    before: float
    now: float
    unit: str = "%"
    """It follows the figure. Under "%", `before` and `now` are shares."""
    source: str = _IN_TRAINING
    """The rows that `before` is of."""
    aside: str = ""
    """A second fact, as a clause."""

    @property
    def change(self) -> float:
        return self.now - self.before

    @property
    def visible(self) -> bool:
        """Whether the two figures differ as they are printed."""
        return self.printed(self.before) != self.printed(self.now)

    def printed(self, value: float) -> str:
        if self.unit == "%":
            return f"{value:.0%}" if abs(self.change) >= 0.01 else f"{value:.1%}"
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    def in_words(self) -> str:
        before, now = self.printed(self.before), self.printed(self.now)
        unit = "" if self.unit == "%" else self.unit
        if not self.visible:
            return f"{self.measure} is {now}{unit}, as {self.source}"
        way = "risen" if self.change > 0 else "fallen"
        words = f"{self.measure} has {way} from {before} {self.source} to {now}{unit}"
        return f"{words}, and {self.aside}" if self.aside else words


@dataclass(frozen=True)
class _Histograms:
    """The counts by bin that were expected, and those that were seen. Gaps are in the last bin."""

    expected: Array
    seen: Array

    @property
    def changes(self) -> Floats:
        """How much of all the rows each bin has gained."""
        return np.asarray(self.seen / self.seen.sum() - self.expected / self.expected.sum())

    @property
    def moved(self) -> float:
        """The share of the rows that would have to change bins for the two to agree."""
        return float(np.abs(self.changes).sum() / 2)

    @property
    def stuck_in(self) -> int | None:
        """The bin of values that has come to hold nearly every row, if there is one."""
        place = int(self.seen[:-1].argmax())
        full = self.seen[place] >= _STUCK * self.seen.sum()
        return place if full and self.changes[place] >= _MOST * self.moved else None

    @property
    def lean(self) -> int:
        """1 if the values have moved to higher bins, -1 if to lower ones, and 0 if both ways."""
        expected, seen = self.expected[:-1], self.seen[:-1]
        crossed = np.cumsum(expected / max(expected.sum(), 1) - seen / max(seen.sum(), 1))
        one_way = abs(crossed.sum()) >= _MOST * np.abs(crossed).sum()
        return int(np.sign(crossed.sum())) if one_way else 0

    @property
    def beyond_chance(self) -> bool:
        return psi(self.expected, self.seen) >= psi_limit(self.expected, self.seen, _CHANCE)

    def share(self, place: int, of: str) -> Movement:
        return Movement(
            measure=f"share of {of}",
            before=float(self.expected[place] / self.expected.sum()),
            now=float(self.seen[place] / self.seen.sum()),
        )


def input_movement(yardstick: Yardstick, name: str, counted: Counted) -> Movement:
    """Gaps or codes, if they make up much of the change. Otherwise a category, or the amounts."""
    at = yardstick.inputs[name]
    field = yardstick.schema.fields[at]
    histograms = _Histograms(yardstick.baseline.counts[at], counted.bins[at])
    gaps = "gaps and unknown categories" if isinstance(field, CategoryField) else "gaps"
    suspects = [histograms.share(-1, gaps)]
    if isinstance(field, NumberField) and field.reading.codes and counted.all_summed:
        suspects.append(_code_movement(yardstick, field, counted))
    suspect = max(suspects, key=lambda movement: abs(movement.change))
    # An input that sticks loses its gaps and codes too, but that is the lesser news.
    stuck_in = histograms.stuck_in
    outweighed = stuck_in is not None and 0 <= -suspect.change < histograms.changes[stuck_in]
    if abs(suspect.change) >= histograms.moved / 2 and not outweighed:
        return suspect
    if isinstance(field, CategoryField):
        return _category_movement(yardstick, field, histograms, counted)
    mean = _mean_movement(yardstick, field, counted)
    return _amount_movement(histograms, mean, input_labels(yardstick, name), noun="values")


def score_movement(yardstick: Yardstick, model: str, counted: Counted) -> Movement:
    histograms = _Histograms(yardstick.score_counts[model], counted.bins[-1])
    scores, log_odds = counted.sums[len(counted.bins) - 1].tolist()
    mean = None
    if scores:
        usual = float(logit(yardstick.baseline.expected(model)).mean())
        mean = Movement(
            measure="mean",
            before=yardstick.scale.points(usual),
            now=yardstick.scale.points(log_odds / scores),
            unit=" points",
        )
    labels = score_labels(yardstick, model)
    return _amount_movement(histograms, mean, labels, noun="scores", descending=True)


def _amount_movement(
    histograms: _Histograms,
    mean: Movement | None,
    labels: Sequence[str],
    *,
    noun: str,
    descending: bool = False,
) -> Movement:
    """The mean, if the values have moved one way. Otherwise the bin that has changed most."""
    if mean and not histograms.beyond_chance:
        return mean
    changes = histograms.changes[:-1]
    place = _greatest(changes)
    in_bin = histograms.share(place, f"{noun} that are {labels[place]}")
    if not mean:
        return in_bin
    used = np.flatnonzero(histograms.expected[:-1] + histograms.seen[:-1])
    heaped_inside = used[0] < place < used[-1] and changes[place] >= _MOST * histograms.moved
    lean = -histograms.lean if descending else histograms.lean
    if heaped_inside or not mean.visible or lean * mean.change <= 0:
        return replace(in_bin, aside=f"its mean is {mean.printed(mean.now)}{mean.unit}")
    if histograms.stuck_in == place:
        return replace(mean, aside=f"{in_bin.now:.0%} of its {noun} are {labels[place]}")
    return mean


def _mean_movement(
    yardstick: Yardstick, field: NumberField | DateField, counted: Counted
) -> Movement | None:
    """There is none if every value was a gap or a code, or the tallies are from before sums."""
    amounts, total = counted.sums[yardstick.inputs[field.name]].tolist()
    usual = yardstick.profiles[field.name].mean
    if not amounts or usual is None:
        return None
    unit = "months" if isinstance(field, DateField) else field.reading.unit
    return Movement(
        measure="mean",
        before=usual,
        now=total / amounts,
        unit=f" {unit}".rstrip(),
        source=_profiled_rows(yardstick),
    )


def _code_movement(yardstick: Yardstick, field: NumberField, counted: Counted) -> Movement:
    """One code, if it is known to make up most of the change. Otherwise all of them together."""
    at, profile = yardstick.inputs[field.name], yardstick.profiles[field.name]
    present, amounts = counted.bins[at][:-1].sum(), counted.sums[at, 0]
    labels = [field.code_label(code) for code in codes_of(field)]
    together = Movement(
        measure=f"share of the {'codes' if len(labels) > 1 else 'code'} {_listed(labels)}",
        before=profile.code_share,
        now=float((present - amounts) / counted.decisions),
        source=_profiled_rows(yardstick),
    )
    if itemised := _greatest_itemised(yardstick, field, counted):
        code, before, now = itemised
        if abs(now - before) >= _MOST * abs(together.change):
            measure = f"share of the code {field.code_label(code)}"
            return Movement(measure=measure, before=before, now=now)
    return together


def _category_movement(
    yardstick: Yardstick, field: CategoryField, histograms: _Histograms, counted: Counted
) -> Movement:
    """The category that has changed most. Without itemised counts, all that share its bin."""
    if itemised := _greatest_itemised(yardstick, field, counted):
        code, before, now = itemised
        return Movement(measure=f"share of {field.code_label(code)}", before=before, now=now)
    place = _greatest(histograms.changes[:-1])
    edges = yardstick.baseline.edges[yardstick.inputs[field.name]]
    labels = [field.code_label(code) for code in categories_in(field, edges, place)]
    return histograms.share(place, f"{_listed(labels)} together" if labels[1:] else _listed(labels))


def _greatest_itemised(
    yardstick: Yardstick, field: CategoryField | NumberField, counted: Counted
) -> tuple[float, float, float] | None:
    """The itemised value whose share has changed most, with its share before and now."""
    values = itemised_values(field)
    if not values or not len(counted.itemised):
        return None
    earlier_fields = yardstick.schema.fields[: yardstick.inputs[field.name]]
    first = sum(len(itemised_values(earlier)) for earlier in earlier_fields)
    now = counted.itemised[first : first + len(values)] / counted.decisions
    before = np.array(yardstick.profiles[field.name].value_shares)
    place = _greatest(now - before)
    return values[place], float(before[place]), float(now[place])


def _greatest(changes: Floats) -> int:
    """The place of the largest change. Of a rise and a fall that are equal, it is the rise."""
    rise, fall = int(changes.argmax()), int(changes.argmin())
    return rise if changes[rise] + changes[fall] >= -1e-9 else fall


def _profiled_rows(yardstick: Yardstick) -> str:
    return "in a sample of the training rows" if yardstick.sampled else _IN_TRAINING


def _listed(labels: Sequence[str]) -> str:
    return f"{', '.join(labels[:-1])} and {labels[-1]}" if labels[1:] else "".join(labels)
