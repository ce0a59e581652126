"""What the models make of all who apply, with reject inference and without it."""

from loanscore.statistics import auc
from loanscore.version.summary import AllApplicants, Inference
from loanscore_training.fitting.champion import contender
from loanscore_training.fitting.run import Run
from loanscore_training.recipes.boosted import Boosted, Inferred, Uninferred


def all_applicants(run: Run) -> AllApplicants | None:
    asking, applicants = run.tested.arriving, run.audit.loans.applicants
    if not (asking and applicants):
        return None
    return AllApplicants(
        approval_rate=float(asking.approved(run.strategy).mean()),
        referred_share=float(asking.referrals(run.strategy).mean()),
        expected_default_rate=float(asking.probability.mean()),
        rows=len(asking.loans),
        rejected_share=float(applicants.rejected.mean()),
        never_lent_to=run.audit.never_lent_to,
        assumption=(
            f"A rejected applicant's odds of default are taken to be "
            f"{run.book.settings.reject_odds:g} "
            "times those of a like borrower. No outcome in the table can check that."
        ),
        with_inference=_inference(
            run, Boosted.name if Boosted.name in run.contenders else Inferred.name
        ),
        without_inference=_inference(run, Uninferred.name),
    )


def _inference(run: Run, name: str) -> Inference:
    entry, test = (
        run.contenders.get(name) or contender(name, run.fitted[name], run.search),
        run.test.loans,
    )
    asking, risk = entry.out_of_fold.arriving, entry.model.probability(test.X)
    assert asking
    return Inference(
        auc(test.y, risk, test.weight).value,
        test.mean((risk - test.y) ** 2),
        float(asking.probability.mean()),
        float(asking.approved(run.strategy).mean()),
    )
