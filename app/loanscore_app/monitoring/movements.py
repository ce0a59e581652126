"""What it is about a drifting input or score that has moved, and how far, in its own units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField, DateField, NumberField
from loanscore.statistics import psi, psi_limit
from loanscore.version.profiles import codes_of, itemised_values
from loanscore.version.yardstick import Yardstick
from loanscore_app.log.tallies import Counted
from loanscore_app.monitoring.bin_labels import categories_in, input_labels, score_labels
from loanscore_app.monitoring.windows import SCORE_ROW

_MOST = 0.75
"""One thing stands for a whole change if it makes up this much of it."""
_STUCK = 0.9
"""An input has stuck if this share of the rows is in one bin."""
_CHANCE = 0.001
"""A change of shape is described only if chance would make it less often than this."""
_ONE_PERCENT = 0.01
_LEAST_WITHOUT_DECIMALS = 100
_ROUNDING = 1e-9
_GAP_BIN = -1
_IN_TRAINING = "in training"


@dataclass(frozen=True, kw_only=True)
class Movement:
    """One figure, as it was in training and as it is now."""

    measure: str
    before: float
    now: float
    unit: str = "%"
    """The text that follows a figure. If it is "%", then `before` and `now` are shares."""
    source: str = _IN_TRAINING
    """Words that say on which rows `before` was measured."""
    aside: str = ""
    """A clause that adds a second fact."""

    @property
    def change(self) -> float:
        return self.now - self.before

    @property
    def visible(self) -> bool:
        """Whether the two figures differ as they are printed."""
        return self.printed(self.before) != self.printed(self.now)

    def printed(self, value: float) -> str:
        if self.unit == "%":
            return f"{value:.0%}" if abs(self.change) >= _ONE_PERCENT else f"{value:.1%}"
        return f"{value:,.0f}" if abs(value) >= _LEAST_WITHOUT_DECIMALS else f"{value:.3g}"

    def in_words(self) -> str:
        before = self.printed(self.before)
        now = self.printed(self.now)
        if self.unit != "%":
            now += self.unit
        if not self.visible:
            return f"{self.measure} is {now}, as {self.source}"
        way = "risen" if self.change > 0 else "fallen"
        words = f"{self.measure} has {way} from {before} {self.source} to {now}"
        return f"{words}, and {self.aside}" if self.aside else words


@dataclass(frozen=True)
class _Histograms:
    """The counts by bin that were expected, and those that were seen. Gaps are in the last bin."""

    expected: Array
    seen: Array

    @property
    def changes(self) -> Floats:
        """The share of all the rows that each bin has gained."""
        return np.asarray(self.seen / self.seen.sum() - self.expected / self.expected.sum())

    @property
    def moved(self) -> float:
        """The share of the rows that would have to change bins for the histograms to agree."""
        return float(np.abs(self.changes).sum() / 2)

    @property
    def most_changed_bin(self) -> int:
        """The bin of values, and not of gaps, whose share has changed most."""
        return _greatest(self.changes[:_GAP_BIN])

    @property
    def stuck_in(self) -> int | None:
        """The bin of values that has come to hold nearly every row, if there is one."""
        fullest = int(self.seen[:_GAP_BIN].argmax())
        holds_nearly_all = self.seen[fullest] >= _STUCK * self.seen.sum()
        return fullest if holds_nearly_all and self.gained_most_of_the_change(fullest) else None

    @property
    def lean(self) -> int:
        """1 if the values have moved to higher bins, -1 if to lower ones, and 0 if both ways."""
        expected = self.expected[:_GAP_BIN]
        seen = self.seen[:_GAP_BIN]
        losses = expected / max(expected.sum(), 1) - seen / max(seen.sum(), 1)
        # What the bins up to an edge have lost between them has crossed that edge upwards.
        crossed_upwards = np.cumsum(losses)
        net = crossed_upwards.sum()
        is_one_way = abs(net) >= _MOST * np.abs(crossed_upwards).sum()
        return int(np.sign(net)) if is_one_way else 0

    @property
    def beyond_chance(self) -> bool:
        return psi(self.expected, self.seen) >= psi_limit(self.expected, self.seen, _CHANCE)

    def gained_most_of_the_change(self, place: int) -> bool:
        return bool(self.changes[place] >= _MOST * self.moved)

    def is_inner_bin(self, place: int) -> bool:
        """Whether bins with values in them lie on both sides of this one."""
        used = np.flatnonzero(self.expected[:_GAP_BIN] + self.seen[:_GAP_BIN])
        return bool(used[0] < place < used[-1])

    def share(self, place: int, *, of: str) -> Movement:
        """The movement of one bin's share. `of` says what the bin holds."""
        return Movement(
            measure=f"share of {of}",
            before=float(self.expected[place] / self.expected.sum()),
            now=float(self.seen[place] / self.seen.sum()),
        )


class _ItemisedShare(NamedTuple):
    """The share of the rows that have one category, or one bureau code."""

    code: float
    before: float
    now: float


def input_movement(yardstick: Yardstick, name: str, counted: Counted) -> Movement:
    """Describe how an input has moved.

    Its gaps or its codes are named if they make up much of the change. Otherwise a category is
    named, or the amounts are described.
    """
    column = yardstick.inputs[name]
    field = yardstick.schema.fields[column]
    histograms = _Histograms(yardstick.baseline.counts[column], counted.bins[column])

    gaps = "gaps and unknown categories" if isinstance(field, CategoryField) else "gaps"
    suspects = [histograms.share(_GAP_BIN, of=gaps)]
    if isinstance(field, NumberField) and field.reading.codes and counted.all_summed:
        suspects.append(_code_movement(yardstick, field, counted))
    suspect = max(suspects, key=lambda movement: abs(movement.change))
    if _is_the_main_news(suspect, histograms):
        return suspect

    if isinstance(field, CategoryField):
        return _category_movement(yardstick, field, histograms, counted)
    mean = _mean_movement(yardstick, field, counted)
    return _amount_movement(histograms, mean, input_labels(yardstick, name), noun="values")


def score_movement(yardstick: Yardstick, model: str, counted: Counted) -> Movement:
    histograms = _Histograms(yardstick.score_counts[model], counted.bins[SCORE_ROW])
    mean = _mean_score_movement(yardstick, model, counted)
    labels = score_labels(yardstick, model)
    return _amount_movement(histograms, mean, labels, noun="scores", descending=True)


def _is_the_main_news(gaps_or_codes: Movement, histograms: _Histograms) -> bool:
    stuck_in = histograms.stuck_in
    share_lost = -gaps_or_codes.change
    # An input that sticks loses its gaps and codes too, but that is the lesser news.
    if stuck_in is not None and 0 <= share_lost < histograms.changes[stuck_in]:
        return False
    return abs(gaps_or_codes.change) >= histograms.moved / 2


def _amount_movement(
    histograms: _Histograms,
    mean: Movement | None,
    labels: Sequence[str],
    *,
    noun: str,
    descending: bool = False,
) -> Movement:
    """Describe the mean if the values have moved one way, or else the bin that changed most.

    With `descending`, later bins hold lower values.
    """
    if mean and not histograms.beyond_chance:
        return mean
    place = histograms.most_changed_bin
    in_bin = histograms.share(place, of=f"{noun} that are {labels[place]}")
    if not mean:
        return in_bin

    heaped_inside = histograms.is_inner_bin(place) and histograms.gained_most_of_the_change(place)
    lean = -histograms.lean if descending else histograms.lean
    mean_goes_the_same_way = lean * mean.change > 0
    if heaped_inside or not mean.visible or not mean_goes_the_same_way:
        return replace(in_bin, aside=f"its mean is {mean.printed(mean.now)}{mean.unit}")
    if histograms.stuck_in == place:
        return replace(mean, aside=f"{in_bin.now:.0%} of its {noun} are {labels[place]}")
    return mean


def _mean_movement(
    yardstick: Yardstick, field: NumberField | DateField, counted: Counted
) -> Movement | None:
    """An input's mean. There is none if it had only gaps and codes, or the tallies have no sums."""
    amount_count, total = counted.sums[yardstick.inputs[field.name]].tolist()
    usual = yardstick.profiles[field.name].mean
    if not amount_count or usual is None:
        return None
    unit = "months" if isinstance(field, DateField) else field.reading.unit
    return Movement(
        measure="mean",
        before=usual,
        now=total / amount_count,
        unit=f" {unit}" if unit else "",
        source=_profiled_rows(yardstick),
    )


def _mean_score_movement(yardstick: Yardstick, model: str, counted: Counted) -> Movement | None:
    """The mean score. There is none if the tallies have no sums."""
    row_after_the_inputs = len(yardstick.schema.fields)
    score_count, total_log_odds = counted.sums[row_after_the_inputs].tolist()
    if not score_count:
        return None
    usual_log_odds = float(logit(yardstick.baseline.expected(model)).mean())
    return Movement(
        measure="mean",
        before=yardstick.scale.points(usual_log_odds),
        now=yardstick.scale.points(total_log_odds / score_count),
        unit=" points",
    )


def _code_movement(yardstick: Yardstick, field: NumberField, counted: Counted) -> Movement:
    """Describe one code, if it is known to make up most of the change, or else all of them."""
    column = yardstick.inputs[field.name]
    value_count = counted.bins[column][:_GAP_BIN].sum()
    amount_count, _ = counted.sums[column]
    labels = [field.code_label(code) for code in codes_of(field)]
    noun = "codes" if len(labels) > 1 else "code"
    all_codes = Movement(
        measure=f"share of the {noun} {_listed(labels)}",
        before=yardstick.profiles[field.name].code_share,
        now=float((value_count - amount_count) / counted.decisions),
        source=_profiled_rows(yardstick),
    )
    share = _most_changed_itemised(yardstick, field, counted)
    if share and abs(share.now - share.before) >= _MOST * abs(all_codes.change):
        measure = f"share of the code {field.code_label(share.code)}"
        return Movement(measure=measure, before=share.before, now=share.now)
    return all_codes


def _category_movement(
    yardstick: Yardstick, field: CategoryField, histograms: _Histograms, counted: Counted
) -> Movement:
    """Describe the category that changed most, or with no itemised counts, all in its bin."""
    if share := _most_changed_itemised(yardstick, field, counted):
        measure = f"share of {field.code_label(share.code)}"
        return Movement(measure=measure, before=share.before, now=share.now)
    place = histograms.most_changed_bin
    edges = yardstick.baseline.edges[yardstick.inputs[field.name]]
    labels = [field.code_label(code) for code in categories_in(field, edges, place)]
    held = f"{_listed(labels)} together" if len(labels) > 1 else _listed(labels)
    return histograms.share(place, of=held)


def _most_changed_itemised(
    yardstick: Yardstick, field: CategoryField | NumberField, counted: Counted
) -> _ItemisedShare | None:
    """Of a field's values that are counted one by one, the one whose share has changed most."""
    values = itemised_values(field)
    if not values or not len(counted.itemised):
        return None
    earlier_fields = yardstick.schema.fields[: yardstick.inputs[field.name]]
    first = sum(len(itemised_values(earlier)) for earlier in earlier_fields)
    now = counted.itemised[first : first + len(values)] / counted.decisions
    before = np.array(yardstick.profiles[field.name].value_shares)
    place = _greatest(now - before)
    return _ItemisedShare(code=values[place], before=float(before[place]), now=float(now[place]))


def _greatest(changes: Floats) -> int:
    """The place of the largest change. If a rise and a fall are equal, the rise is chosen."""
    rise = int(changes.argmax())
    fall = int(changes.argmin())
    return rise if changes[rise] + changes[fall] >= -_ROUNDING else fall


def _profiled_rows(yardstick: Yardstick) -> str:
    """Words for the rows on which the inputs' profiles were measured."""
    return "in a sample of the training rows" if yardstick.sampled else _IN_TRAINING


def _listed(labels: Sequence[str]) -> str:
    """Join labels as "a, b and c"."""
    if len(labels) < 2:
        return "".join(labels)
    return f"{', '.join(labels[:-1])} and {labels[-1]}"
