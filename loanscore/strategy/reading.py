"""Read the strategy that a lender has written. Each mistake is named with its place."""

from pathlib import Path
from typing import Any, NamedTuple

from loanscore.config import read_config, validated
from loanscore.errors import InvalidSetting
from loanscore.strategy.strategy import FieldCodes, Grade, Rule, Strategy
from loanscore.version.scale import Scale

_MOST_ENTRIES = 1000
"""A strategy may have this many rules, and as many grades."""
_MOST_CHARACTERS = 500_000
"""A strategy's formulas may be this long in all."""


class WrittenStrategy(NamedTuple):
    """What a strategy's TOML says, before any of it is checked."""

    settings: dict[str, Any]
    source: str
    """What messages call it, such as the path of its file."""

    @classmethod
    def in_file(cls, file: Path) -> "WrittenStrategy":
        return cls(read_config(file), str(file))


def read_strategy(written: WrittenStrategy, scale: Scale, cutoff: float) -> Strategy:
    """`cutoff` is the one in force, which stands if the strategy gives none."""
    given, source = written
    if "cutoff_score" in given:
        path = ("cutoff_score",)
        if "cutoff" in given:
            raise InvalidSetting(f"{source}: give cutoff or cutoff_score, and not both.", path=path)
        least_score = validated(float, given["cutoff_score"], f"{source}, cutoff_score", path)
        cutoff = scale.cutoff(least_score)
    _check_entries(source, given.get("rules", []), Rule, called="rule", named_by="code")
    _check_entries(source, given.get("grades", []), Grade, called="grade", named_by="name")
    strategy = validated(Strategy, {"cutoff": cutoff} | _tables_as_lists(source, given), source)
    if mistake := strategy.contradiction():
        raise mistake.as_error(source)
    if _length_of_formulas(strategy) > _MOST_CHARACTERS:
        raise InvalidSetting(
            f"{source}: its formulas have more than {_MOST_CHARACTERS:,} characters in all."
        )
    return strategy


def _check_entries(source: str, entries: object, kind: type, *, called: str, named_by: str) -> None:
    """Validate rules or grades one at a time, so that a mistake is given with its entry's name."""
    table = f"{called}s"
    if not isinstance(entries, list) or len(entries) > _MOST_ENTRIES:
        raise InvalidSetting(
            f"{source}: begin each with [[{table}]], and give at most {_MOST_ENTRIES:,}.",
            path=(table,),
        )
    for place, entry in enumerate(entries):
        name = entry.get(named_by) if isinstance(entry, dict) else None
        spoken = f"{source}, {called} {name or f'number {place + 1}'}"
        validated(kind, entry, spoken, (table, place))


def _tables_as_lists(source: str, given: dict[str, Any]) -> dict[str, Any]:
    """A strategy must be hashable, so what the file has in tables by name, it keeps in tuples."""
    converted = dict(given)
    offer = given.get("offer")
    if isinstance(offer, dict) and isinstance(offer.get("recompute"), dict):
        converted["offer"] = offer | {"recompute": list(offer["recompute"].items())}
    if "fields" in given:
        declared = validated(
            dict[str, dict[str, Any]], given["fields"], f"{source}, fields", ("fields",)
        )
        converted["fields"] = [
            validated(
                FieldCodes, entry | {"name": name}, f"{source}, fields, {name}", ("fields", name)
            )
            for name, entry in declared.items()
        ]
    return converted


def _length_of_formulas(strategy: Strategy) -> int:
    texts = [rule.when for rule in strategy.rules]
    texts += [grade.limit for grade in strategy.grades if isinstance(grade.limit, str)]
    if strategy.offer:
        texts += [text for _, text in strategy.offer.recompute]
    return sum(map(len, texts))
