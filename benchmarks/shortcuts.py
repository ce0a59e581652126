"""What the three rules for very large tables cost, on a book whose true probabilities are known."""

import sys
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

from benchmarks.setting import WORK, report
from loanscore.statistics import auc, delong
from loanscore.tables.reading import read_table
from loanscore_training.data.simulation import TARGET, simulate
from loanscore_training.fitting.run import run_training
from loanscore_training.recipes import boosted, forest, preparation
from loanscore_training.settings import Settings

ROWS, NEW_ROWS = 750_000, 200_000
_RULES = {
    "Resampling in parts": ("knn", preparation, "PART_ROWS"),
    "250,000 draws a tree": ("forest", forest, "MOST_DRAWS"),
    "Longer steps": ("boosted", boosted, "LONG_STEPS_FROM"),
}
"""For each, the model that feels it most, and the size from which it applies."""


def main() -> None:
    new = simulate(NEW_ROWS, seed=1)
    simulate(ROWS).table.to_parquet(WORK / "book.parquet")
    new.table.to_parquet(WORK / "new.parquet")
    options = Settings(target=TARGET).read_options
    book, arriving = (read_table(WORK / f"{name}.parquet", options) for name in ("book", "new"))
    y = new.table[TARGET].to_numpy()

    def risks(*models: str) -> dict[str, np.ndarray]:
        run = run_training(book, Settings(target=TARGET, only=models), progress=lambda step: None)
        X = run.assessor.screen.apply(run.audit.schema.parse(arriving).X).X
        return {name: run.contenders[name].model.probability(X) for name in models}

    def rows() -> Iterator[list[object]]:
        usual = risks(*(model for model, *_ in _RULES.values()))
        for rule, (model, module, size) in _RULES.items():
            with patch.object(module, size, sys.maxsize):
                both = usual[model], risks(model)[model]
            areas = [auc(y, risk).value for risk in both]
            cost = f"{areas[1] - areas[0]:+.4f} \u00b1 {delong(y, *both)[0].error:.4f}"
            errors = [f"{np.abs(risk - new.probability).mean():.4f}" for risk in both]
            yield [rule, model, *(f"{area:.4f}" for area in areas), cost, *errors]

    headings = ("Rule", "Model", "AUC with it", "Without", "Cost", "Error with it", "Without")
    report(f"The true probabilities' AUC is {auc(y, new.probability).value:.4f}", headings, rows())
