"""Whether a derived input gives the outcome away."""

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import NumberField
from loanscore_training.audit.leaks import too_good
from loanscore_training.audit.probe import alone
from loanscore_training.audit.slices import telling_slice

_FEWEST_IN_A_SLICE = 30
"""Records can show that a few loans were doomed, as those of an overdrawn account do."""


def why_it_tells_the_outcome(name: str, values: Floats, y: Array) -> str | None:
    field = NumberField(name=name)
    found = telling_slice(field, values, y)
    if found and found.alike >= _FEWEST_IN_A_SLICE:
        return found.evidence
    power = alone(field, values, y)
    if power >= too_good(y, beside_a_leak=False):
        return f"Alone, {name} tells defaults from good loans with an AUC of {power:.3f}."
    return None
