"""No row is scored outside a model's bounds, and a scorecard can reach its own."""

import numpy as np
import pytest


def climbed(model, *, sign):
    """The most extreme raw output that is found by changing one input at a time."""
    reference = np.array(model.reference)
    row = reference[np.argmax(sign * model.raw(reference))]
    for column in 2 * list(range(len(row))):
        tried = np.tile(row, (len(reference) + 1, 1))
        tried[1:, column] = reference[:, column]
        row = tried[np.argmax(sign * model.raw(tried))]
    return model.raw(row[None])[0]


def test_the_most_extreme_rows_lie_within_the_bounds(trained):
    for name, model in trained.version.models.items():
        lowest, highest = model.scorer.bounds
        found = climbed(model, sign=-1), climbed(model, sign=1)
        assert lowest - 1e-9 <= found[0] < found[1] <= highest + 1e-9, name
        if name == "scorecard":
            assert found == pytest.approx((lowest, highest))
