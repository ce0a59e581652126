"""What the models make of all who apply, with reject inference and without it."""

from loanscore.statistics import auc
from loanscore.version.figures import AllApplicants, Inference
from loanscore_training.fitting.champion import calibrated
from loanscore_training.fitting.run import Run
from loanscore_training.recipes.boosted import Boosted, Inferred, Uninferred


def all_applicants(run: Run) -> AllApplicants | None:
    """The figures of the table of applicants, or None if training was given no such table."""
    scored = run.tested.arriving
    applicants = run.audit.loans.applicants
    if not (scored and applicants):
        return None
    assumption = (
        f"A rejected applicant's odds of default are taken to be {run.book.settings.reject_odds:g} "
        "times those of a like borrower. No outcome in the table can check that."
    )
    model_with_inference = Boosted.name if Boosted.name in run.contenders else Inferred.name
    return AllApplicants(
        approval_rate=float(scored.approved(run.strategy).mean()),
        referred_share=float(scored.referrals(run.strategy).mean()),
        expected_default_rate=float(scored.probability.mean()),
        rows=len(scored.loans),
        rejected_share=float(applicants.rejected.mean()),
        never_lent_to=run.audit.never_lent_to,
        assumption=assumption,
        with_inference=_figures_of(run, model_with_inference),
        without_inference=_figures_of(run, Uninferred.name),
    )


def _figures_of(run: Run, name: str) -> Inference:
    # A model that was fitted only for this comparison has not been calibrated yet.
    entry = run.contenders.get(name) or calibrated(name, run.fitted[name], run.search)
    applicants = entry.out_of_fold.arriving
    assert applicants
    test = run.test.loans
    risk = entry.model.probability(test.X)
    return Inference(
        auc=auc(test.y, risk, test.weight).value,
        brier=test.mean((risk - test.y) ** 2),
        expected_default_rate=float(applicants.probability.mean()),
        approval_rate=float(applicants.approved(run.strategy).mean()),
    )
