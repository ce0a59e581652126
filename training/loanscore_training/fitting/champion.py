"""Give each fitted model its calibration and cutoff, and choose the champion among them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting
from loanscore.lifetime.curve import Life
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
from loanscore_training.recipes.study import Study
from loanscore_training.settings import Settings


@dataclass(frozen=True)
class Calibrated:
    """A model that gives probabilities, with the figures by which it competes."""

    model: Model
    loss: float
    """The log loss of the calibrated out-of-fold predictions."""
    out_of_fold: ScoredLoans


@dataclass(frozen=True)
class Contender(Calibrated):
    """A model that has its cutoff too, and so is ready to be served."""

    strategy: Strategy


def contender(entry: Calibrated, settings: Settings, life: Life) -> Contender:
    """Set a model's cutoff from its out-of-fold predictions."""
    out_of_fold = entry.out_of_fold.with_earnings(life, settings.business)
    strategy = Strategy(choose_cutoff(settings, out_of_fold))
    return Contender(entry.model, entry.loss, out_of_fold, strategy)


def calibrated(name: str, fitted: Fitted, found: Search) -> Calibrated:
    """Calibrate a fitted model on its out-of-fold predictions."""
    study = found.study
    raw = found.best[name].raw
    calibration = calibrate(raw, study.y, study.weight, share=RECIPES[name].raw_is_a_share)
    model = Model(
        encoding=fitted.encoding,
        scorer=fitted.scorer,
        calibration=calibration,
        reference=reference_rows(study.loans, fitted, study.settings.seed),
        keeps_directions=_keeps_declared_directions(fitted, study),
        bound=fitted.bound,
    )
    log_odds, probability = calibration.apply(raw)
    out_of_fold = _scored_out_of_fold(study, probability, model)
    return Calibrated(
        model=model,
        loss=log_loss(study.y, log_odds, study.weight),
        out_of_fold=out_of_fold,
    )


def _keeps_declared_directions(fitted: Fitted, study: Study) -> bool:
    """A model that is not bound keeps them only if it scores no input that has one."""
    if fitted.bound:
        return True
    scored_names = [study.loans.schema.names[column] for column in fitted.encoding.columns]
    return all(study.settings.directions.get(name, "free") == "free" for name in scored_names)


def _scored_out_of_fold(study: Study, probability: Floats, model: Model) -> ScoredLoans:
    """Add to the out-of-fold probabilities all that decides whether a loan would be referred."""
    loans = study.held_out_loans
    assessor = Assessor(loans.schema, (), model)
    screened = assessor.screen.apply(loans.X)

    # The folds' models are gone, so the final model says what filling a gap adds to the log-odds.
    flagged_rows = np.flatnonzero(screened.flags.any(axis=1))
    flagged = screened.take(flagged_rows)
    as_it_is = model.probability(flagged.X)
    added_log_odds = logit(assessor.worst(flagged, as_it_is)) - logit(as_it_is)
    raised = expit(logit(probability[flagged_rows]) + added_log_odds)

    worst = probability.copy()
    worst[flagged_rows] = np.where(added_log_odds > 0, raised, probability[flagged_rows])
    return ScoredLoans(
        loans=loans,
        probability=probability,
        referred=screened.referred,
        worst=worst,
        arriving=_scored_applicants(study.loans, model),
    )


def _scored_applicants(loans: Loans, model: Model) -> ScoredLoans | None:
    """Score all the applicants, if there is a table of them."""
    applicants = loans.applicants
    if not applicants:
        return None
    assessor = Assessor(loans.schema, (), model)
    probability = model.probability(applicants.X)
    # Applicants have neither outcomes nor groups. Only their decisions are ever counted.
    zeros = np.zeros(len(applicants.X), np.int64)
    return ScoredLoans(
        loans=Loans(loans.schema, applicants.X, y=zeros, groups=zeros),
        probability=probability,
        referred=applicants.referred,
        worst=assessor.worst(assessor.screen.apply(applicants.X), probability),
    )


def choose_champion(contenders: dict[str, Calibrated], settings: Settings) -> str:
    """Take the model that the settings name, or else the one with the lowest loss.

    A champion must keep the declared directions. One that keeps all directions is preferred.
    """
    eligible = [name for name, entry in contenders.items() if entry.model.keeps_directions]
    if settings.champion in eligible:
        return str(settings.champion)
    if settings.champion or not eligible:
        refused = settings.champion or ", ".join(contenders)
        raise InvalidSetting(
            f"{refused} is not sure to follow the directions that you declared, so it cannot be "
            "champion. Use boosted, scorecard or blend."
        )
    bound = [name for name in eligible if contenders[name].model.bound]
    return min(bound or eligible, key=lambda name: contenders[name].loss)
