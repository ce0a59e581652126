"""What the lists added: the same boosted trees, fitted without them and with them."""

import numpy as np

from loanscore.arrays import Floats
from loanscore.statistics import auc, delong
from loanscore.version.figures import ListsGain
from loanscore_training.fitting.run import Run, fit_models
from loanscore_training.recipes.boosted import Boosted

_ERRORS_IN_THE_INTERVAL = 1.96


def lists_gain(run: Run) -> ListsGain | None:
    if not run.audit.from_lists:
        return None
    test = run.test.loans
    with_lists = run.probabilities.get(Boosted.name)
    if with_lists is None:
        with_lists = _risks_without(run, [])
    without = _risks_without(run, run.audit.from_lists)
    gain = delong(test.y, with_lists, without, test.weight)[0]
    margin = _ERRORS_IN_THE_INTERVAL * gain.error
    return ListsGain(
        without=auc(test.y, without, test.weight).value,
        with_lists=auc(test.y, with_lists, test.weight).value,
        interval=(gain.value - margin, gain.value + margin),
    )


def _risks_without(run: Run, names: list[str]) -> Floats:
    """The test rows' probabilities, under boosted trees that lack these inputs."""
    loans = run.audit.loans.without(names)
    test = run.test.loans.without(names)
    if not loans.columns:
        return np.zeros(len(test))
    fitted = fit_models(loans, run.book.settings, [Boosted.name], lambda step: None)
    return fitted.calibrated[Boosted.name].model.probability(test.X)
