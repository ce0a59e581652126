"""Propose a change, and have a second person settle it.

A proposal and what is live stand in one file. So an approval and its promotion are one rename under
one lock, and of two approvals at once the second finds the proposal settled.
"""

import hashlib
import os
import secrets
import unicodedata
from dataclasses import replace
from typing import NamedTuple

from loanscore.errors import AccessDenied, NotFound, ProposalRefused, RegistryUnwritable, quoted
from loanscore.registry import approvals
from loanscore.registry.evidence import (
    Backtester,
    Evidence,
    checksum_of_evidence,
    evidence_for,
    keep_evidence,
    no_evidence,
)
from loanscore.registry.history import Author, Proposal, ProposalState, ProposedChange
from loanscore.registry.manifest import MANIFEST, verified
from loanscore.registry.planning import Plan, Promoted, carried_out, planned_again
from loanscore.registry.registry import Promotions, Registry

_MOST_OPEN = 100


class Draft(NamedTuple):
    """A proposal that is not stored yet."""

    proposal: Proposal
    evidence: Evidence
    planned_on: Promotions
    plan: Plan | None


class Proposed(NamedTuple):
    proposal: Proposal
    is_repeat: bool
    """Whether its author had proposed just this already, so that nothing new was stored."""


class Settled(NamedTuple):
    proposal: Proposal
    is_repeat: bool = False
    """Whether the same person had settled it so already, and nothing has changed now."""
    promoted: Promoted | None = None
    faults: tuple[str, ...] = ()


def drafted(
    registry: Registry,
    current: Promotions,
    plan: Plan,
    author: Author,
    backtester: Backtester | None,
) -> Draft:
    """A proposal to carry out a plan, with its evidence."""
    _require_key(author)
    if not plan.action:
        raise ProposalRefused("That is in force already, so there is nothing to propose.")
    change = ProposedChange(
        action=plan.action,
        deployment=plan.deployment.as_json(),
        version_sha256=_checksum_of_version(registry, plan.version.name),
        share=plan.share,
        accept_new_inputs=bool(plan.confirmed),
        ends=None,
    )
    evidence = evidence_for(registry, current, plan, backtester)
    return Draft(_new_proposal(current, change, evidence, author), evidence, current, plan)


def drafted_end(registry: Registry, author: Author) -> Draft:
    """A proposal to end the requirement for approvals."""
    current = registry.promotions()
    change = ProposedChange(
        action="end approvals",
        deployment=None,
        version_sha256=None,
        share=None,
        accept_new_inputs=False,
        ends=approvals.requirement_to_end(registry, current),
    )
    _require_key(author)
    evidence = no_evidence()
    return Draft(_new_proposal(current, change, evidence, author), evidence, current, plan=None)


def _new_proposal(
    current: Promotions, change: ProposedChange, evidence: Evidence, author: Author
) -> Proposal:
    return {
        # The letter keeps a spreadsheet from reading the id as a number.
        "id": f"p-{secrets.token_hex(4)}",
        "state": "open",
        **author.signature(),
        "change": change,
        "against": current.live.as_json() if current.live else None,
        "key_made_at": author.key_made_at,
        "evidence_sha256": checksum_of_evidence(evidence),
        "settled": None,
    }


def submit(registry: Registry, draft: Draft) -> Proposed:
    """Store a proposal, unless its author has just the same one open."""
    require_writable(registry)
    new, before = draft.proposal, draft.planned_on
    with registry.locked() as current:
        if (current.live, current.changes_of_live) != (before.live, before.changes_of_live):
            raise ProposalRefused(
                "What is live changed while the evidence was gathered. Propose it again."
            )
        still_open = [one for one in current.proposals if one["state"] == "open"]
        for earlier in still_open:
            if _repeats(new, earlier):
                return Proposed(earlier, is_repeat=True)
        if len(still_open) >= _MOST_OPEN:
            raise ProposalRefused(
                f"{_MOST_OPEN} proposals are open already. Reject or withdraw some of them."
            )
        if draft.plan and draft.plan.deployment.stored_strategy:
            registry.keep(draft.plan.deployment.stored_strategy)
        keep_evidence(registry, draft.evidence)
        noted = approvals.with_inherited_requirement(registry, current)
        registry.write(replace(noted, proposals=(*noted.proposals, new)))
    return Proposed(new, is_repeat=False)


def _repeats(new: Proposal, earlier: Proposal) -> bool:
    is_same_key = (new["key"], new["key_made_at"]) == (earlier["key"], earlier["key_made_at"])
    return is_same_key and (new["change"], new["why"]) == (earlier["change"], earlier["why"])


def find(registry: Registry, current: Promotions, proposal_id: str) -> Proposal:
    for proposal in current.proposals:
        if proposal["id"] == proposal_id.strip().lower():
            return proposal
    raise NotFound(
        f"There is no proposal {quoted(proposal_id)}. See: {registry.command('approvals list')}"
    )


def approve(registry: Registry, proposal_id: str, author: Author) -> Settled:
    """Carry out exactly what was proposed, if it still passes every check."""
    require_writable(registry)
    with registry.locked() as current:
        proposal = find(registry, current, proposal_id)
        if is_same_name(_require_key(author), proposal["key"]):
            raise AccessDenied(
                f"{proposal['id']} was proposed by {proposal['key']}, so a key of another name "
                "must approve it."
            )
        if _is_repeat(proposal, "approved", author):
            return Settled(proposal, is_repeat=True)
        # It is settled first, so that it does not lapse by its own promotion.
        changed, approved = _with_settled(current, proposal, "approved", author)
        signed = replace(author, why=proposal["why"])
        deployment = proposal["change"]["deployment"]
        if not deployment:
            return Settled(
                approved, faults=tuple(approvals.end(registry, changed, signed, approved))
            )

        checksum = _checksum_of_version(registry, deployment["version"])
        if checksum != proposal["change"]["version_sha256"]:
            raise ProposalRefused(
                f"Version {deployment['version']} is not as it was when it was proposed. Propose "
                "it again."
            )
        plan = planned_again(registry, current, proposal)
        changed, promoted = carried_out(changed, plan, signed, approved)
        registry.write(changed)
    return Settled(approved, promoted=promoted)


def reject(registry: Registry, proposal_id: str, author: Author) -> Settled:
    return _close(registry, proposal_id, "rejected", author)


def withdraw(registry: Registry, proposal_id: str, author: Author) -> Settled:
    proposal = find(registry, registry.promotions(), proposal_id)
    if not is_same_name(_require_key(author), proposal["key"]):
        raise AccessDenied(
            f"Only {proposal['key']} can withdraw {proposal['id']}. A key with the scope "
            "`approve` can reject it."
        )
    return _close(registry, proposal_id, "withdrawn", author)


def _close(registry: Registry, proposal_id: str, state: ProposalState, author: Author) -> Settled:
    require_writable(registry)
    with registry.locked() as current:
        proposal = find(registry, current, proposal_id)
        if _is_repeat(proposal, state, author):
            return Settled(proposal, is_repeat=True)
        changed, closed = _with_settled(current, proposal, state, author)
        registry.write(changed)
    return Settled(closed)


def _is_repeat(proposal: Proposal, state: ProposalState, author: Author) -> bool:
    """Whether this person has settled it so before. It raises if it was settled otherwise."""
    key, settled = _require_key(author), proposal["settled"]
    if not settled:
        return False
    if proposal["state"] == "lapsed":
        raise ProposalRefused(
            f"{proposal['id']} has lapsed, since {settled['by']} changed what is in force at "
            f"{settled['at']}. Propose it again, so that its evidence is up to date."
        )
    if proposal["state"] != state or not is_same_name(key, settled["key"]):
        raise ProposalRefused(
            f"{proposal['id']} was {proposal['state']} already, by {settled['key']} at "
            f"{settled['at']}. Nothing has changed now."
        )
    return True


def _with_settled(
    current: Promotions, proposal: Proposal, state: ProposalState, author: Author
) -> tuple[Promotions, Proposal]:
    settled: Proposal = proposal | {"state": state, "settled": author.signature()}
    proposals = tuple(settled if one is proposal else one for one in current.proposals)
    return replace(current, proposals=proposals), settled


def is_same_name(one: str, other: str) -> bool:
    """Whether two keys' names differ only in case, accents, spaces or punctuation."""
    return _letters_of(one) == _letters_of(other)


def _letters_of(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).casefold()
    return "".join(character for character in plain if character.isalnum())


def require_writable(registry: Registry) -> None:
    if registry.root.exists() and not os.access(registry.root, os.W_OK):
        raise RegistryUnwritable(
            "The registry is read-only here, so no proposal can be made or settled. Run "
            "`loanscore promote` or `loanscore approvals` where it can be written, or mount it "
            "writable."
        )


def _require_key(author: Author) -> str:
    if not author.key:
        raise AccessDenied(
            "Approvals are required, so this needs a key in your own name. Give it with --key, or "
            "as LOANSCORE_KEY."
        )
    return author.key


def _checksum_of_version(registry: Registry, name: str) -> str:
    return hashlib.sha256(verified(registry.folder(name), MANIFEST)).hexdigest()
