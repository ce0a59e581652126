"""From fitted recipes to calibrated models with cutoffs, and the champion among them."""

from dataclasses import dataclass

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting
from loanscore.scoring.model import Model
from loanscore.statistics import log_loss
from loanscore_training.fitting.calibration import calibrate
from loanscore_training.fitting.cutoffs import Tradeoff, choose_cutoff, tradeoff
from loanscore_training.fitting.reference_rows import reference_rows
from loanscore_training.fitting.search import Search
from loanscore_training.recipes import RECIPES
from loanscore_training.recipes.recipe import Fitted
from loanscore_training.settings import Settings


@dataclass(frozen=True)
class Contender:
    model: Model
    loss: float
    """Out-of-fold log loss, after calibration."""
    tradeoff: Tradeoff


def contender(name: str, fitted: Fitted, found: Search, earned: Floats | None) -> Contender:
    study, raw = found.study, found.best[name].raw
    settings = study.rows.settings
    calibration = calibrate(raw, study.y, share=RECIPES[name].share)
    log_odds, probability = calibration.apply(raw)
    curve = tradeoff(study.y, probability, None if earned is None else earned[study.held_out])
    model = Model(
        fitted.encoding,
        fitted.scorer,
        calibration,
        choose_cutoff(settings, study.y, probability, curve),
        reference_rows(study.rows, fitted, settings.seed),
        fitted.keeps_directions,
    )
    return Contender(model, log_loss(study.y, log_odds), curve)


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
