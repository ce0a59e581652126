"""The figures by which models are compared."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from loanscore.arrays import Array, Bools, Floats
from loanscore.statistics import auc, delong, ks, mcnemar, mean
from loanscore.strategy.strategy import Strategy
from loanscore.version.summary import Classification, Confusion, Figures


@dataclass(frozen=True)
class PairTest:
    first: str
    second: str
    auc_gap: float
    delong_p: float
    mcnemar_p: float


def classification(y: Array, declined: Bools, weight: Floats | None = None) -> Classification:
    tn, fp, fn, tp = cells = np.bincount(2 * y + declined, weight, 4).tolist()
    return Classification(
        accuracy=(tp + tn) / sum(cells),
        precision=tp / (tp + fp or 1),
        recall=tp / (tp + fn or 1),
        f1=2 * tp / (2 * tp + fp + fn or 1),
        confusion=Confusion(*map(round, cells)),
    )


def figures(
    y: Array, probability: Floats, strategy: Strategy, weight: Floats | None = None
) -> Figures:
    area, brier = auc(y, probability, weight), mean((probability - y) ** 2, weight)
    return Figures(
        **vars(classification(y, strategy.too_risky(probability), weight)),
        cutoff=strategy.cutoff,
        auc=area.value,
        auc_interval=np.clip(area.interval, 0, 1).tolist(),
        gini=2 * area.value - 1,
        ks=ks(y, probability, weight)[0],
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
    tests = []
    for first, second in combinations(risks, 2):
        gap, p_value = delong(y, risks[first], risks[second], weight)
        right = [declined[name] == (y == 1) for name in (first, second)]
        tests.append(
            PairTest(first, second, gap.value, p_value, mcnemar(right[0], right[1], weight))
        )
    return tests
