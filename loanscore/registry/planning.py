"""Work out what a promotion comes to, check it, and give the promotions as they are after it.

Nothing here writes. A direct promotion, a proposal and its approval all go through these checks.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from loanscore.errors import InvalidSetting, Unconfirmed
from loanscore.messages import joined_message
from loanscore.registry.consequences import Consequences
from loanscore.registry.deployment import Deployment
from loanscore.registry.history import Author, Proposal, time_now
from loanscore.registry.live_tests import LiveTest, new_test
from loanscore.registry.loading import LoadedVersion
from loanscore.registry.registry import Promotions, Registry
from loanscore.registry.storage import description_of, load_version
from loanscore.strategy.reading import WrittenStrategy, read_strategy
from loanscore.strategy.strategy import Strategy
from loanscore.strategy.suitability import require_fit
from loanscore.version.version import Version


@dataclass(frozen=True, kw_only=True)
class Wish:
    """What somebody asks to have live. Whatever is not given stays as it is."""

    version: str | None = None
    model: str | None = None
    cutoff: float | None = None
    strategy: WrittenStrategy | None = None
    share: float | None = None
    """With a share, it is only tested on that share of applications."""
    accept_new_inputs: bool = False


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A change that has passed every check."""

    action: Literal["promote", "start test", "end test"] | None
    """It is None if nothing would change."""
    deployment: Deployment
    version: Version
    share: float | None
    notes: list[str]
    confirmed: list[str]
    """What would have stopped the change, if it had not been confirmed."""


class Promoted(NamedTuple):
    live: Deployment
    notes: list[str]
    test: LiveTest | None = None
    """The test that is running now."""


def planned(registry: Registry, current: Promotions, wish: Wish) -> Plan:
    if wish.share is not None and not 0 < wish.share < 1:
        raise InvalidSetting(
            f"--share is between 0 and 1, such as 0.1 for a tenth, not {wish.share:g}. To have "
            "all applications decided so, leave it out."
        )
    if wish.cutoff is not None and not 0 < wish.cutoff < 1:
        raise InvalidSetting(f"--cutoff is a probability between 0 and 1, not {wish.cutoff}.")
    version = load_version(registry.folder(registry.version_named(wish.version)))
    new = deployment_of(registry, current, version, wish)
    return _checked(
        registry, current, new, version, share=wish.share, accept_new_inputs=wish.accept_new_inputs
    )


def deployment_of(
    registry: Registry, current: Promotions, version: Version, wish: Wish
) -> Deployment:
    """What a wish comes to, once it is sure that the strategy fits the version."""
    model = wish.model or LoadedVersion(version, current.live, wording={}).served_model
    _require_directions(version, model)
    strategy = strategy_if_promoted(registry, current, version, model)
    if wish.strategy:
        cutoff_in_force = strategy.cutoff if strategy else version.cutoffs[model]
        strategy = read_strategy(wish.strategy, version.scale, cutoff_in_force)
    if wish.cutoff is not None:
        strategy = replace(strategy or Strategy(wish.cutoff), cutoff=wish.cutoff, cutoff_score=None)
    if strategy:
        kept = f"The live strategy does not fit, so give another with --strategy. In {strategy.id}"
        require_fit(strategy, version, wish.strategy.source if wish.strategy else kept)
    return Deployment(version.name, model, strategy)


def planned_again(registry: Registry, current: Promotions, proposal: Proposal) -> Plan:
    """Put exactly what was proposed through the checks once more."""
    change = proposal["change"]
    assert change["deployment"]
    new = registry.deployment(change["deployment"])
    version = load_version(registry.folder(new.version))
    _require_directions(version, new.model)
    if new.strategy:
        require_fit(new.strategy, version, f"In strategy {new.strategy.id}")
    is_confirmed = change["accept_new_inputs"]
    return _checked(
        registry, current, new, version, share=change["share"], accept_new_inputs=is_confirmed
    )


def _checked(
    registry: Registry,
    current: Promotions,
    new: Deployment,
    version: Version,
    *,
    share: float | None,
    accept_new_inputs: bool,
) -> Plan:
    """The checks that depend on what is live."""
    plan = Plan(action=None, deployment=new, version=version, share=share, notes=[], confirmed=[])
    if share is not None:
        if current.test and (current.test.deployment, current.test.share) == (new, share):
            return replace(plan, notes=["That test was running already, so nothing has changed."])
        _require_room_for_a_test(registry, current, new, version)
    if new.strategy and new != current.live:
        require_no_escape_from_limits(new.strategy)
    consequences = Consequences(registry, current.live, new, version, is_test=bool(share))
    to_confirm = consequences.to_confirm()
    if to_confirm and not accept_new_inputs:
        raise Unconfirmed(joined_message(" ", to_confirm))

    if share is not None or new != current.live:
        plan = replace(plan, notes=consequences.notes(), confirmed=to_confirm)
        return replace(plan, action="start test" if share else "promote")
    if current.test:
        return replace(plan, action="end test")
    return replace(plan, notes=["It was live already, so nothing has changed."])


def carried_out(
    current: Promotions, plan: Plan, author: Author, proposal: Proposal | None = None
) -> tuple[Promotions, Promoted]:
    """The promotions after a plan, and what to tell its author."""
    new, notes = plan.deployment, list(plan.notes)
    if plan.action is None:
        return current, Promoted(current.live or new, notes, current.test)
    if plan.action == "end test":
        return without_test(current, author, proposal)
    if plan.action == "start test":
        assert current.live
        assert plan.share
        test = new_test(new, against=current.live, share=plan.share, at=time_now())
        changed = replace(current, tests=(*current.tests, test))
        changed = changed.with_change("start test", new, author, test=test, proposal=proposal)
        return changed, Promoted(test.against, notes, test)

    changed = replace(current, stack=(*current.stack, new))
    if current.test:
        changed, _ = without_test(changed, author, proposal)
        notes.append(_ended_by_promotion(current.test, new))
    if current.shadow and _would_only_repeat(current.shadow, new):
        notes.append("It was the shadow, and no shadow runs now.")
        changed = replace(changed, shadow=None)
    return changed.with_change("promote", new, author, proposal=proposal), Promoted(new, notes)


def without_test(
    current: Promotions, author: Author, proposal: Proposal | None = None
) -> tuple[Promotions, Promoted]:
    """The promotions once the running test has ended."""
    test = current.tests[-1]
    changed = replace(current, tests=(*current.tests[:-1], replace(test, ended_at=time_now())))
    changed = changed.with_change("end test", test.deployment, author, test=test, proposal=proposal)
    return changed, Promoted(test.against, [f"Test {test.id} has ended. Nothing else has changed."])


def strategy_if_promoted(
    registry: Registry, current: Promotions, version: Version, model: str
) -> Strategy | None:
    """The strategy that a plain `promote` of this version would put in force.

    The live strategy stays. But if that is only a cutoff, one that the lender chose when training
    this version takes its place. None means that the lender has chosen nothing at all.
    """
    live = current.live
    chosen_at_training = cutoff_chosen_at_training(version, model)
    if live and live.version == version.name:
        return live.strategy
    if not (live and live.strategy):
        return chosen_at_training
    if not live.strategy.bare:
        return live.strategy
    # A rule for profit that was only inherited is no newer a choice than a cutoff set by hand.
    is_inherited = (
        version.summary.cutoff_rule == "profit" and "business" in version.summary.inherited
    )
    if is_inherited and _cutoff_was_set_by_hand(registry, live, live.strategy):
        return live.strategy
    return chosen_at_training or live.strategy


def _cutoff_was_set_by_hand(registry: Registry, live: Deployment, strategy: Strategy) -> bool:
    description = description_of(registry, live)
    return not description or description.cutoffs.get(live.model) != strategy.cutoff


def cutoff_chosen_at_training(version: Version, model: str) -> Strategy | None:
    """A model's own cutoff, if the lender asked for it and it is no mere stand-in."""
    return None if version.summary.cutoff_is_stand_in else Strategy(version.cutoffs[model])


def _require_directions(version: Version, model: str) -> None:
    if not version.model(model).keeps_directions:
        raise InvalidSetting(
            f"{model} is not sure to follow the directions that you declared. Choose boosted, "
            "scorecard or blend with --model."
        )


def _require_room_for_a_test(
    registry: Registry, current: Promotions, new: Deployment, version: Version
) -> None:
    live = registry.live()
    if current.test:
        # A new test has a new salt, which would move applicants from one arm to the other.
        raise InvalidSetting(
            f"Test {current.test.id} is running, and only one can run at a time. To end it and "
            f"keep its results, run: {registry.command('rollback')}"
        )
    if (live.version, live.model) == (new.version, new.model):
        as_trained = Strategy(version.cutoffs[new.model])
        if (live.strategy or as_trained) == (new.strategy or as_trained):
            raise InvalidSetting(
                "That is what is live, so both arms would decide alike. Give the test another "
                "version, --strategy, --cutoff or --model."
            )


def _ended_by_promotion(test: LiveTest, live: Deployment) -> str:
    if test.deployment == live:
        return f"Test {test.id} has ended, and what it tried now decides every application."
    return f"Test {test.id} has ended. What is live now is not what it tried."


def require_no_escape_from_limits(strategy: Strategy) -> None:
    if strategy.ungraded and strategy.grades[-1].limit:
        raise InvalidSetting(
            f"{strategy.ungraded} So the riskiest applicants would escape the limit of grade "
            f"{strategy.grades[-1].name}. Give that grade `below = 1` in a strategy file, or "
            "lower the cutoff.",
            path=("grades", len(strategy.grades) - 1, "below"),
        )


def _would_only_repeat(shadow: Deployment, live: Deployment) -> bool:
    """Whether the shadow would decide just as this deployment does."""
    same_model = (shadow.version, shadow.model) == (live.version, live.model)
    return same_model and (not shadow.pinned or shadow.strategy == live.strategy)
