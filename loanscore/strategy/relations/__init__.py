"""Find the inputs that are worked out from the amount, from a sample of real rows.

A relation counts only if it holds far better than with the amounts shuffled. An input that is
merely correlated with the amount fits loosely both ways, and one that follows from other inputs
fits well both ways.
"""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Floats
from loanscore.strategy.relations.by_order import found_by_order
from loanscore.strategy.relations.by_sum import found_by_sum
from loanscore.strategy.relations.sample import Columns, Relation, Sample


def relations(amount: Floats, numbers: Columns, categories: Columns) -> list[Relation]:
    """The relations that tie other inputs to the amount, the simplest first.

    A category is given by its position among its input's categories, and a gap is NaN.
    """
    sample = Sample.of(amount, numbers, categories)
    if sample is None:
        return []
    with np.errstate(all="ignore"):
        found = set(found_by_order(sample))
        # A copy of the amount would stand in for it in every sum, and so hide the others.
        copies = {name for one in found if len(one) == 1 for name in one}
        others = {name: own for name, own in sample.numbers.items() if name not in copies}
        found.update(found_by_sum(replace(sample, numbers=others)))
    simplest = [one for one in found if not any(other < one for other in found)]
    return sorted(simplest, key=lambda one: (len(one), sorted(one)))
