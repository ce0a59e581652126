"""The letter that tells an applicant of a decline, from the lender's own template."""

from typing import Any

import numpy as np
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from scipy.special import logit

from loanscore.deciding.decider import Decider
from loanscore.deciding.decisions import Record
from loanscore.deciding.explanations import MOST_REASONS
from loanscore.errors import DamagedVersion
from loanscore.registry.registry import STOCK_NOTICE, Registry
from loanscore_app.errors import Conflicting
from loanscore_app.log.logged import Logged
from loanscore_app.log.reviews import Review

_TEMPLATES = ImmutableSandboxedEnvironment(autoescape=True, undefined=StrictUndefined)
_TEMPLATES.filters |= {
    "money": lambda n: f"{n:,.2f}".removesuffix(".00") if isinstance(n, int | float) else n,
    "percent": lambda share: f"{100 * share:.6g}%",
}


def notice(registry: Registry, logged: Logged, review: Review | None, decider: Decider) -> str:
    final = (review or logged.record)["decision"]
    if "trial" in logged.record:
        raise Conflicting("This is a trial. It declined nobody, and so has no notice.")
    if (
        review
        and logged.record["decision"] == "approve"
        and final == "decline"
        and not review["reasons"]
    ):
        raise Conflicting(
            "Only its reviewer knows why this approval was declined. Send that review again, with "
            "`reasons` for the applicant."
        )
    if final != "decline":
        state = "approved" if final == "approve" else "referred, and nobody has ruled on it yet"
        raise Conflicting(f"A notice is for a decline. This application was {state}.")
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


def _facts(logged: Logged, review: Review | None, decider: Decider) -> dict[str, Any]:
    answer = logged.explained(decider)
    reasons = list(dict.fromkeys(reason["text"] for reason in answer["reasons"]))
    if review and review["reasons"]:  # Its `why` is the lender's own note, and is never printed.
        reasons = review["reasons"]
    tested = decider.version.scale.points(logit(decider.version.baseline.expected(decider.name)))
    scores = np.rint([*tested[np.isfinite(tested)], answer["score"]])
    return {
        "id": answer["id"],
        "decision_id": answer["decision_id"],
        "date": (review["at"] if review else answer["decided_at"])[:10],
        "reasons": reasons,
        "offer": None if review else answer.get("offer"),
        "score": answer["score"],
        "score_range": (int(scores.min()), int(scores.max())),
        "score_date": answer["decided_at"][:10],
        "key_factors": _key_factors(logged, answer, decider),
        "inputs": answer["inputs"],
    }


def _key_factors(logged: Logged, answer: Record, decider: Decider) -> list[str]:
    """The model's own reasons. The number of inquiries is named too, whenever it cost points."""
    own = [reason for reason in answer["reasons"] if reason["code"] not in answer.get("rules", ())]
    if own and len(own) < len(answer["reasons"]) == MOST_REASONS:  # Rules took the others' places.
        (found,) = decider.key_factors(decider.decide(logged.application(decider.schema))).tolist()
        own += (found or [])[len(own) :]
    factors, named = [r["text"] for r in own], {name for r in own for name in r["features"]}
    costly = {part["feature"] for part in answer["contributions"] if part["points"] < 0} - named
    inquiries = [
        dict(field.wording.sentences)["high"]
        for field in decider.version.schema.fields
        if field.wording.counts_inquiries and field.name in costly
    ]
    return list(dict.fromkeys(factors + inquiries[:1]))
