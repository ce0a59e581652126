"""The letter that tells an applicant of a decline, from the lender's own template."""

from typing import Any

import numpy as np
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from scipy.special import logit

from loanscore.deciding.decider import Decider
from loanscore.errors import DamagedVersion
from loanscore.registry.registry import STOCK_NOTICE, Registry
from loanscore_app.errors import Conflicting
from loanscore_app.log.logged import Logged
from loanscore_app.log.records import LoggedRecord, Review


def _as_money(amount: object) -> object:
    if isinstance(amount, int | float):
        return f"{amount:,.2f}".removesuffix(".00")
    return amount


def _as_percent(share: float) -> str:
    return f"{100 * share:.6g}%"


_TEMPLATES = ImmutableSandboxedEnvironment(autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters |= {"money": _as_money, "percent": _as_percent}
_DATE_LENGTH = len("2027-01-31")


def notice(registry: Registry, logged: Logged, review: Review | None, decider: Decider) -> str:
    """The letter as a page of HTML. `decider` is the one that made the decision."""
    _require_a_decline(logged.record, review)
    own = registry.notice_file
    file = own if own.exists() and own.stat().st_size else STOCK_NOTICE
    facts = _facts(logged, review, decider)
    try:
        return _TEMPLATES.from_string(file.read_text("utf-8-sig")).render(facts).lstrip()
    except (TemplateError, UnicodeError, OSError, TypeError, ValueError) as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise DamagedVersion(
            f"{file.name}{line} cannot be used: {error}. Mend or remove it."
        ) from None


def _require_a_decline(answer: LoggedRecord, review: Review | None) -> None:
    if "trial" in answer:
        raise Conflicting("This is a trial. It declined nobody, and so has no notice.")
    final_decision = review["decision"] if review else answer["decision"]
    if final_decision == "approve":
        raise Conflicting("A notice is for a decline. This application was approved.")
    if final_decision == "refer":
        raise Conflicting(
            "A notice is for a decline. This application was referred, and nobody has ruled on it "
            "yet."
        )
    if review and answer["decision"] == "approve" and not review["reasons"]:
        raise Conflicting(
            "Only its reviewer knows why this approval was declined. Send that review again, with "
            "`reasons` for the applicant."
        )


def _facts(logged: Logged, review: Review | None, decider: Decider) -> dict[str, Any]:
    """What the template may name."""
    answer = logged.explained(decider)
    # A review's `why` is the lender's own note, and is never printed.
    reviewers_reasons = review["reasons"] if review else []
    issued_reasons = list(dict.fromkeys(reason["text"] for reason in answer["reasons"]))
    finally_decided_at = review["at"] if review else answer["decided_at"]
    return {
        "id": answer["id"],
        "decision_id": answer["decision_id"],
        "date": finally_decided_at[:_DATE_LENGTH],
        "reasons": reviewers_reasons or issued_reasons,
        "offer": None if review else answer.get("offer"),
        "score": answer["score"],
        "score_range": _score_range(decider, answer["score"]),
        "score_date": answer["decided_at"][:_DATE_LENGTH],
        "key_factors": _key_factors(logged, decider),
        "inputs": answer["inputs"],
    }


def _score_range(decider: Decider, own_score: int) -> tuple[int, int]:
    """The lowest and highest among the test rows' scores and the applicant's own."""
    version = decider.version
    tested = version.scale.points(logit(version.baseline.expected(decider.name)))
    scores = np.rint([*tested[np.isfinite(tested)], own_score])
    return int(scores.min()), int(scores.max())


def _key_factors(logged: Logged, decider: Decider) -> list[str]:
    """The score's own reasons, whatever decided the application."""
    decisions = decider.decide(logged.application(decider.schema))
    (factors,) = decider.key_factors(decisions).tolist()
    return [reason["text"] for reason in factors or []]
