"""Whether a strategy may be put in force with a version. What is in force is not judged again."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.program import Program
from loanscore.deciding.rulebook import Rulebook
from loanscore.deciding.strategy import OfferTerms, Strategy
from loanscore.errors import InvalidSetting
from loanscore.names import match_names, name_key
from loanscore.registry.derived_inputs import relations
from loanscore.registry.version import Version
from loanscore.schema.fields import NEW_CATEGORY, CategoryField, NumberField, category_key

IsProtected = Callable[[str], object]
"""Says of a name that the version's table never had whether it is a protected attribute's."""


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
        rows = np.array(max((model.reference for model in version.models.values()), key=len))
        amount = rulebook.fields.spelt(str(strategy.amount))
        if lacking := _lacking_formulas(version, rows, amount, strategy.offer):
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


def _lacking_formulas(version: Version, rows: Floats, amount: str, offer: OfferTerms) -> list[str]:
    """For each relation that an offer would break, the inputs of which one must be recomputed."""
    names = version.schema.names
    recomputed = match_names([name for name, _ in offer.recompute], names).values()
    unchanged = match_names(offer.unchanged, names).values()
    numbers, categories = {}, {}
    for field, values in zip(version.schema.fields, rows.T, strict=True):
        if field.name in recomputed and field.name != amount:
            continue
        if isinstance(field, NumberField):
            numbers[field.name] = np.where(np.isin(values, field.codes), np.nan, values)
        elif isinstance(field, CategoryField):
            categories[field.name] = values
    if amount not in numbers:
        return []
    found = relations(numbers.pop(amount), numbers, categories)
    return [" or ".join(sorted(one)) for one in found if one.isdisjoint(unchanged)]
