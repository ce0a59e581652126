"""The stored form of a field, in which the members of all its parts stand side by side.

Both a version's manifest and a saved pipeline hold this form.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from loanscore.schema.field_parts import (
    FieldWording,
    GapRule,
    ReadingRules,
    ReferralRules,
    TrainingStatistics,
)

PART_TYPES: dict[str, Any] = {
    "reading": ReadingRules,
    "seen": TrainingStatistics,
    "referral": ReferralRules,
    "wording": FieldWording,
}
"""The type of each part, by the name that the part has in a field."""
_PART_OF_MEMBER = {
    member.name: part for part, part_type in PART_TYPES.items() for member in fields(part_type)
}

_SHARED_MEMBERS = "name label gaps required gap_rule probes typical direction sentences kind"
_OWN_MEMBERS = {
    "number": (
        "low high sizes limits whole unit decimal grouped codes rare_codes least_size backwards "
        "words moved strays"
    ),
    "category": "categories rare ordered",
    "date": "low high limits day_first",
}
"""What each kind of field stores after the shared members, in the order of the manifest."""
_OPTIONAL_WORDING = ("meaning", "named_like", "counts_inquiries", "bare_names")
_OPTIONAL_OF_DATES = ("short_digits", "blanks", "whole_months")
"""These are stored only where a field has them."""


def _stored_members(kind: str) -> list[str]:
    return [*_SHARED_MEMBERS.split(), *_OWN_MEMBERS[kind].split()]


def flattened(field: Any) -> dict[str, Any]:
    """A field's stored form."""
    flat = {}
    for member in _stored_members(field.kind):
        part = _PART_OF_MEMBER.get(member)
        owner = getattr(field, part) if part else field
        flat[member] = getattr(owner, member)
    flat["gap_rule"] = flat["gap_rule"].value
    for member in _OPTIONAL_WORDING:
        if value := getattr(field.wording, member):
            flat[member] = value
    for member in _OPTIONAL_OF_DATES if field.kind == "date" else ():
        if value := getattr(field, member):
            flat[member] = value
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The members of a stored form, with those of each part gathered under the part's name.

    An earlier release stored fewer members. Those that are absent are left to their defaults.
    """
    members: dict[str, Any] = {"seen": {}, "referral": {}, "wording": {}}
    for member in _stored_members(flat["kind"]):
        if member in flat:
            part = _PART_OF_MEMBER.get(member)
            owner = members.setdefault(part, {}) if part else members
            owner[member] = flat[member]

    members |= {member: flat[member] for member in _OPTIONAL_OF_DATES if member in flat}
    members["referral"]["gap_rule"] = GapRule(flat.get("gap_rule", GapRule.SCORED))
    members["wording"] |= {member: flat[member] for member in _OPTIONAL_WORDING if member in flat}
    members["wording"]["counts_inquiries"] = _counts_inquiries(flat)
    return members


def _counts_inquiries(flat: Mapping[str, Any]) -> bool:
    """Whether a stored field counts credit inquiries. The flag is stored only where it is true.

    Release 0.2.0 stored no flag, and knew such an input by a word in its sentence. The notices of
    its versions must go on naming the same factors.
    """
    if flat.get("counts_inquiries"):
        return True
    sentences = dict(flat.get("sentences", ()))
    return "inquiries" in sentences.get("high", "")
