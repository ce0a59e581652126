"""The figures by which models are compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.deciding.strategy import Strategy
from loanscore.registry.summary import Classification, Confusion, Figures
from loanscore.statistics import Estimate, auc, delong, ks, mcnemar


@dataclass(frozen=True)
class PairTest:
    first: str
    second: str
    auc_gap: float
    delong_p: float
    mcnemar_p: float


def classification(y: Array, declined: Bools) -> Classification:
    tn, fp, fn, tp = np.bincount(2 * y + declined, minlength=4).tolist()
    return Classification(
        accuracy=(tp + tn) / len(y),
        precision=tp / max(tp + fp, 1),
        recall=tp / max(tp + fn, 1),
        f1=2 * tp / max(2 * tp + fp + fn, 1),
        confusion=Confusion(tn, fp, fn, tp),
    )


def figures(y: Array, probability: Floats, strategy: Strategy) -> Figures:
    area, squares = auc(y, probability), (probability - y) ** 2
    brier = Estimate(float(squares.mean()), float(squares.std() / len(y) ** 0.5))
    return Figures(
        **vars(classification(y, strategy.too_risky(probability))),
        cutoff=strategy.cutoff,
        auc=area.value,
        auc_interval=np.clip(area.interval, 0, 1).tolist(),
        gini=2 * area.value - 1,
        ks=ks(y, probability)[0],
        brier=brier.value,
        brier_interval=np.clip(brier.interval, 0, 1).tolist(),
        mean_probability=float(probability.mean()),
    )


def pairwise_tests(
    y: Array, risks: Mapping[str, Floats], declined: Mapping[str, Bools]
) -> list[PairTest]:
    tests = []
    for first, second in combinations(risks, 2):
        gap, p_value = delong(y, risks[first], risks[second])
        right = [declined[name] == (y == 1) for name in (first, second)]
        tests.append(PairTest(first, second, gap.value, p_value, mcnemar(*right)))
    return tests
