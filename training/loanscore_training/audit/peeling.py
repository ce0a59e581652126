"""Find leaks that tell the outcome only beside other columns.

A quick model loses its favourite column again and again. An honest table's AUC then falls gently.
If it falls off a cliff, one of the removed columns was a leak.
"""

from dataclasses import dataclass

from loanscore_training.audit.probe import Probe

_MOST_PEELED = 12
_NEARLY_PERFECT = 0.99
_FEWEST_WRONG_PAIRS = 1e-4


@dataclass(frozen=True, kw_only=True)
class _Cliff:
    """What it takes for a fall in the AUC to be a cliff."""

    fall: float
    growth: float
    """The factor by which the share of wrongly ranked pairs must grow."""


_CLIFF = _Cliff(fall=0.1, growth=3)
_CLIFF_BESIDE_A_LEAK = _Cliff(fall=0.1, growth=2)
_CLIFF_FROM_NEARLY_PERFECT = _Cliff(fall=0.02, growth=4)


@dataclass(frozen=True, kw_only=True)
class Peeled:
    first_auc: float
    """The AUC before any column was removed."""
    leaks: dict[str, str]
    """The leaking columns, each with the evidence against it."""


def peel(probe: Probe, names: list[str], *, while_over: float, beside_a_leak: bool) -> Peeled:
    """Remove columns up to the first cliff, for as long as the AUC is at least `while_over`."""
    left = list(names)
    removed: list[str] = []
    before = probe.read(left)
    first_auc = before.auc
    while before.auc >= while_over and len(removed) < _MOST_PEELED:
        left.remove(before.favourite)
        removed.append(before.favourite)
        after = probe.read(left)
        if _is_a_cliff(before.auc, after.auc, beside_a_leak=beside_a_leak):
            leaks = _restoring(probe, removed, left, peak=before.auc, floor=after.auc)
            return Peeled(first_auc=first_auc, leaks=leaks)
        before = after
    return Peeled(first_auc=first_auc, leaks={})


def _is_a_cliff(before: float, after: float, *, beside_a_leak: bool) -> bool:
    if before >= _NEARLY_PERFECT:
        cliff = _CLIFF_FROM_NEARLY_PERFECT
    elif beside_a_leak:
        cliff = _CLIFF_BESIDE_A_LEAK
    else:
        cliff = _CLIFF
    growth = (1 - after) / max(1 - before, _FEWEST_WRONG_PAIRS)
    return growth >= cliff.growth and before - after >= cliff.fall


def _restoring(
    probe: Probe, removed: list[str], left: list[str], *, peak: float, floor: float
) -> dict[str, str]:
    """A removed column is a leak only if putting it back restores half of the lost AUC."""
    leaks = {}
    for name in removed:
        restored = peak if name == removed[-1] else probe.read([*left, name]).auc
        if restored - floor >= (peak - floor) / 2:
            leaks[name] = (
                f"It lifts a quick model's AUC from {floor:.3f} to {restored:.3f}, which no "
                "input known at application does."
            )
    return leaks
