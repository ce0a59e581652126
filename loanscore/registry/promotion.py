"""Change what is live, checking first that the service will be able to follow."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidSetting
from loanscore.registry.consequences import Consequences
from loanscore.registry.loading import LoadedVersion
from loanscore.registry.registry import Deployment, Promotions, Registry
from loanscore.registry.storage import description_of, load_version
from loanscore.strategy.reading import read_strategy
from loanscore.strategy.strategy import Strategy
from loanscore.strategy.suitability import IsProtected, require_fit
from loanscore.version.version import Version


class Promoted(NamedTuple):
    live: Deployment
    notes: list[str]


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
    is_protected: IsProtected | None = None,
    accept_new_inputs: bool = False,
    by: str | None = None,
    why: str = "",
) -> Promoted:
    """With no name, the live version stays and only its model or strategy changes."""
    if cutoff is not None and not 0 < cutoff < 1:
        raise InvalidSetting(f"--cutoff is a probability between 0 and 1, not {cutoff}.")
    with registry.locked() as current:
        version = load_version(registry.folder(name or registry.live().version))
        live = _proposed(
            registry,
            current,
            version,
            model=model,
            cutoff=cutoff,
            strategy_file=strategy_file,
            is_protected=is_protected,
        )
        if live.strategy and live != current.live:
            _require_no_escape_from_limits(live.strategy)
        consequences = Consequences(registry, current.live, live, version)
        if not accept_new_inputs and (unconfirmed := consequences.to_confirm()):
            raise InvalidSetting(" ".join(unconfirmed))
        if live == current.live:
            return Promoted(live, ["It was live already, so nothing has changed."])

        notes = consequences.notes()
        changed = replace(current, stack=(*current.stack, live))
        if current.shadow and _would_only_repeat(current.shadow, live):
            notes.append("It was the shadow, and no shadow runs now.")
            changed = replace(changed, shadow=None)
        registry.write(changed.with_change("promote", live, by=by, why=why))
    return Promoted(live, notes)


def rollback(registry: Registry, *, by: str | None = None, why: str = "") -> Promoted:
    """Go back to what was live before. It is never held up by what callers must then send."""
    with registry.locked() as current:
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
    is_protected: IsProtected | None = None,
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
                is_protected=is_protected,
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
    is_protected: IsProtected | None,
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
        require_fit(strategy, version, str(strategy_file or kept), is_protected)
    return Deployment(version.name, model, strategy)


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
