"""From fitted recipes to calibrated models with cutoffs, and the champion among them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting
from loanscore.scoring.model import Model
from loanscore.statistics import log_loss
from loanscore.strategy.strategy import Strategy
from loanscore.version.assessment import Assessor
from loanscore_training.data.loans import Loans
from loanscore_training.fitting.cutoffs import ScoredLoans, choose_cutoff
from loanscore_training.fitting.reference_rows import reference_rows
from loanscore_training.fitting.search import Search
from loanscore_training.recipes import RECIPES
from loanscore_training.recipes.calibration import calibrate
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
    calibration = calibrate(raw, study.y, study.weight, share=RECIPES[name].share)
    log_odds, probability = calibration.apply(raw)
    reference = reference_rows(study.loans, fitted, study.settings.seed)
    schema, declared = study.loans.schema, study.settings.directions
    scored_names = [schema.names[at] for at in fitted.encoding.columns]
    keeps = fitted.bound or all(declared.get(name, "free") == "free" for name in scored_names)
    model = Model(fitted.encoding, fitted.scorer, calibration, reference, keeps, fitted.bound)
    scored = _with_referrals(study.held_out_loans, probability, model)
    scored = replace(scored, arriving=arriving(study.loans, model))
    strategy = Strategy(choose_cutoff(study.settings, scored))
    return Contender(model, strategy, log_loss(study.y, log_odds, study.weight), scored)


def arriving(loans: Loans, model: Model) -> ScoredLoans | None:
    """All applicants under a model, if there is a table of them. They have no outcomes."""
    if not (applicants := loans.applicants):
        return None
    X, assessor = applicants.X, Assessor(loans.schema, (), model)
    risk, unknown = model.probability(X), np.zeros(len(X), np.int64)
    worst = assessor.worst(assessor.screen.apply(X), risk)
    return ScoredLoans(Loans(loans.schema, X, unknown, unknown), risk, applicants.referred, worst)


def _with_referrals(loans: Loans, probability: Floats, model: Model) -> ScoredLoans:
    """The folds' models are gone, so what a filled gap adds to the odds is the final model's."""
    assessor = Assessor(loans.schema, (), model)
    screened, worst = assessor.screen.apply(loans.X), probability.copy()
    rows = np.flatnonzero(screened.flags.any(axis=1))
    flagged = screened.take(rows)
    own = model.probability(flagged.X)
    added = logit(assessor.worst(flagged, own)) - logit(own)
    worst[rows] = np.where(added > 0, expit(logit(probability[rows]) + added), probability[rows])
    return ScoredLoans(loans, probability, screened.referred, worst)


def choose_champion(contenders: dict[str, Contender], settings: Settings) -> str:
    eligible = [name for name, entry in contenders.items() if entry.model.keeps_directions]
    if settings.champion in eligible:
        return str(settings.champion)
    if settings.champion or not eligible:
        raise InvalidSetting(
            f"{settings.champion or ', '.join(contenders)} cannot promise the directions in the "
            "config file, so it cannot be champion. Use boosted, scorecard or blend."
        )
    bound = [name for name in eligible if contenders[name].model.bound]
    return min(bound or eligible, key=lambda name: contenders[name].loss)
