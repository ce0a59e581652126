"""Find what a notice lacks, and mark a page that must not be sent."""

import re

from markupsafe import Markup

from loanscore.registry.notice_settings import NoticeSettings
from loanscore_app.service.notices.facts import NoticeFacts

_LENDERS_DETAILS = {
    "creditor": "Your name",
    "address": "Your address",
    "agency": "The name and address of the agency that oversees you",
}
_NAMES_FROM_SETTINGS = {*_LENDERS_DETAILS, "currency", "offer_expires", "bureau", "addressee"}
_EARLIER_PLACEHOLDERS = (
    "[The creditor's name]",
    "[The creditor's address]",
    "[The name and address of the federal agency that oversees the creditor]",
)
"""What the template of release 0.2.0 had for the lender to fill in."""

_START_OF_BODY = re.compile(r"<body\b[^>]*>", re.IGNORECASE)
# A fixed element is printed on every sheet. Printers leave out backgrounds, so none is relied on.
_BANNER = Markup("""
<style>
  .not-to-send {{ border: 3px solid #a00; margin: 1em 0; padding: 0 1em; color: #111; background: #fff; font: 11pt/1.4 sans-serif }}
  @media print {{
    .not-to-send::after {{ content: "{watermark}"; position: fixed; top: 40%; left: 0; right: 0; text-align: center; font: bold 90pt sans-serif; color: #a00; opacity: 0.2; transform: rotate(-30deg) }}
  }}
</style>
<div class="not-to-send" role="note"><p><b>{heading}</b></p>{details}</div>
""")  # noqa: E501


def follows_settings(names_used: set[str]) -> bool:
    """Whether a template takes anything from `[notice]`. If not, it is wholly the lender's own."""
    return not names_used.isdisjoint(_NAMES_FROM_SETTINGS)


def what_is_missing(
    page: str,
    facts: NoticeFacts,
    *,
    names_used: set[str],
    settings: NoticeSettings,
    undescribed: list[str],
    config_name: str,
) -> list[str]:
    """Say what a notice lacks, and where to set it. A template needs only what it names."""
    missing = [
        f"{what}: set {setting} under [notice] in {config_name}."
        for name, (what, setting) in _unset(facts, settings).items()
        if name in names_used
    ]
    if "addressee" in names_used and (unsent := _unsent_addressee_fields(facts, settings)):
        missing.append(
            "The addressee: this application was logged with nothing in one or more of "
            f"{', '.join(unsent)}. Send those fields with each application, or address letters "
            f"yourself and set addressee = false under [notice] in {config_name}."
        )
    if undescribed and follows_settings(names_used):
        missing.append(
            f"A description of {', '.join(undescribed)}, for which this letter has only a column's "
            f"name: reword its sentences under [reasons] in {config_name}. For the next version, "
            "describe it in dictionary.csv."
        )
    text = Markup(page).unescape()
    missing += [
        f"{placeholder}: fill that in, in notice.html."
        for placeholder in _EARLIER_PLACEHOLDERS
        if placeholder in text
    ]
    return missing


def _unset(facts: NoticeFacts, settings: NoticeSettings) -> dict[str, tuple[str, str]]:
    """For each name in a template that has no value: what it is, and the setting that gives it."""
    unset = {
        name: (what, name) for name, what in _LENDERS_DETAILS.items() if not getattr(settings, name)
    }
    if parts := [f"bureau.{part}" for part, text in (facts["bureau"] or {}).items() if not text]:
        unset["bureau"] = "Your credit bureau", f"{', '.join(parts)} (or bureau = false)"
    if settings.addressee and not (settings.addressee.name and settings.addressee.address):
        unset["addressee"] = (
            "The fields that hold the applicant's name and address",
            "addressee.name, addressee.address (or addressee = false)",
        )
    if facts["offer"] and not settings.currency:
        unset["currency"] = "The offer's currency", "currency"
    if facts["offer"] and not settings.offer_days:
        unset["offer_expires"] = "How long the offer stands", "offer_days"
    return unset


def _unsent_addressee_fields(facts: NoticeFacts, settings: NoticeSettings) -> list[str]:
    addressee, fields = facts["addressee"], settings.addressee
    if not (addressee and fields):
        return []
    unsent: list[str] = []
    if not addressee["name"]:
        unsent += fields.name
    if not addressee["address"]:
        first_and_last = dict.fromkeys(fields.address[:1] + fields.address[-1:])
        unsent += [name for line in first_and_last for name in line]
    return unsent


def as_draft(page: str, missing: list[str]) -> str:
    items = Markup().join(Markup("<li>{}</li>").format(sentence) for sentence in missing)
    banner = _BANNER.format(
        watermark="DRAFT",
        heading="DRAFT: do not send this letter. It lacks:",
        details=Markup("<ul>{}</ul>").format(items),
    )
    return _with_banner(page, banner)


def as_preview(page: str) -> str:
    heading = "PREVIEW: this letter has not been issued. Do not send this copy."
    return _with_banner(page, _BANNER.format(watermark="PREVIEW", heading=heading, details=""))


def _with_banner(page: str, banner: str) -> str:
    body = _START_OF_BODY.search(page)
    start = body.end() if body else 0
    return f"{page[:start]}{banner}{page[start:]}"
