"""Change what is live, checking first that the service will be able to follow."""

from dataclasses import replace
from typing import Any, NamedTuple

from loanscore.deciding.decider import Decider
from loanscore.deciding.strategy import Strategy
from loanscore.errors import DamagedVersion, InvalidSetting, NotFound
from loanscore.names import name_key
from loanscore.registry.declarations import BY_COLUMN, Declaration, declarations, dropped
from loanscore.registry.loading import LoadedVersion
from loanscore.registry.manifest import read_manifest
from loanscore.registry.registry import Deployment, Promotions, Registry
from loanscore.registry.storage import load_version
from loanscore.registry.version import Version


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
    name: str,
    *,
    model: str | None = None,
    cutoff: float | None = None,
    accept_new_inputs: bool = False,
    by: str | None = None,
    why: str = "",
) -> Promoted:
    if cutoff is not None and not 0 < cutoff < 1:
        raise InvalidSetting(f"--cutoff is a probability between 0 and 1, not {cutoff}.")
    version = load_version(registry.folder(name))
    with registry.locked() as current:
        same = current.live if current.live and current.live.version == name else None
        model = _servable(version, model or (same.model if same else version.champion))
        if not accept_new_inputs and (holds := _holds(registry, current.live, version)):
            raise InvalidSetting(" ".join(holds))
        strategy = strategy_if_promoted(registry, current, version, model)
        live = Deployment(name, model, strategy if cutoff is None else Strategy(cutoff))
        if live == current.live:
            return Promoted(live, ["It was live already, so nothing has changed."])
        notes, shadow = _for_callers(registry, current.live, version), current.shadow
        if shadow and (shadow.version, shadow.model) == (name, model):
            notes, shadow = [*notes, "It was the shadow, and no shadow runs now."], None
        current = replace(current, stack=(*current.stack, live), shadow=shadow)
        registry.write(current.with_change("promote", live, by=by, why=why))
    return Promoted(live, notes)


def rollback(registry: Registry, *, by: str | None = None, why: str = "") -> Promoted:
    with registry.locked() as current:
        stack = current.stack
        while stack and stack[-1] == current.live:  # Release 0.1 could promote the same twice.
            stack = stack[:-1]
        if not stack:
            raise InvalidSetting("Nothing was live before this. Use: loanscore promote VERSION")
        live = stack[-1]
        notes = _for_callers(registry, current.live, load_version(registry.folder(live.version)))
        current = replace(current, stack=stack)
        registry.write(current.with_change("rollback", live, by=by, why=why))
    return Promoted(live, notes)


def set_shadow(
    registry: Registry,
    name: str | None,
    *,
    model: str | None = None,
    by: str | None = None,
    why: str = "",
) -> Deployment | None:
    """Have a second version score live traffic, or with no name, stop."""
    version = load_version(registry.folder(name)) if name else None
    with registry.locked() as current:
        shadow = None
        if version:
            model = _servable(version, model or version.champion)
            shadow = Deployment(
                version.name, model, strategy_if_promoted(registry, current, version, model)
            )
        if shadow != current.shadow:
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
    """The lender's choice: the one given when this version was trained, or else the live one."""
    own, live = _trained_strategy(version, model), current.live
    if live and live.version == version.name:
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
    return version.strategies[model or version.champion] if chosen else None


def _servable(version: Version, model: str) -> str:
    if not version.model(model).keeps_directions:
        raise InvalidSetting(f"{model} cannot promise the declared directions. Choose another.")
    return model


def _holds(registry: Registry, live: Deployment | None, version: Version) -> list[str]:
    """All that a promotion must be confirmed for, since one --yes confirms it all."""
    holds = []
    if new := _new_inputs(registry, live, version):
        holds.append(
            f"Version {version.name} needs inputs that the live one does not: {', '.join(new)}. "
            "Callers that omit them would get 422. Once they send them, add --accept-new-inputs."
        )
    if lost := _dropped(registry, version):
        holds.append(
            f"Version {version.name} drops what the live one was told: "
            f"{'; '.join(map(str, lost))}. Train again without --fresh to keep them, or add --yes."
        )
    return holds


def _new_inputs(registry: Registry, old: Deployment | None, version: Version) -> list[str]:
    """Inputs that callers of `old` do not send, or send as another kind of value."""
    if not (schema := _manifest(registry, old).get("schema")):
        return []
    kinds = {name_key(field["name"]): field["kind"] for field in schema["fields"]}
    return [
        f"{field.name} (now a {field.kind})" if name_key(field.name) in kinds else field.name
        for field in version.schema.fields
        if kinds.get(name_key(field.name)) != field.kind
    ]


def _manifest(registry: Registry, live: Deployment | None) -> dict[str, Any]:
    try:
        return read_manifest(registry.folder(live.version)) if live else {}
    except (DamagedVersion, NotFound):
        return {}  # Replacing a broken version must stay possible.


def _dropped(registry: Registry, version: Version) -> list[Declaration]:
    wording = {name: entry.model_dump() for name, entry in version.wording.items()}
    own = declarations(version.summary.settings, wording)
    return dropped(live_declarations(registry), own, version.schema.names)


def live_declarations(registry: Registry) -> list[Declaration]:
    """Of a column that the live version's table lacked, what the last version with it was told."""
    found, seen = list[Declaration](), set[str]()
    for at, deployment in enumerate(reversed(registry.promotions().stack)):
        if not (manifest := _manifest(registry, deployment)):
            break
        record = manifest["record"]
        found += [
            one
            for one in declarations(record["settings"], manifest["wording"])
            if not at or (one.setting in BY_COLUMN and name_key(one.name) not in seen)
        ]
        withheld = (finding["column"] for finding in record["withheld"])
        seen.update(map(name_key, (*record["inputs"], *withheld)))
    return found


def _for_callers(registry: Registry, old: Deployment | None, version: Version) -> list[str]:
    """What callers must know of a change."""
    notes, was = [], _manifest(registry, old).get("schema", {}).get("id_column")
    if new := _new_inputs(registry, old, version):
        notes.append(f"Callers must now send {', '.join(new)}, or they get 422.")
    if was and was != (now := version.schema.id_column or "id"):
        notes.append(f"Callers must now send an application's id as {now}, not {was}.")
    return notes
