"""Change what is live, checking first that the service will be able to follow."""

from dataclasses import replace
from pathlib import Path

from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidSetting
from loanscore.registry import approvals, proposals
from loanscore.registry.consequences import Consequences
from loanscore.registry.deployment import Deployment
from loanscore.registry.evidence import Backtester
from loanscore.registry.history import Author
from loanscore.registry.loading import LoadedVersion
from loanscore.registry.planning import (
    Promoted,
    Wish,
    carried_out,
    cutoff_chosen_at_training,
    deployment_of,
    planned,
    strategy_if_promoted,
    without_test,
)
from loanscore.registry.proposals import Proposed
from loanscore.registry.registry import Promotions, Registry
from loanscore.registry.storage import load_version
from loanscore.strategy.reading import WrittenStrategy
from loanscore.version.version import Version


def adopt_first(registry: Registry, version: Version) -> bool:
    """Put a new version live if no other is, and say whether it did.

    It does not if the version's report rejects it, or if approvals are required.
    """
    with registry.locked() as current:
        if current.live:
            return False
        if approvals.are_required(registry, current):
            registry.write(approvals.with_inherited_requirement(registry, current))
            return False
        if version.summary.rejection:
            return False
        strategy = cutoff_chosen_at_training(version, version.champion)
        live = Deployment(version.name, version.champion, strategy)
        changed = replace(current, stack=(live,))
        registry.write(changed.with_change("promote", live, Author(why="the first version")))
        return True


def promote(
    registry: Registry,
    name: str | None,
    *,
    model: str | None = None,
    cutoff: float | None = None,
    strategy_file: Path | None = None,
    share: float | None = None,
    accept_new_inputs: bool = False,
    author: Author | None = None,
    backtester: Backtester | None = None,
) -> Promoted | Proposed:
    """With no name, the live version stays and only its model or strategy changes.

    With a share, it starts a test on that share of applications, and what is live stays live.
    Where approvals are required it only proposes. The author then needs a key, and `backtester`
    adds to the evidence.
    """
    author = author or Author()
    wish = Wish(
        version=name,
        model=model,
        cutoff=cutoff,
        strategy=WrittenStrategy.in_file(strategy_file) if strategy_file else None,
        share=share,
        accept_new_inputs=accept_new_inputs,
    )
    with registry.locked() as current:
        plan = planned(registry, current, wish)
        if not (plan.action and approvals.are_required(registry, current)):
            changed, promoted = carried_out(current, plan, author)
            if plan.action:
                registry.write(changed)
            return promoted
    # A back-test takes a while, and must not keep a rollback waiting for the lock.
    draft = proposals.drafted(registry, current, plan, author, backtester)
    return proposals.submit(registry, draft)


def rollback(registry: Registry, author: Author | None = None) -> Promoted:
    """Go back to what was live before. Neither approvals nor what callers must send hold it up.

    If a test is running, it ends that test and undoes nothing else. What is undone leaves the
    stack, so no later rollback can bring it back.
    """
    author = author or Author()
    with registry.locked() as current:
        if current.test:
            changed, promoted = without_test(current, author)
            registry.write(changed)
            return promoted
        stack = current.stack
        # A registry from release 0.1 may have the same promotion twice in a row.
        while stack and stack[-1] == current.live:
            stack = stack[:-1]
        if not stack:
            raise InvalidSetting(
                "There is no earlier promotion to go back to. To change the version, run: "
                + registry.command("promote VERSION")
            )
        live = stack[-1]
        version = load_version(registry.folder(live.version))
        notes = Consequences(registry, current.live, live, version).notes()
        if current.requirement and not _was_approved(current, live):
            notes.append(
                "It first went live before approvals were required, so nobody approved it."
            )
        changed = replace(current, stack=stack)
        registry.write(changed.with_change("rollback", live, author))
    return Promoted(live, notes)


def _was_approved(current: Promotions, deployment: Deployment) -> bool:
    approved = [one["change"] for one in current.proposals if one["state"] == "approved"]
    promoted = [change["deployment"] for change in approved if change["action"] == "promote"]
    return deployment.as_json() in promoted


def set_shadow(
    registry: Registry,
    name: str | None,
    *,
    model: str | None = None,
    strategy_file: Path | None = None,
    author: Author | None = None,
) -> Deployment | None:
    """Have a second version or strategy score live traffic too. With neither, stop the shadow.

    A shadow decides nothing, so it needs no approval.
    """
    with registry.locked() as current:
        shadow = None
        if name or strategy_file:
            version = load_version(registry.folder(registry.version_named(name)))
            wish = Wish(
                model=model or (version.champion if name else None),
                strategy=WrittenStrategy.in_file(strategy_file) if strategy_file else None,
            )
            wished_for = deployment_of(registry, current, version, wish)
            shadow = replace(wished_for, pinned=bool(strategy_file))
        # Deployments are equal whether or not they are pinned, so that is compared too.
        is_repinned = shadow and current.shadow and shadow.pinned != current.shadow.pinned
        if shadow != current.shadow or is_repinned:
            changed = replace(current, shadow=shadow)
            registry.write(changed.with_change("shadow", shadow, author or Author()))
    return shadow


def as_promoted(registry: Registry, loaded: LoadedVersion) -> Decider:
    """A version as it is served, or as it would be after a plain `promote`."""
    current, version = registry.promotions(), loaded.version
    strategy = strategy_if_promoted(registry, current, version, loaded.served_model)
    return loaded.decider(strategy=strategy)
