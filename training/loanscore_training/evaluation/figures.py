"""The figures by which models are compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.statistics import auc, delong, ks, mcnemar, mean
from loanscore.strategy.strategy import Strategy
from loanscore.version.figures import Classification, Confusion, Figures


@dataclass(frozen=True)
class PairTest:
    """Whether two models really differ, on the same rows."""

    first: str
    second: str
    auc_gap: float
    """The first model's AUC minus the second's."""
    delong_p: float
    mcnemar_p: float


def classification(y: Array, declined: Bools, weight: Floats | None = None) -> Classification:
    """The figures of some decisions. A positive is a decline, and it is true of a default."""
    cell_of_row = 2 * y + declined
    cells = np.bincount(cell_of_row, weight, minlength=4).tolist()
    tn, fp, fn, tp = cells
    return Classification(
        accuracy=(tp + tn) / sum(cells),
        precision=_ratio(tp, tp + fp),
        recall=_ratio(tp, tp + fn),
        f1=_ratio(2 * tp, 2 * tp + fp + fn),
        confusion=Confusion(tn=round(tn), fp=round(fp), fn=round(fn), tp=round(tp)),
    )


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def figures(
    y: Array, probability: Floats, strategy: Strategy, weight: Floats | None = None
) -> Figures:
    """How well some probabilities rank and fit the outcomes, and how they decide at a cutoff."""
    area = auc(y, probability, weight)
    brier = mean((probability - y) ** 2, weight)
    at_the_cutoff = classification(y, strategy.too_risky(probability), weight)
    return Figures(
        **vars(at_the_cutoff),
        cutoff=strategy.cutoff,
        auc=area.value,
        auc_interval=np.clip(area.interval, 0, 1).tolist(),
        gini=2 * area.value - 1,
        ks=ks(y, probability, weight).gap,
        brier=brier.value,
        brier_interval=np.clip(brier.interval, 0, 1).tolist(),
        mean_probability=mean(probability, weight).value,
    )


def pairwise_tests(
    y: Array,
    risks: Mapping[str, Floats],
    declined: Mapping[str, Bools],
    weight: Floats | None = None,
) -> list[PairTest]:
    """Test each pair of models. `risks` and `declined` are keyed by the models' names."""
    defaulted = y == 1
    was_right = {name: declined[name] == defaulted for name in risks}
    tests = []
    for first, second in combinations(risks, 2):
        difference = delong(y, risks[first], risks[second], weight)
        test = PairTest(
            first=first,
            second=second,
            auc_gap=difference.gap.value,
            delong_p=difference.p_value,
            mcnemar_p=mcnemar(was_right[first], was_right[second], weight),
        )
        tests.append(test)
    return tests
