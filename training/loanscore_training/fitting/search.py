"""Search each recipe's settings out of fold, and fit the winners."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from joblib import parallel_config

from loanscore.arrays import Bools
from loanscore.errors import InvalidSetting
from loanscore.messages import Option
from loanscore_training.data.loans import Loans
from loanscore_training.data.splitting import FOLDS, assign_folds, shuffled_places
from loanscore_training.parallel import in_parallel
from loanscore_training.recipes import RECIPES
from loanscore_training.recipes.recipe import Fitted
from loanscore_training.recipes.study import Study, Trial
from loanscore_training.settings import Settings

Progress = Callable[[str], None]
"""A function that is told of each step as it begins."""

_WORTH_SAMPLING = 1.25
"""A table is searched on a sample only if it has more than this many times the sample's rows."""
_LEAST_RARER_IN_THE_SAMPLE = 30
_HELD_OUT_SHARE_OF_THE_SAMPLE = 2 / 3
_LEAST_RARER_HELD_OUT = 1500


@dataclass(frozen=True)
class Search:
    study: Study
    trials: dict[str, list[Trial]]
    """Every candidate of each recipe. On a large table, these were tried on the sample."""
    best: dict[str, Trial]
    """Each recipe's winner, with its out-of-fold predictions for the loans of `study`."""
    searched_rows: int


def chosen_models(settings: Settings) -> list[str]:
    """Name the models that the settings ask for, in the order of RECIPES."""
    served = [name for name, recipe in RECIPES.items() if recipe.served]
    named = list(settings.only)
    if settings.champion:
        named.append(settings.champion)
    for name in named:
        if name not in served:
            raise InvalidSetting(f"There is no model {name!r}. Choose from: {', '.join(served)}.")

    chosen = [name for name in served if not settings.only or name in settings.only]
    if settings.champion and settings.champion not in chosen:
        raise InvalidSetting(
            Option("champion"),
            f" {settings.champion} is not among ",
            Option("only"),
            ". Add it there.",
        )
    return chosen


def search(loans: Loans, settings: Settings, models: Sequence[str], progress: Progress) -> Search:
    """Find the best settings for these models, and for the recipes that they need."""
    wanted = set(models)
    for name in models:
        wanted.update(RECIPES[name].needs)
    names = [name for name, recipe in RECIPES.items() if name in wanted and recipe.suits(loans)]

    if len(loans) > _WORTH_SAMPLING * settings.sample:
        return _search_a_large_table(loans, settings, names, progress)
    return _try_recipes(_study(loans, settings), names, progress, settled={})


def _search_a_large_table(
    loans: Loans, settings: Settings, names: Sequence[str], progress: Progress
) -> Search:
    """Compare the candidates on a sample, and then try only the winners on the whole table."""
    is_sampled = _sample(loans, settings)
    sample_trials: dict[str, list[Trial]] = {}
    winners: dict[str, Trial] = {}
    if settings.search != "none":
        sample_study = _study(loans.take(is_sampled), settings, final=False)
        tunable = [name for name in names if RECIPES[name].tunable]
        on_sample = _try_recipes(sample_study, tunable, progress, settled={})
        sample_trials = on_sample.trials
        winners = on_sample.best

    # The winners are calibrated on folds of the whole table, since a model that was fitted on the
    # sample gives other outputs.
    study = _study(loans, settings, fold_count=_folds_to_calibrate_on(loans, settings))
    on_whole = _try_recipes(study, names, progress, settled=winners)
    return Search(
        study=study,
        trials=on_whole.trials | sample_trials,
        best=on_whole.best,
        searched_rows=int(is_sampled.sum()),
    )


def _study(
    loans: Loans, settings: Settings, *, fold_count: int = FOLDS, final: bool = True
) -> Study:
    if loans.fold_choices:
        fold_of = loans.fold_choices.fold_of
    else:
        fold_of = assign_folds(loans.y, loans.groups, settings.seed)
    return Study(loans, settings, fold_of=fold_of, fold_count=fold_count, final=final)


def _sample(loans: Loans, settings: Settings) -> Bools:
    """Mark a stratified sample. It is larger than was asked if it would lack the rarer outcome."""
    share = max(settings.sample / len(loans), _LEAST_RARER_IN_THE_SAMPLE / loans.rarer_count)
    # Under the folds' own seed, the sample would be just the first of them.
    return shuffled_places(loans.y, loans.groups, settings.seed + 1) < share


def _folds_to_calibrate_on(loans: Loans, settings: Settings) -> int:
    """Count the fewest folds that hold enough loans, and enough of the rarer outcome."""
    share_for_loans = _HELD_OUT_SHARE_OF_THE_SAMPLE * settings.sample / len(loans)
    share_for_rarer = _LEAST_RARER_HELD_OUT / loans.rarer_count
    return min(math.ceil(FOLDS * max(share_for_loans, share_for_rarer)), FOLDS)


def _try_recipes(
    study: Study, names: Sequence[str], progress: Progress, *, settled: Mapping[str, Trial]
) -> Search:
    """Try each recipe's candidates. A recipe that has a `settled` winner tries only that."""
    trials: dict[str, list[Trial]] = {}
    best: dict[str, Trial] = {}
    for name in names:
        recipe = RECIPES[name]
        if name in settled:
            candidates = [settled[name].params]
        else:
            candidates = recipe.candidates(study.settings, best)
        noun = "settings" if len(candidates) > 1 else "setting"
        progress(f"Cross-validating {name}: {len(candidates)} {noun}, {len(study.loans):,} rows")
        trials[name] = recipe.trials(study, candidates, best)
        best[name] = max(trials[name], key=lambda trial: trial.merit)
    return Search(study=study, trials=trials, best=best, searched_rows=len(study.loans))


def fit_winners(found: Search, models: Sequence[str], progress: Progress) -> dict[str, Fitted]:
    """Fit the models on all the loans, and also the parts that they are built from."""
    composite = [name for name in models if RECIPES[name].needs]
    wanted = set(models)
    for name in composite:
        wanted.update(RECIPES[name].parts(found.best[name]))
    simple = [name for name in reversed(found.best) if name in wanted and name not in composite]

    fitted: dict[str, Fitted] = {}
    # Even on a cluster these fits use threads, since they share what the study has prepared.
    with parallel_config("threading"):
        for names in (simple, composite):
            if not names:
                continue
            progress(f"Fitting {', '.join(names)} on {len(found.study.loans):,} rows")
            results = in_parallel(_fit, [(name, found, fitted) for name in names])
            fitted.update(zip(names, results, strict=True))
    return fitted


def _fit(name: str, found: Search, fitted: dict[str, Fitted]) -> Fitted:
    return RECIPES[name].fit(found.study, found.best, fitted)
