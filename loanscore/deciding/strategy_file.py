"""Read the strategy that a lender has written. Each mistake is named with its place."""

from pathlib import Path
from typing import Any

from loanscore.config import read_config, validated
from loanscore.deciding.scale import Scale
from loanscore.deciding.strategy import FieldCodes, Grade, Rule, Strategy
from loanscore.errors import InvalidSetting

_MOST_ENTRIES = 1000
_MOST_CHARACTERS = 500_000


def read_strategy(path: Path, scale: Scale, cutoff: float) -> Strategy:
    """`cutoff` is the one in force, which stands if the file gives none."""
    given = read_config(path)
    if "cutoff_score" in given:
        if "cutoff" in given:
            raise InvalidSetting(f"{path}: give cutoff or cutoff_score, and not both.")
        cutoff = scale.cutoff(validated(float, given["cutoff_score"], f"{path}, cutoff_score"))
    for section, kind, title in (("rules", Rule, "code"), ("grades", Grade, "name")):
        entries = given.get(section, [])
        if not isinstance(entries, list) or len(entries) > _MOST_ENTRIES:
            raise InvalidSetting(
                f"{path}: begin each with [[{section}]], and give at most {_MOST_ENTRIES:,}."
            )
        for at, entry in enumerate(entries):
            name = isinstance(entry, dict) and entry.get(title)
            validated(kind, entry, f"{path}, {section[:-1]} {name or f'number {at + 1}'}")
    offer: Any = given.get("offer")
    if isinstance(offer, dict) and isinstance(offer.get("recompute"), dict):
        offer["recompute"] = list(offer["recompute"].items())
    if "fields" in given:
        declared = validated(dict[str, dict[str, Any]], given["fields"], f"{path}, fields")
        given["fields"] = [
            validated(FieldCodes, entry | {"name": name}, f"{path}, fields, {name}")
            for name, entry in declared.items()
        ]
    strategy = validated(Strategy, {"cutoff": cutoff} | given, str(path))
    if fault := strategy.contradiction():
        raise InvalidSetting(f"{path}, {fault}.")
    if _length_of_formulas(strategy) > _MOST_CHARACTERS:
        raise InvalidSetting(
            f"{path}: its formulas have more than {_MOST_CHARACTERS:,} characters in all."
        )
    return strategy


def _length_of_formulas(strategy: Strategy) -> int:
    texts = [rule.when for rule in strategy.rules]
    texts += [grade.limit for grade in strategy.grades if isinstance(grade.limit, str)]
    texts += [text for _, text in (strategy.offer.recompute if strategy.offer else ())]
    return sum(map(len, texts))
