"""How often two samples of reference rows agree on a decline's first reason."""

from collections.abc import Iterator, Sequence

from benchmarks.setting import public_table, report
from loanscore.deciding.decider import Decider
from loanscore_training.data.sources import Sources
from loanscore_training.pipeline import train
from loanscore_training.report.behaviour import Agreement, reason_agreement

MODELS = ("forest", "boosted", "scorecard", "blend")
SEEDS = (42, 43, 44)
"""One pair of samples is too few, since its share may be a point or two off."""


def main() -> None:
    def rows() -> Iterator[list[object]]:
        for table in ("hmeq", "taiwan"):
            by_seed = [_agreements(table, seed) for seed in SEEDS]
            yield [table, *map(_pooled, zip(*by_seed, strict=True))]

    report("Agreement on the first reason", ("Table", *MODELS), rows())


def _agreements(table: str, seed: int) -> list[Agreement]:
    sheet, settings = public_table(table, only=MODELS, search="none", sample=10_000, seed=seed)
    trained = train(Sources(sheet), settings)
    deciders = [Decider(trained.version, model=name) for name in MODELS]
    return [reason_agreement(trained.run, decider, 300) for decider in deciders]


def _pooled(agreements: Sequence[Agreement]) -> str:
    declines = sum(found.declines for found in agreements)
    agreeing = sum(found.declines * (found.share or 0) for found in agreements)
    return f"{agreeing / declines:.1%} of {declines}"
