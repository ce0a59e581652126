"""Which notice a decision gets. One that is complete is kept when it is first issued."""

from enum import StrEnum
from typing import NamedTuple

from loanscore.errors import DamagedVersion, InvalidSetting
from loanscore.registry.notice_settings import read_notice_settings
from loanscore_app.errors import Conflicting
from loanscore_app.log.ids import iso_time, now
from loanscore_app.log.issued_notices import keep_notice, notices_of
from loanscore_app.log.logged import Logged
from loanscore_app.log.records import LoggedRecord, Review
from loanscore_app.service.notices.drafts import (
    as_draft,
    as_preview,
    follows_settings,
    what_is_missing,
)
from loanscore_app.service.notices.facts import Decline, facts_of
from loanscore_app.service.notices.reasons import grounds_of
from loanscore_app.service.notices.template import Template
from loanscore_app.service.service import Service


class Status(StrEnum):
    ISSUED = "issued"
    PREVIEW = "preview"
    """It is complete, but has not been issued."""
    DRAFT = "draft"
    """It lacks something, and so cannot be issued."""


class Notice(NamedTuple):
    page: str
    status: Status


def issue(service: Service, logged: Logged, review: Review | None, *, who: str) -> Notice:
    """The notice as it was first issued, which may be now. A draft is not kept."""
    decline = _decline_of(logged, review)
    if issued := _issued(service, decline):
        return issued
    at = now()
    page, missing = _write(service, decline, at)
    if missing:
        return Notice(as_draft(page, missing), Status.DRAFT)
    decision_id = logged.record["decision_id"]
    kept = keep_notice(
        service.database, decision_id, page, ruled_at=_occasion(decline), who=who, at=at
    )
    return Notice(kept, Status.ISSUED)


def look(service: Service, logged: Logged, review: Review | None) -> Notice:
    """The notice as it was issued, or else as it would be. Nothing is kept."""
    decline = _decline_of(logged, review)
    return _issued(service, decline) or _preview(service, decline)


def preview_ruling(
    service: Service, logged: Logged, review: Review | None, reasons: list[str]
) -> Notice:
    """The notice that a decline with these reasons would get. Nothing is kept."""
    _refuse_a_trial(logged.record)
    if review and (review["decision"] == "approve" or review["reasons"]):
        raise Conflicting(f"{review['by']} has already ruled on this, and a ruling is final.")
    ruled_at = review["at"] if review else iso_time(now())
    return _preview(service, Decline(logged, ruled_at, reviewers_reasons=reasons))


def _decline_of(logged: Logged, review: Review | None) -> Decline:
    """Raises unless the application stands declined, for reasons that can be told."""
    answer = logged.record
    _refuse_a_trial(answer)
    final_decision = review["decision"] if review else answer["decision"]
    if final_decision == "approve":
        raise Conflicting("A notice is for a decline. This application was approved.")
    if final_decision == "refer":
        raise Conflicting(
            "A notice is for a decline. This application was referred, and nobody has ruled on it "
            "yet."
        )
    if not review:
        return Decline(logged, ruled_at=None, reviewers_reasons=[])
    if answer["decision"] != "decline" and not review["reasons"]:
        raise Conflicting(
            "Only its reviewer knows why this application was declined. Send that review again, "
            "with `reasons` for the applicant."
        )
    # A review's `why` is the lender's own note, and is never printed.
    return Decline(logged, review["at"], reviewers_reasons=review["reasons"])


def _refuse_a_trial(answer: LoggedRecord) -> None:
    if "trial" in answer:
        raise Conflicting("This is a trial. It declined nobody, and so has no notice.")


def _occasion(decline: Decline) -> str | None:
    """A ruling has a notice of its own only if it has reasons of its own."""
    return decline.ruled_at if decline.reviewers_reasons else None


def _issued(service: Service, decline: Decline) -> Notice | None:
    for issued in notices_of(service.database, decline.logged.record["decision_id"]):
        if issued["ruled_at"] == _occasion(decline):
            return Notice(issued["page"], Status.ISSUED)
    return None


def _preview(service: Service, decline: Decline) -> Notice:
    page, missing = _write(service, decline, now())
    if missing:
        return Notice(as_draft(page, missing), Status.DRAFT)
    return Notice(as_preview(page), Status.PREVIEW)


def _write(service: Service, decline: Decline, at: int) -> tuple[str, list[str]]:
    """The page, and a sentence for each thing that it lacks."""
    config_file = service.served.config_file
    try:
        settings = read_notice_settings(config_file)
    except InvalidSetting as error:
        # The fault is in the service's own file, and not in the request.
        raise DamagedVersion(error.message) from None
    template = Template(service.registry.notice_file)
    decider = service.served.decider_of(decline.logged.made_by)

    # Releases before 0.3 guessed at their sentences. A wholly own template has printed them before.
    reword_all = decline.logged.is_from_before_editions and follows_settings(template.names_used)
    grounds = grounds_of(decline.logged, decline.reviewers_reasons, decider, reword_all=reword_all)
    facts = facts_of(decline, grounds, decider, settings, issued_at=iso_time(at))
    page = template.fill(facts)
    missing = what_is_missing(
        page,
        facts,
        names_used=template.names_used,
        settings=settings,
        undescribed=grounds.undescribed,
        config_name=config_file.name,
    )
    return page, missing
