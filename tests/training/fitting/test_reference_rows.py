import numpy as np

from loanscore_training.data.simulation import simulate
from loanscore_training.fitting.reference_rows import reference_rows
from tests.books import run_on


def test_reference_rows_are_real_and_stand_for_the_table_better_than_random_ones():
    run = run_on(simulate(20_000).table, only=["scorecard"])
    rows, fitted = run.search.study.loans, run.fitted["scorecard"]
    X = fitted.encoding.apply(rows.X)
    truth = fitted.scorer.explainer(X[:1])(X).mean(axis=0)

    def error(sample):
        """Under an additive model, a sample shifts every row's values by the same amounts."""
        values = fitted.scorer.explainer(X[:1])(fitted.encoding.apply(sample))
        return np.square(values.mean(axis=0) - truth).sum()

    samples = [reference_rows(rows, fitted, seed) for seed in range(4)]
    random = [np.random.default_rng(seed).permutation(rows.X)[:1024] for seed in range(4)]
    assert {row.tobytes() for row in samples[0]} <= {row.tobytes() for row in rows.X}
    assert samples[0].tobytes() != samples[1].tobytes()
    assert sum(map(error, samples)) < sum(map(error, random)) / 9
