"""From fitted recipes to calibrated models with cutoffs, and the champion among them."""

from dataclasses import dataclass

import numpy as np

from loanscore.deciding.strategy import Strategy
from loanscore.errors import InvalidSetting
from loanscore.scoring.model import Model
from loanscore.statistics import log_loss
from loanscore_training.fitting.calibration import calibrate
from loanscore_training.fitting.cutoffs import ScoredLoans, choose_cutoff
from loanscore_training.fitting.reference_rows import reference_rows
from loanscore_training.fitting.search import Search
from loanscore_training.recipes import RECIPES
from loanscore_training.recipes.recipe import Fitted
from loanscore_training.settings import Settings


@dataclass(frozen=True)
class Contender:
    model: Model
    strategy: Strategy
    loss: float
    """Out-of-fold log loss, after calibration."""
    out_of_fold: ScoredLoans


def contender(name: str, fitted: Fitted, found: Search) -> Contender:
    study, raw = found.study, found.best[name].raw
    calibration = calibrate(raw, study.y, share=RECIPES[name].share)
    log_odds, probability = calibration.apply(raw)
    reference = reference_rows(study.loans, fitted, study.settings.seed)
    model = Model(fitted.encoding, fitted.scorer, calibration, reference, fitted.keeps_directions)
    scored = ScoredLoans(study.held_out_loans, probability, np.zeros(len(raw), bool))
    strategy = Strategy(choose_cutoff(study.settings, scored))
    return Contender(model, strategy, log_loss(study.y, log_odds), scored)


def choose_champion(contenders: dict[str, Contender], settings: Settings) -> str:
    eligible = [name for name, entry in contenders.items() if entry.model.keeps_directions]
    if settings.champion in eligible:
        return str(settings.champion)
    if settings.champion or not eligible:
        raise InvalidSetting(
            f"{settings.champion or ', '.join(contenders)} cannot promise the directions in the "
            "config file, so it cannot be champion. Use boosted, scorecard or blend."
        )
    return min(eligible, key=lambda name: contenders[name].loss)
