"""How often two samples of reference rows agree on a decline's first reason."""

from collections.abc import Iterator

from benchmarks.setting import public_table, report
from loanscore.deciding.decider import Decider
from loanscore_training.data.sources import Sources
from loanscore_training.pipeline import train
from loanscore_training.report.behaviour import reason_agreement

MODELS = ("forest", "boosted", "scorecard", "blend")


def main() -> None:
    def rows() -> Iterator[list[object]]:
        for table in ("hmeq", "taiwan"):
            sheet, settings = public_table(table, only=MODELS, search="none", sample=10_000)
            trained = train(Sources(sheet), settings)
            run, version = trained.run, trained.version
            agreements = [
                reason_agreement(run, Decider(version, model=name), 300) for name in MODELS
            ]
            yield [table, *(f"{found.share:.1%} of {found.declines}" for found in agreements)]

    report("Agreement on the first reason", ("Table", *MODELS), rows())
