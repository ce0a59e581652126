"""Change what is live, checking first that the service will be able to follow."""

from dataclasses import replace
from typing import Any, NamedTuple

from loanscore.deciding.decider import Decider
from loanscore.errors import DamagedVersion, InvalidSetting, NotFound
from loanscore.names import name_key
from loanscore.registry.loading import Opened
from loanscore.registry.manifest import read_manifest
from loanscore.registry.registry import Live, Registry, State
from loanscore.registry.storage import load_version
from loanscore.registry.version import Version


class Promoted(NamedTuple):
    live: Live
    notes: list[str]


def adopt_first(registry: Registry, version: Version) -> bool:
    """Put a new version live if nothing is, and say whether it was."""
    with registry.locked() as state:
        if state.live:
            return False
        live = Live(version.name, version.champion, _trained_cutoff(version))
        state = replace(state, promoted=(live,))
        registry.write(state.noting("promote", live, by=None, why="the first version"))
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
    with registry.locked() as state:
        same = state.live if state.live and state.live.version == name else None
        model = _servable(version, model or (same.model if same else version.champion))
        if not accept_new_inputs and (new := _new_inputs(registry, state.live, version)):
            raise InvalidSetting(
                f"Version {name} needs inputs that the live one does not: {', '.join(new)}. "
                "Callers that omit them would get 422. Once they send them, add "
                "--accept-new-inputs."
            )
        if cutoff is None:
            cutoff = same.cutoff if same else _kept_cutoff(state, version, model)
        live, notes = Live(name, model, cutoff), _for_callers(registry, state.live, version)
        shadow = None if state.shadow and state.shadow.version == name else state.shadow
        state = replace(state, promoted=(*state.promoted, live), shadow=shadow)
        registry.write(state.noting("promote", live, by=by, why=why))
    return Promoted(live, notes)


def rollback(registry: Registry, *, by: str | None = None, why: str = "") -> Promoted:
    with registry.locked() as state:
        if len(state.promoted) < 2:
            raise InvalidSetting("Nothing was live before this. Use: loanscore promote VERSION")
        live = state.promoted[-2]
        notes = _for_callers(registry, state.live, load_version(registry.folder(live.version)))
        state = replace(state, promoted=state.promoted[:-1])
        registry.write(state.noting("rollback", live, by=by, why=why))
    return Promoted(live, notes)


def set_shadow(
    registry: Registry,
    name: str | None,
    *,
    model: str | None = None,
    by: str | None = None,
    why: str = "",
) -> Live | None:
    """Have a second version score live traffic, or with no name, stop."""
    version = load_version(registry.folder(name)) if name else None
    with registry.locked() as state:
        shadow = None
        if version:
            model = _servable(version, model or version.champion)
            shadow = Live(version.name, model, _kept_cutoff(state, version, model))
        registry.write(replace(state, shadow=shadow).noting("shadow", shadow, by=by, why=why))
    return shadow


def as_promoted(registry: Registry, opened: Opened) -> Decider:
    """A version as it is served, or as it would be after a plain `promote`."""
    state, version = registry.state(), opened.version
    if state.live and state.live.version == version.name:
        return opened.decider()
    return opened.decider(cutoff=_kept_cutoff(state, version, version.champion))


def _kept_cutoff(state: State, version: Version, model: str) -> float | None:
    """The lender's choice: the one given when this version was trained, or else the live one."""
    return _trained_cutoff(version, model) or (state.live.cutoff if state.live else None)


def _trained_cutoff(version: Version, model: str | None = None) -> float | None:
    chosen = version.record["cutoff_rule"] in ("cutoff", "approval_rate", "max_bad_rate")
    return version.models[model or version.champion].cutoff if chosen else None


def _servable(version: Version, model: str) -> str:
    if not version.model(model).keeps_directions:
        raise InvalidSetting(f"{model} cannot promise the declared directions. Choose another.")
    return model


def _new_inputs(registry: Registry, old: Live | None, version: Version) -> list[str]:
    """Inputs that callers of `old` do not send, or send as another kind of value."""
    if not (schema := _stored_schema(registry, old)):
        return []
    kinds = {name_key(field["name"]): field["kind"] for field in schema["fields"]}
    return [
        f"{field.name} (now a {field.kind})" if name_key(field.name) in kinds else field.name
        for field in version.schema.fields
        if kinds.get(name_key(field.name)) != field.kind
    ]


def _stored_schema(registry: Registry, live: Live | None) -> dict[str, Any]:
    try:
        return read_manifest(registry.folder(live.version))["schema"] if live else {}
    except (DamagedVersion, NotFound):
        return {}  # Replacing a broken version must stay possible.


def _for_callers(registry: Registry, old: Live | None, version: Version) -> list[str]:
    """What callers must know of a change."""
    notes, was = [], _stored_schema(registry, old).get("id_column")
    if new := _new_inputs(registry, old, version):
        notes.append(f"Callers must now send {', '.join(new)}, or they get 422.")
    if was and was != (now := version.schema.id_column or "id"):
        notes.append(f"Callers must now send an application's id as {now}, not {was}.")
    return notes
