"""Change what is live, checking first that the service will be able to follow."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidSetting
from loanscore.registry.consequences import Consequences
from loanscore.registry.live_tests import LiveTest, new_test
from loanscore.registry.loading import LoadedVersion
from loanscore.registry.registry import Deployment, Promotions, Registry, time_now
from loanscore.registry.storage import description_of, load_version
from loanscore.strategy.reading import read_strategy
from loanscore.strategy.strategy import Strategy
from loanscore.strategy.suitability import require_fit
from loanscore.version.version import Version


class Promoted(NamedTuple):
    live: Deployment
    notes: list[str]
    test: LiveTest | None = None
    """The test that is running now."""


def adopt_first(registry: Registry, version: Version) -> bool:
    """Put a new version live if no other is, unless its report rejects it. Says whether it did."""
    with registry.locked() as current:
        if current.live or version.summary.rejection:
            return False
        strategy = _chosen_at_training(version, version.champion)
        live = Deployment(version.name, version.champion, strategy)
        changed = replace(current, stack=(live,))
        registry.write(changed.with_change("promote", live, by=None, why="the first version"))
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
    by: str | None = None,
    why: str = "",
) -> Promoted:
    """With no name, the live version stays and only its model or strategy changes.

    With a share, it starts a test on that share of applications, and what is live stays live.
    """
    if share is not None and not 0 < share < 1:
        raise InvalidSetting(
            f"--share is between 0 and 1, such as 0.1 for a tenth, not {share:g}. To have all "
            "applications decided so, leave it out."
        )
    if cutoff is not None and not 0 < cutoff < 1:
        raise InvalidSetting(f"--cutoff is a probability between 0 and 1, not {cutoff}.")
    with registry.locked() as current:
        version = load_version(registry.folder(name or registry.live().version))
        new = _proposed(
            registry,
            current,
            version,
            model=model,
            cutoff=cutoff,
            strategy_file=strategy_file,
        )
        if share is not None:
            if current.test and (current.test.deployment, current.test.share) == (new, share):
                notes = ["That test was running already, so nothing has changed."]
                return Promoted(current.test.against, notes, current.test)
            _require_room_for_a_test(registry, current, new, version)
        if new.strategy and new != current.live:
            _require_no_escape_from_limits(new.strategy)
        consequences = Consequences(registry, current.live, new, version, is_test=bool(share))
        if not accept_new_inputs and (unconfirmed := consequences.to_confirm()):
            raise InvalidSetting(" ".join(unconfirmed))
        notes = consequences.notes()

        if share is not None:
            test = new_test(new, against=registry.live(), share=share, at=time_now())
            changed = replace(current, tests=(*current.tests, test))
            registry.write(changed.with_change("start test", new, by=by, why=why, test=test))
            return Promoted(test.against, notes, test)
        if new == current.live and current.test:
            return _end_test(registry, current, current.test, by=by, why=why)
        if new == current.live:
            return Promoted(new, ["It was live already, so nothing has changed."])

        changed = replace(current, stack=(*current.stack, new))
        if current.test:
            changed = _with_test_ended(changed, current.test, by=by, why=why)
            notes.append(_ended_by_promotion(current.test, new))
        if current.shadow and _would_only_repeat(current.shadow, new):
            notes.append("It was the shadow, and no shadow runs now.")
            changed = replace(changed, shadow=None)
        registry.write(changed.with_change("promote", new, by=by, why=why))
    return Promoted(new, notes)


def rollback(registry: Registry, *, by: str | None = None, why: str = "") -> Promoted:
    """Go back to what was live before. It is never held up by what callers must then send.

    If a test is running, it ends that test and undoes nothing else.
    """
    with registry.locked() as current:
        if current.test:
            return _end_test(registry, current, current.test, by=by, why=why)
        stack = current.stack
        # A registry from release 0.1 may have the same promotion twice in a row.
        while stack and stack[-1] == current.live:
            stack = stack[:-1]
        if not stack:
            raise InvalidSetting(
                "There is no earlier promotion to go back to. To change the version, run: "
                "loanscore promote VERSION"
            )
        live = stack[-1]
        version = load_version(registry.folder(live.version))
        notes = Consequences(registry, current.live, live, version).notes()
        changed = replace(current, stack=stack)
        registry.write(changed.with_change("rollback", live, by=by, why=why))
    return Promoted(live, notes)


def set_shadow(
    registry: Registry,
    name: str | None,
    *,
    model: str | None = None,
    strategy_file: Path | None = None,
    by: str | None = None,
    why: str = "",
) -> Deployment | None:
    """Have a second version or strategy score live traffic too. With neither, stop the shadow."""
    with registry.locked() as current:
        shadow = None
        if name or strategy_file:
            version = load_version(registry.folder(name or registry.live().version))
            proposed = _proposed(
                registry,
                current,
                version,
                model=model or (version.champion if name else None),
                cutoff=None,
                strategy_file=strategy_file,
            )
            shadow = replace(proposed, pinned=bool(strategy_file))
        # Deployments are equal whether or not they are pinned, so that is compared too.
        is_repinned = shadow and current.shadow and shadow.pinned != current.shadow.pinned
        if shadow != current.shadow or is_repinned:
            changed = replace(current, shadow=shadow)
            registry.write(changed.with_change("shadow", shadow, by=by, why=why))
    return shadow


def as_promoted(registry: Registry, loaded: LoadedVersion) -> Decider:
    """A version as it is served, or as it would be after a plain `promote`."""
    current, version = registry.promotions(), loaded.version
    if current.live and current.live.version == version.name:
        return loaded.decider()
    strategy = strategy_if_promoted(registry, current, version, version.champion)
    return loaded.decider(strategy=strategy)


def strategy_if_promoted(
    registry: Registry, current: Promotions, version: Version, model: str
) -> Strategy | None:
    """The strategy that a plain `promote` of this version would put in force.

    The live strategy stays. But if that is only a cutoff, one that the lender chose when training
    this version takes its place. None means that the lender has chosen nothing at all.
    """
    live = current.live
    chosen_at_training = _chosen_at_training(version, model)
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


def _chosen_at_training(version: Version, model: str) -> Strategy | None:
    """A model's own cutoff, if the lender asked for it and it is no mere stand-in."""
    return None if version.summary.cutoff_is_stand_in else Strategy(version.cutoffs[model])


def _proposed(
    registry: Registry,
    current: Promotions,
    version: Version,
    *,
    model: str | None,
    cutoff: float | None,
    strategy_file: Path | None,
) -> Deployment:
    """What the options come to, once it is sure that the strategy fits the version."""
    model = model or LoadedVersion(version, current.live, wording={}).served_model
    if not version.model(model).keeps_directions:
        raise InvalidSetting(
            f"{model} is not sure to follow the directions that you declared. Choose boosted, "
            "scorecard or blend with --model."
        )
    strategy = strategy_if_promoted(registry, current, version, model)
    if strategy_file:
        cutoff_in_force = strategy.cutoff if strategy else version.cutoffs[model]
        strategy = read_strategy(strategy_file, version.scale, cutoff_in_force)
    if cutoff is not None:
        strategy = replace(strategy or Strategy(cutoff), cutoff=cutoff, cutoff_score=None)
    if strategy:
        kept = f"The live strategy does not fit, so give another with --strategy. In {strategy.id}"
        require_fit(strategy, version, str(strategy_file or kept))
    return Deployment(version.name, model, strategy)


def _require_room_for_a_test(
    registry: Registry, current: Promotions, new: Deployment, version: Version
) -> None:
    live = registry.live()
    if current.test:
        # A new test has a new salt, which would move applicants from one arm to the other.
        raise InvalidSetting(
            f"Test {current.test.id} is running, and only one can run at a time. To end it and "
            "keep its results, run: loanscore rollback"
        )
    if (live.version, live.model) == (new.version, new.model):
        as_trained = Strategy(version.cutoffs[new.model])
        if (live.strategy or as_trained) == (new.strategy or as_trained):
            raise InvalidSetting(
                "That is what is live, so both arms would decide alike. Give the test another "
                "version, --strategy, --cutoff or --model."
            )


def _end_test(
    registry: Registry, current: Promotions, test: LiveTest, *, by: str | None, why: str
) -> Promoted:
    registry.write(_with_test_ended(current, test, by=by, why=why))
    return Promoted(test.against, [f"Test {test.id} has ended. Nothing else has changed."])


def _with_test_ended(
    current: Promotions, test: LiveTest, *, by: str | None, why: str
) -> Promotions:
    ended = replace(test, ended_at=time_now())
    changed = replace(current, tests=(*current.tests[:-1], ended))
    return changed.with_change("end test", test.deployment, by=by, why=why, test=test)


def _ended_by_promotion(test: LiveTest, live: Deployment) -> str:
    if test.deployment == live:
        return f"Test {test.id} has ended, and what it tried now decides every application."
    return f"Test {test.id} has ended. What is live now is not what it tried."


def _require_no_escape_from_limits(strategy: Strategy) -> None:
    if strategy.ungraded and strategy.grades[-1].limit:
        raise InvalidSetting(
            f"{strategy.ungraded} So the riskiest applicants would escape the limit of grade "
            f"{strategy.grades[-1].name}. Give that grade `below = 1` in a strategy file, or "
            "lower the cutoff."
        )


def _would_only_repeat(shadow: Deployment, live: Deployment) -> bool:
    """Whether the shadow would decide just as this deployment does."""
    same_model = (shadow.version, shadow.model) == (live.version, live.model)
    return same_model and (not shadow.pinned or shadow.strategy == live.strategy)
