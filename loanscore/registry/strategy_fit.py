"""Whether a strategy may be put in force with a version. What is in force is not judged again."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.deciding.program import Program
from loanscore.deciding.rulebook import Rulebook
from loanscore.deciding.strategy import Strategy
from loanscore.errors import InvalidSetting
from loanscore.names import match_names, name_key
from loanscore.registry.version import Version
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, NumberField, category_key

IsProtected = Callable[[str], object]
"""Says of a name that the version's table never had whether it is a protected attribute's."""
_EXACT = 0.03
"""How far, in logarithms, four in five rows may be from a relation that they follow."""


def require_fit(
    strategy: Strategy, version: Version, source: str, is_protected: IsProtected | None = None
) -> Rulebook:
    if fault := strategy.contradiction():
        raise InvalidSetting(f"{source}, {fault}.")
    rulebook = Rulebook(strategy, version, source)
    for fault in _faults(rulebook, version, is_protected):
        raise InvalidSetting(f"{source}, {fault}")
    return rulebook


def _faults(
    rulebook: Rulebook, version: Version, is_protected: IsProtected | None
) -> Iterator[str]:
    strategy, summary = rulebook.strategy, version.summary
    score = strategy.cutoff_score
    if score is not None and not np.isclose(version.scale.cutoff(score), strategy.cutoff):
        yield f"cutoff_score: {score:g} is another probability on this version's scale."
    protected = {
        f.column for f in (*summary.withheld, *summary.overridden) if f.kind == "protected"
    }
    declared = {f"rule {rule.code}, when" for rule in strategy.rules if rule.protected}
    for place, expression in rulebook.expressions.items():
        for name in expression.names:
            if name_key(name) == name_key(summary.settings["target"]):
                yield f"{place}: {name} is the outcome, which no application can know."
            unknown = is_protected and not rulebook.fields.input(name) and is_protected(name)
            if (name in protected or unknown) and place not in declared:
                remedy = "If the law allows this rule, add protected = true to it."
                yield (
                    f"{place}: {name} is a protected attribute. "
                    f"{remedy if place.startswith('rule') else 'Only a rule may name one.'}"
                )
        for name, label in expression.labels:
            if near := _misspelt(rulebook.fields.input(name), label):
                yield f"{place}: {name} has no category {label!r}. The nearest is {near!r}."
    if strategy.offer:
        settled = [*(name for name, _ in strategy.offer.recompute), *strategy.offer.unchanged]
        settled = list(match_names(settled, version.schema.names).values())
        rows = np.array(max((model.reference for model in version.models.values()), key=len))
        derived = _derived(version, rows, rulebook.fields.spelt(str(strategy.amount)))
        if lacking := [
            " or ".join(sorted(names)) for names in derived if names.isdisjoint(settled)
        ]:
            yield (
                f"offer: in the training rows, {'; '.join(lacking)} follows from the amount. Give "
                "its expression under recompute, or list it under unchanged."
            )
        yield from _wrong_formulas(rulebook, rows)


def _wrong_formulas(rulebook: Rulebook, rows: Floats) -> Iterator[str]:
    """At the amounts that were lent, an expression must give about what the table has."""
    schema, unknown = rulebook.schema, np.full(len(rows), np.nan)
    rows = np.pad(rows, ((0, 0), (0, schema.for_rules)), constant_values=np.nan)
    for at, expression in rulebook.recomputed:
        made = Program([expression.steps]).run(rows, unknown, unknown)[:, 0]
        known = np.isfinite(made) & (np.abs(rows[:, at]) > 0)
        if known.sum() >= 20 and np.median(np.abs(made[known] / rows[known, at] - 1)) > 0.4:
            yield (
                f"offer, recompute, {schema.names[at]}: it gives about "
                f"{np.median(made[known]):.4g} "
                f"on training rows that have about {np.median(rows[known, at]):.4g}."
            )


def _misspelt(field: object, label: str) -> str | None:
    """A category that training never saw may be meant, unless it is nearly one that it did."""
    if not isinstance(field, CategoryField) or field.parse(label) != NEW_CATEGORY:
        return None
    known = {category_key(own): own for own in field.categories}
    close = get_close_matches(category_key(label), known, n=1, cutoff=0.75)
    return known[close[0]] if close and not any(map(str.isdigit, label)) else None


def _derived(version: Version, rows: Floats, amount: str) -> Iterator[set[str]]:
    """Inputs that are a multiple of the amount, overall or by term; and pairs whose product is."""
    with np.errstate(all="ignore"):
        logs = {
            field.name: np.log(np.where(values > 0, values, np.nan))
            for field, values in zip(version.schema.fields, rows.T, strict=True)
            if isinstance(field, NumberField) and len(np.unique(values)) > 1
        }
    if (own := logs.pop(amount, None)) is None or not _spread(own) > 4 * _EXACT:
        return
    terms = [np.unique(values, return_inverse=True)[1] for values in rows.T]
    terms = [np.zeros(len(rows), int), *(which for which in terms if which.max() < 12)]
    near = max(_EXACT, min(_spread(own) / 6, 3 * _EXACT))
    multiples = [
        name
        for name, values in logs.items()
        if any(_spread(_within(values - own, which)) < near for which in terms)
    ]
    yield from ({name} for name in multiples)
    others = [name for name in logs if name not in multiples]
    for at, name in enumerate(others):
        for other in others[:at]:
            if _spread(logs[name] + logs[other] - own) < _EXACT:
                yield {name, other}


def _within(values: Floats, groups: Array) -> Floats:
    """Each value less its group's mean."""
    known = ~np.isnan(values)
    means = np.bincount(groups, np.nan_to_num(values)) / np.maximum(np.bincount(groups, known), 1)
    return np.asarray(values - means[groups])


def _spread(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.quantile(np.abs(known - np.median(known)), 0.8)) if len(known) >= 20 else np.nan
