"""Search each recipe's settings out of fold, and fit the winners."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from joblib import parallel_config

from loanscore.errors import InvalidSetting
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import FOLDS, assign_folds, shuffled_places
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes import RECIPES
from loanscore_training.recipes.recipe import Fitted, Study, Trial
from loanscore_training.settings import Settings

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Search:
    study: Study
    trials: dict[str, list[Trial]]
    """Every candidate. On a large table, these were tried on the sample."""
    best: dict[str, Trial]
    """The winners, with their out-of-fold predictions in `study`."""
    searched_rows: int


def chosen_models(settings: Settings) -> list[str]:
    served = [name for name, recipe in RECIPES.items() if recipe.served]
    for name in (*settings.only, *filter(None, [settings.champion])):
        if name not in served:
            raise InvalidSetting(f"There is no model {name!r}. Choose from: {', '.join(served)}.")
    chosen = [name for name in served if name in (settings.only or served)]
    if settings.champion and settings.champion not in chosen:
        raise InvalidSetting(f"--champion {settings.champion} is not among --only. Add it there.")
    return chosen


def search(loans: Loans, settings: Settings, models: Sequence[str], progress: Progress) -> Search:
    size, groups = len(loans), loans.groups
    wanted = {*models, *(part for name in models for part in RECIPES[name].needs)}
    names = [name for name in RECIPES if name in wanted and RECIPES[name].suits(loans)]
    fold_of = assign_folds(loans.y, groups, settings.seed)
    if size <= 1.25 * settings.sample:
        study = Study(loans, settings, fold_of, FOLDS)
        trials, best = _try(study, names, progress)
        return Search(study, trials, best, size)
    # The winners are calibrated on folds of the whole table, since a model fitted on the sample
    # gives other outputs. Only as many folds are held out as that needs.
    rarer = min(loans.y.sum(), size - loans.y.sum())
    folds = math.ceil(FOLDS * max(2 / 3 * settings.sample / size, 1500 / rarer))
    study = Study(loans, settings, fold_of, min(folds, FOLDS))
    sampled = shuffled_places(loans.y, groups, settings.seed + 1) < max(
        settings.sample / size, 30 / rarer
    )
    trials, winners = dict[str, list[Trial]](), dict[str, Trial]()
    if settings.search != "none":
        sample = loans.take(sampled)
        sample_folds = assign_folds(sample.y, sample.groups, settings.seed)
        tunable = [name for name in names if RECIPES[name].tunable]
        trials, winners = _try(
            Study(sample, settings, sample_folds, FOLDS, final=False), tunable, progress
        )
    retried, best = _try(study, names, progress, winners)
    return Search(study, retried | trials, best, int(sampled.sum()))


def _try(
    study: Study, names: Sequence[str], progress: Progress, winners: dict[str, Trial] | None = None
) -> tuple[dict[str, list[Trial]], dict[str, Trial]]:
    trials, best = {}, dict[str, Trial]()
    for name in names:
        recipe = RECIPES[name]
        if winners and name in winners:
            candidates = [winners[name].params]
        else:
            candidates = recipe.candidates(study.settings, best)
        plural = "s" * (len(candidates) > 1)
        progress(
            f"Cross-validating {name}: {len(candidates)} setting{plural}, {len(study.loans):,} rows"
        )
        trials[name] = recipe.trials(study, candidates, best)
        best[name] = max(trials[name], key=lambda trial: trial.merit)
    return trials, best


def fit_winners(found: Search, models: Sequence[str], progress: Progress) -> dict[str, Fitted]:
    """The models, and the parts that they are built from."""
    composite = [name for name in models if RECIPES[name].needs]
    parts = {part for name in composite for part in RECIPES[name].parts(found.best[name])}
    simple = [name for name in reversed(found.best) if name in {*models, *parts} - {*composite}]
    fitted: dict[str, Fitted] = {}
    # Threads, whatever runs the search: the fits share what the study has prepared.
    with parallel_config("threading"):
        for names in filter(None, (simple, composite)):
            progress(f"Fitting {', '.join(names)} on {len(found.study.loans.y):,} rows")
            calls = [(name, found, fitted) for name in names]
            fitted |= zip(names, in_parallel(_fit, calls), strict=True)
    return fitted


def _fit(name: str, found: Search, fitted: dict[str, Fitted]) -> Fitted:
    return RECIPES[name].fit(found.study, found.best, fitted)
