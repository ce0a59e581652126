"""Change what is live, checking first that the service will be able to follow."""

from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, NamedTuple

from loanscore.deciding.decider import Decider
from loanscore.errors import DamagedVersion, InvalidSetting, NotFound
from loanscore.names import name_key, suggestion
from loanscore.registry.declarations import BY_COLUMN, Declaration, declarations, dropped
from loanscore.registry.loading import LoadedVersion
from loanscore.registry.manifest import read_manifest
from loanscore.registry.registry import Deployment, Promotions, Registry
from loanscore.registry.storage import load_version
from loanscore.schema.id_finder import id_names
from loanscore.strategy.fit import IsProtected, require_fit
from loanscore.strategy.reading import read_strategy
from loanscore.strategy.rulebook import Rulebook
from loanscore.strategy.strategy import Strategy
from loanscore.version.settings import FieldSettings, VersionSettings
from loanscore.version.version import Version
from loanscore.version.wording import Wording


class Promoted(NamedTuple):
    live: Deployment
    notes: list[str]


def adopt_first(registry: Registry, version: Version) -> bool:
    """Put a new version live if no other is, unless its report rejects it. Says whether it did."""
    with registry.locked() as current:
        if current.live or version.summary.rejection:
            return False
        live = Deployment(version.name, version.champion, _trained_strategy(version))
        current = replace(current, stack=(live,))
        registry.write(current.with_change("promote", live, by=None, why="the first version"))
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
        live = _proposed(registry, current, version, model, cutoff, strategy_file, is_protected)
        if live.strategy and live != current.live:
            _require_no_escape_from_limits(live.strategy)
        if not accept_new_inputs and (holds := _holds(registry, current.live, live, version)):
            raise InvalidSetting(" ".join(holds))
        if live == current.live:
            return Promoted(live, ["It was live already, so nothing has changed."])
        notes, shadow = _for_callers(registry, current.live, live, version), current.shadow
        if shadow and shadow == (
            live if shadow.pinned else replace(live, strategy=shadow.strategy)
        ):
            notes, shadow = [*notes, "It was the shadow, and no shadow runs now."], None
        current = replace(current, stack=(*current.stack, live), shadow=shadow)
        registry.write(current.with_change("promote", live, by=by, why=why))
    return Promoted(live, notes)


def _require_no_escape_from_limits(strategy: Strategy) -> None:
    if strategy.ungraded and strategy.grades[-1].limit:
        raise InvalidSetting(
            f"{strategy.ungraded} So the riskiest applicants would escape the limit of grade "
            f"{strategy.grades[-1].name}. Give that grade `below = 1` in a strategy file, or "
            "lower the cutoff."
        )


def _proposed(
    registry: Registry,
    current: Promotions,
    version: Version,
    model: str | None,
    cutoff: float | None,
    file: Path | None,
    is_protected: IsProtected | None,
) -> Deployment:
    same = current.live if current.live and current.live.version == version.name else None
    model = _servable(version, model or (same.model if same else version.champion))
    strategy = strategy_if_promoted(registry, current, version, model)
    if file:
        strategy = read_strategy(
            file, version.scale, strategy.cutoff if strategy else version.cutoffs[model]
        )
    if cutoff is not None:
        strategy = replace(strategy or Strategy(cutoff), cutoff=cutoff, cutoff_score=None)
    if strategy:
        kept = f"The live strategy does not fit, so give another with --strategy. In {strategy.id}"
        require_fit(strategy, version, str(file or kept), is_protected)
    return Deployment(version.name, model, strategy)


def rollback(registry: Registry, *, by: str | None = None, why: str = "") -> Promoted:
    with registry.locked() as current:
        stack = current.stack
        while stack and stack[-1] == current.live:  # Release 0.1 could promote the same twice.
            stack = stack[:-1]
        if not stack:
            raise InvalidSetting("Nothing was live before this. Use: loanscore promote VERSION")
        live = stack[-1]
        notes = _for_callers(
            registry, current.live, live, load_version(registry.folder(live.version))
        )
        current = replace(current, stack=stack)
        registry.write(current.with_change("rollback", live, by=by, why=why))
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
    """Have a second version or strategy decide on live traffic too, or with neither, stop."""
    with registry.locked() as current:
        shadow = None
        if name or strategy_file:
            version = load_version(registry.folder(name or registry.live().version))
            model = model or (version.champion if name else None)
            shadow = _proposed(registry, current, version, model, None, strategy_file, is_protected)
            shadow = replace(shadow, pinned=bool(strategy_file))
        if (shadow and astuple(shadow)) != (current.shadow and astuple(current.shadow)):
            registry.write(
                replace(current, shadow=shadow).with_change("shadow", shadow, by=by, why=why)
            )
    return shadow


def as_promoted(registry: Registry, loaded: LoadedVersion) -> Decider:
    """A version as it is served, or as it would be after a plain `promote`."""
    current, version = registry.promotions(), loaded.version
    if current.live and current.live.version == version.name:
        return loaded.decider()
    return loaded.decider(
        strategy=strategy_if_promoted(registry, current, version, version.champion)
    )


def strategy_if_promoted(
    registry: Registry, current: Promotions, version: Version, model: str
) -> Strategy | None:
    """The lender's choice: the one given when this version was trained, or else the live one.

    A version's own cutoff replaces only a bare one.
    """
    own, live = _trained_strategy(version, model), current.live
    if live and (live.version == version.name or (live.strategy and not live.strategy.bare)):
        return live.strategy
    if not (live and live.strategy):
        return own
    # A profit rule that was only inherited is no newer a choice than a cutoff set by hand since.
    if version.summary.cutoff_rule == "profit" and "business" in version.summary.inherited:
        trained = _manifest(registry, live).get("models", {}).get(live.model, {})
        return own if trained.get("cutoff") == live.strategy.cutoff else live.strategy
    return own or live.strategy


def _trained_strategy(version: Version, model: str | None = None) -> Strategy | None:
    chosen = version.summary.cutoff_rule in ("cutoff", "approval_rate", "max_bad_rate", "profit")
    return Strategy(version.cutoffs[model or version.champion]) if chosen else None


def _servable(version: Version, model: str) -> str:
    if not version.model(model).keeps_directions:
        raise InvalidSetting(f"{model} cannot promise the declared directions. Choose another.")
    return model


def _holds(
    registry: Registry, old: Deployment | None, live: Deployment, version: Version
) -> list[str]:
    """All that a promotion must be confirmed for, since one --yes confirms it all."""
    holds = []
    what = "The strategy" if old and old.version == live.version else f"Version {live.version}"
    if new := _new_inputs(registry, old, live, version):
        holds.append(
            f"{what} needs inputs that the live one does not: {', '.join(new)}. "
            "Callers that omit them would get 422. Once they send them, add --accept-new-inputs."
        )
    if lost := _dropped(registry, version):
        holds.append(
            f"Version {version.name} drops what the live one was told: "
            f"{'; '.join(map(str, lost))}. Train again without --fresh to keep them, or add --yes."
        )
    return holds


def _new_inputs(
    registry: Registry, old: Deployment | None, live: Deployment, version: Version
) -> list[str]:
    """Fields that callers of `old` do not send, or send as another kind of value."""
    if not old or not (schema := _manifest(registry, old).get("schema")):
        return []
    kinds = {name_key(field["name"]): field["kind"] for field in schema["fields"]}
    ruled: set[str] = set()
    if old.strategy and not old.strategy.bare:
        with suppress(DamagedVersion):
            earlier = load_version(registry.folder(old.version))
            ruled = set(map(name_key, Rulebook(old.strategy, earlier).layout.schema.names))
    new = [
        f"{field.name} (now a {field.kind})" if key in kinds else field.name
        for field in version.schema.fields
        if kinds.get(key := name_key(field.name), field.kind if key in ruled else None)
        != field.kind
    ]
    named = Rulebook(live.strategy, version).layout.schema.names if live.strategy else []
    return new + [
        f"{name}{suggestion(name, version.schema.names)}"
        for name in dict.fromkeys(named)
        if name not in version.schema.names and name_key(name) not in {*kinds, *ruled}
    ]


def _manifest(registry: Registry, live: Deployment | None) -> dict[str, Any]:
    try:
        return read_manifest(registry.folder(live.version)) if live else {}
    except (DamagedVersion, NotFound):
        return {}  # Replacing a broken version must stay possible.


def _dropped(registry: Registry, version: Version) -> list[Declaration]:
    own = declarations(version.summary.settings, version.wording)
    return dropped(live_declarations(registry), own, version.schema.names)


def live_declarations(registry: Registry) -> list[Declaration]:
    """Of a column that the live version's table lacked, what the last version with it was told."""
    found, seen = list[Declaration](), set[str]()
    for at, deployment in enumerate(reversed(registry.promotions().stack)):
        if not (manifest := _manifest(registry, deployment)):
            break
        record = manifest["record"]
        settings = VersionSettings.model_validate(record["settings"])
        wording = {name: Wording(**entry) for name, entry in manifest["wording"].items()}
        found += [
            one
            for one in declarations(settings, wording)
            if not at or (one.setting in BY_COLUMN and name_key(one.name) not in seen)
        ]
        withheld = (finding["column"] for finding in record["withheld"])
        seen.update(map(name_key, (*record["inputs"], *withheld)))
    return found


def frozen_bins(registry: Registry) -> list[Declaration]:
    """The live scorecard's bins, as if the lender had declared them."""
    if not (card := _manifest(registry, registry.live()).get("record", {}).get("scorecard")):
        raise InvalidSetting("--freeze-bins: the live version has no scorecard with bins to keep.")
    return [Declaration("fields", part["input"], FieldSettings(bins=part["bins"])) for part in card]


def _for_callers(
    registry: Registry, old: Deployment | None, live: Deployment, version: Version
) -> list[str]:
    """What callers must know of a change."""
    notes, was = [], _manifest(registry, old).get("schema", {}).get("id_column")
    if new := _new_inputs(registry, old, live, version):
        notes.append(f"Callers must now send {', '.join(new)}, or they get 422.")
    if was and not id_names([was], now := version.schema.id_column, version.schema.names):
        notes.append(f"Callers must now send an application's id as {now or 'id'}, not {was}.")
    if live.strategy and live.strategy.ungraded:
        notes.append(live.strategy.ungraded)
    return notes
