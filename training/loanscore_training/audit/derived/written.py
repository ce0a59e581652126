"""Judge the lender's own formulas. One over a protected column or a leak is one itself."""

from collections.abc import Iterator, Mapping

from loanscore.formulas.formula import Formula, IsAmong
from loanscore.messages import Message, Option
from loanscore.version.audit_summary import Finding
from loanscore_training.audit.derived.list_fields import ExaminedList
from loanscore_training.audit.first_sight import excluded, refuse_to_keep_protected
from loanscore_training.audit.selection import is_overridden
from loanscore_training.settings import Settings

_WHAT_IT_IS = {
    "protected": "is protected",
    "leak": "is a leak",
    "lenders_own": "the lender sets",
    "weight": "is a weight",
    "identifier": "is an identifier",
}
"""The findings that pass from a field to a formula over it. The gravest comes first."""


def findings_against(
    name: str,
    formula: Formula,
    withheld: Mapping[str, Finding],
    lists: Mapping[str, ExaminedList],
    settings: Settings,
) -> Iterator[Finding]:
    """All that speaks against a formula, before its values are looked at."""
    if name in settings.exclude:
        yield from filter(None, [excluded(name, settings)])
    if name in settings.protected:
        yield Finding(name, "protected", Message("It was named with ", Option("protected"), "."))

    of_fields = [withheld[field] for field in formula.names if field in withheld]
    for use in formula.record_uses:
        examined = lists[use.list_name]
        finding = examined.findings.get(use.name)
        if finding and not is_overridden(finding, settings):
            of_fields.append(finding)
        is_allowed = f"{use.list_name}.{use.name}" in settings.use_protected
        for label in use.values if isinstance(use, IsAmong) and not is_allowed else ():
            if examined.is_protected_kind(str(label)):
                why = f"Its formula names {label!r}, which gives a protected attribute away."
                refuse_to_keep_protected(name, why, settings)
                yield Finding(name, "protected", why)

    for kind, what in _WHAT_IT_IS.items():
        for finding in of_fields:
            if finding.kind == kind:
                why = f"Its formula names {finding.column}, which {what}."
                if kind == "protected":
                    refuse_to_keep_protected(name, why, settings)
                yield Finding(name, finding.kind, why)
