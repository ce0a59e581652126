"""Which way a drifting input or score has moved, and how far, in its own units."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import logit

from loanscore.arrays import Array, Floats
from loanscore.deciding.decider import Decider
from loanscore.registry.baseline import BINS
from loanscore.registry.version import Version
from loanscore.schema.dates import iso_date
from loanscore.schema.fields import CategoryField, DateField
from loanscore_app.log.tallies import mean_amounts
from loanscore_app.monitoring.figures import Alarm, Drift


class Movement(NamedTuple):
    measure: str
    before: float
    now: float
    share: bool = False
    unit: str = ""

    def in_words(self) -> str:
        before, now = (
            f"{value:.0%}" if self.share else _figure(value) for value in (self.before, self.now)
        )
        if before == now:
            return f"{self.measure} is {now}{self.unit}, as in training"
        way = "risen" if self.now > self.before else "fallen"
        return f"{self.measure} has {way} from {before} in training to {now}{self.unit}"

    def alarm(
        self,
        kind: Literal["input_drift", "score_drift"],
        subject: str,
        version: str,
        since: int,
        drift: Drift,
    ) -> Alarm:
        detail = (
            f"{subject}: its {self.in_words()}, since {iso_date(since)}. PSI is "
            f"{drift['psi']:.2f} against a limit of {drift['limit']:.2f}, under version {version}."
        )
        return {
            "kind": kind,
            "subject": subject,
            "version": version,
            "detail": detail,
            "direction": "up" if self.now > self.before else "down",
            "measure": self.measure,
            "before": self.before,
            "now": self.now,
            "since": iso_date(since),
        }


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def categories_in(field: CategoryField, edges: Floats, place: int) -> str:
    codes = np.flatnonzero(np.searchsorted(edges, np.arange(field.levels)) == place).tolist()
    return ", ".join(map(field.code_label, codes[:3])) + " and others" * (len(codes) > 3)


def input_movement(version: Version, at: int, bins: Array, sums: Floats) -> Movement:
    """The mean, unless it is the gaps or the categories that have changed."""
    field, trained = version.schema.fields[at], version.baseline.counts[at]
    before, now = trained / trained.sum(), bins / bins.sum()
    moved = int(np.abs(now - before).argmax())
    if abs(now[-1] - before[-1]) >= np.abs(now - before).sum() / 4:
        unknown = " and unknown categories" * isinstance(field, CategoryField)
        return Movement(f"share of gaps{unknown}", before[-1], now[-1], share=True)
    if isinstance(field, CategoryField):
        labels = categories_in(field, version.baseline.edges[at], moved)
        return Movement(f"share of {labels or 'gaps'}", before[moved], now[moved], share=True)
    if not sums[0]:
        return _share_above(version.baseline.edges[at], before, now)
    reference = max((model.reference for model in version.models.values()), key=len)
    unit = "months" if isinstance(field, DateField) else field.unit
    usual = mean_amounts(version, np.array(reference))[at]
    return Movement("mean", usual, sums[1] / sums[0], unit=f" {unit}".rstrip())


def score_movement(live: Decider, tested: Array, bins: Array, sums: Floats) -> Movement:
    baseline, scale = live.version.baseline, live.version.scale
    if not sums[0]:
        moved = _share_above(
            baseline.score_edges(live.name)[0], tested / tested.sum(), bins / bins.sum()
        )
        return moved._replace(measure=f"probability's {moved.measure}")
    usual = float(logit(baseline.expected(live.name)).mean())
    return Movement(
        "mean", scale.points(usual), scale.points(float(sums[1] / sums[0])), unit=" points"
    )


def _share_above(edges: Floats, before: Floats, now: Floats) -> Movement:
    """For when there is no mean: all values are codes, or the tallies are from before sums."""
    above = [1 - shares[: BINS - 2].cumsum() - shares[-1] for shares in (before, now)]
    at = int(np.abs(above[1] - above[0]).argmax())
    return Movement(f"share above {_figure(edges[at])}", above[0][at], above[1][at], share=True)
