"""Whether a strategy may be put in force with a version. What is in force is not judged again."""

from collections.abc import Callable, Iterator

import numpy as np

from loanscore.arrays import Floats
from loanscore.deciding.rulebook import Rulebook
from loanscore.deciding.strategy import OfferTerms, Strategy
from loanscore.errors import InvalidSetting
from loanscore.names import match_names, name_key
from loanscore.registry.derived_inputs import relations
from loanscore.registry.version import Version
from loanscore.schema.fields import CategoryField, NumberField

IsProtected = Callable[[str], object]
"""Says of a name that the version's table never had whether it is a protected attribute's."""
_MOST_OTHER_FIELDS = 2000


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
    if len(rulebook.schema.fields) - len(version.schema.fields) > _MOST_OTHER_FIELDS:
        yield f"it names more than {_MOST_OTHER_FIELDS:,} fields besides the model's inputs."
    protected = {
        f.column for f in (*summary.withheld, *summary.overridden) if f.kind == "protected"
    }
    declared = {f"rule {rule.code}, when" for rule in strategy.rules if rule.protected}
    for place, formula in rulebook.formulas.items():
        for name in formula.names:
            if name_key(name) == name_key(summary.settings["target"]):
                yield f"{place}: {name} is the outcome, which no application can know."
            unknown = is_protected and not rulebook.scope.input(name) and is_protected(name)
            if (name in protected or unknown) and place not in declared:
                remedy = "If the law allows this rule, add protected = true to it."
                yield (
                    f"{place}: {name} is a protected attribute. "
                    f"{remedy if place.startswith('rule') else 'Only a rule may name one.'}"
                )
        for mistake in rulebook.layout.mistakes(formula):
            yield f"{place}: {mistake}"
    named = {name_key(name) for formula in rulebook.formulas.values() for name in formula.names}
    for name in strategy.codes:
        if name_key(name) not in named:
            yield f"fields, {name}: no rule, limit or offer names this field."
    if strategy.offer:
        rows = np.array(max((model.reference for model in version.models.values()), key=len))
        amount = rulebook.scope.spelt(str(strategy.amount))
        if lacking := _lacking_formulas(version, rows, amount, strategy.offer):
            yield (
                f"offer: in the training rows, {'; '.join(lacking)} follows from the amount. Give "
                "its expression under recompute, or list it under unchanged."
            )
        yield from _wrong_formulas(rulebook, rows)


def _wrong_formulas(rulebook: Rulebook, rows: Floats) -> Iterator[str]:
    """At the amounts that were lent, an expression must give about what the table has."""
    other_columns = len(rulebook.schema.formula_fields)
    rows = np.pad(rows, ((0, 0), (0, other_columns)), constant_values=np.nan)
    unknown = np.full((2, len(rows)), np.nan)
    for name, formula in rulebook.recomputed.items():
        at = rulebook.layout.column(name)
        made = rulebook.layout.program([formula]).run(rows, unknown)[:, 0]
        known = np.isfinite(made) & (np.abs(rows[:, at]) > 0)
        if known.sum() >= 20 and np.median(np.abs(made[known] / rows[known, at] - 1)) > 0.4:
            yield (
                f"offer, recompute, {name}: it gives about "
                f"{np.median(made[known]):.4g} "
                f"on training rows that have about {np.median(rows[known, at]):.4g}."
            )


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
