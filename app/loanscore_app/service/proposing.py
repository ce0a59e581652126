"""Proposals as the commands and the routes both see them: which key may do what, and the evidence.

The registry knows only the names of keys. Here it is made sure that a name stands for a person.
"""

from itertools import permutations

from loanscore.deciding.decider import Decider
from loanscore.errors import AccessDenied, ProposalRefused, UnusableData
from loanscore.offline.backtest import Backtest
from loanscore.registry import proposals
from loanscore.registry.evidence import Evidence, stored_evidence
from loanscore.registry.history import Author, Proposal
from loanscore.registry.products import shown_name
from loanscore.registry.proposals import Draft, Proposed, Settled
from loanscore.registry.registry import Registry
from loanscore_app.log.accesses import note_access
from loanscore_app.log.database import Database
from loanscore_app.monitoring.recent_backtest import recent_backtest
from loanscore_app.service.keys import GIVEN_PREFIX, Key, Keys, digest
from loanscore_app.settings import ServiceSettings

_HOLDER_OF_GIVEN_KEYS = "LOANSCORE_API_KEYS"
"""Replacing a key in the settings renames it. So all such keys count as one person."""


class ShownProposal(Proposal):
    evidence: Evidence | None
    """It is null if its file is lost, and for a settled proposal in a list."""


class NewProposal(ShownProposal):
    proposal: str
    """Its id."""


def shown(registry: Registry, proposal: Proposal) -> ShownProposal:
    return {**proposal, "evidence": stored_evidence(registry, proposal["evidence_sha256"])}


def shown_as_new(registry: Registry, proposal: Proposal) -> NewProposal:
    return {"proposal": proposal["id"], **shown(registry, proposal)}


def listed(registry: Registry) -> list[ShownProposal]:
    """Every proposal, oldest first."""
    return [
        shown(registry, one) if one["state"] == "open" else {**one, "evidence": None}
        for one in registry.promotions().proposals
    ]


def key_with_secret(registry: Registry, secret: str) -> Key:
    """The stored key that somebody has given to a command, if it is still in force."""
    hashed = digest(secret.strip().encode(errors="replace"))
    key = next((key for key in Keys(registry).stored() if key.digest == hashed), None)
    if not key:
        raise AccessDenied(
            "This registry has no such key. A command takes only a key that was made with: "
            "loanscore keys create NAME"
        )
    if key.revoked_at:
        raise AccessDenied(f"The key {key.name} was revoked at {key.revoked_at}.")
    if key.expired:
        raise AccessDenied(f"The key {key.name} expired at {key.expires_at}. Ask for a new one.")
    return key


class Holder:
    """The holder of a key, at work on one product's proposals."""

    def __init__(
        self,
        registry: Registry,
        key: Key,
        *,
        why: str,
        by: str | None = None,
        is_remote: bool = False,
    ) -> None:
        if not key.covers(registry.product):
            product = shown_name(registry.product)
            raise AccessDenied(f"The key {key.name} is not for the product {product}.")
        self._registry = registry
        self._key = key
        is_from_the_settings = key.name.startswith(GIVEN_PREFIX) and not key.created_at
        self._author = Author(
            by=by or (key.name if is_from_the_settings else None),
            why=why,
            key=_HOLDER_OF_GIVEN_KEYS if is_from_the_settings else key.name,
            key_made_at=key.created_at,
            is_remote=is_remote,
        )

    def author(self, scope: str) -> Author:
        """Whom the registry is to record, for an act that needs this scope."""
        if not self._key.allows(scope):
            raise AccessDenied(f"The key {self._key.name} lacks the scope `{scope}`.")
        return self._author

    def submit(self, draft: Draft) -> Proposed:
        self._require_reach(draft.proposal)
        return proposals.submit(self._registry, draft)

    def approve(self, proposal_id: str) -> Settled:
        author = self.author("approve")
        proposal = self._within_reach(proposal_id)
        if proposal["state"] == "open" and self._has_lost_its_key(proposal):
            raise ProposalRefused(
                f"The key {proposal['key']}, which proposed {proposal['id']}, has been revoked. "
                "Reject the proposal. If the change is still wanted, propose it again."
            )
        return proposals.approve(self._registry, proposal_id, author)

    def reject(self, proposal_id: str) -> Settled:
        author = self.author("approve")
        self._within_reach(proposal_id)
        return proposals.reject(self._registry, proposal_id, author)

    def withdraw(self, proposal_id: str) -> Settled:
        return proposals.withdraw(self._registry, proposal_id, self.author("propose"))

    def _within_reach(self, proposal_id: str) -> Proposal:
        proposal = proposals.find(self._registry, self._registry.promotions(), proposal_id)
        self._require_reach(proposal)
        return proposal

    def _require_reach(self, proposal: Proposal) -> None:
        if proposal["change"]["ends"] == "all products" and self._key.products is not None:
            raise AccessDenied(
                f"This concerns all products, and the key {self._key.name} is only for some."
            )

    def _has_lost_its_key(self, proposal: Proposal) -> bool:
        """A key that has leaked is revoked, and what it proposed must not outlive that."""
        proposers_key = (proposal["key"], proposal["key_made_at"])
        stored = Keys(self._registry).stored()
        return any(key.revoked_at for key in stored if (key.name, key.created_at) == proposers_key)


def backtest_on_the_log(
    database: Database,
    live: Decider,
    proposed: Decider,
    *,
    settings: ServiceSettings,
    who: str,
    request_id: str = "",
) -> Backtest:
    """Back-test a proposal on the log's latest applications, and record that as an access."""
    no_applications = UnusableData("The log has no applications to try it on.")
    if not database.exists:
        raise no_applications
    try:
        result = recent_backtest(database, live, proposed, since=0, settings=settings)
    except UnusableData:
        raise no_applications from None
    what = proposed.strategy.id
    note_access(database, who, "backtest", what=what, count=result["rows"], request_id=request_id)
    return result


def has_two_people(registry: Registry) -> bool:
    """Whether some key could propose a change to this product, and one of another name approve."""
    in_force = [key for key in Keys(registry).stored() if not (key.revoked_at or key.expired)]
    own = [key for key in in_force if key.covers(registry.product)]
    return any(
        first.allows("propose")
        and second.allows("approve")
        and not proposals.is_same_name(first.name, second.name)
        for first, second in permutations(own, 2)
    )
