"""How one deployment differs from another, setting by setting."""

from typing import Any

from typing_extensions import TypedDict

from loanscore.strategy.strategy import Strategy

_NAMED_ENTRIES = {
    "rules": ("rule", "code"),
    "grades": ("grade", "name"),
    "fields": ("field", "name"),
}
"""For each list in a strategy, what an entry is called, and the member that names it."""


class Difference(TypedDict):
    """One setting, such as `cutoff` or `rule R01, when`. A side that lacks it has null."""

    what: str
    live: Any
    proposed: Any


def settings_of(version: str, model: str, strategy: Strategy | None) -> dict[str, Any]:
    """Every setting of a deployment, under the name by which a person would look for it."""
    settings: dict[str, Any] = {"version": version, "model": model}
    for name, value in (strategy.content if strategy else {}).items():
        if name in _NAMED_ENTRIES:
            called, named_by = _NAMED_ENTRIES[name]
            for entry in value:
                members = {member: entry[member] for member in entry if member != named_by}
                settings |= _flat(f"{called} {entry[named_by]}", members)
        else:
            settings |= _flat(name, value)
    if strategy and len(strategy.rules) > 1:
        # The first rule that fires gives the first reason, so a new order is a change too.
        settings["order of the rules"] = ", ".join(rule.code for rule in strategy.rules)
    return settings


def _flat(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {name: value}
    return {f"{name}, {member}": setting for member, setting in value.items()}


def differences(live: dict[str, Any], proposed: dict[str, Any]) -> list[Difference]:
    """Compare two results of `settings_of`."""
    return [
        Difference(what=what, live=live.get(what), proposed=proposed.get(what))
        for what in proposed | live
        if live.get(what) != proposed.get(what)
    ]
