"""Compare two versions on one table: what a promotion would change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.deciding.decider import Decider
from loanscore.errors import UnusableData
from loanscore.messages import Interface, worded
from loanscore.offline.known import Known
from loanscore.schema.fields import CategoryField, Field, category_key
from loanscore.schema.schema import Schema
from loanscore.statistics import auc, delong
from loanscore.strategy.strategy import APPROVE, DECISIONS
from loanscore.tables.sheet import Sheet
from loanscore.version.screen import Screen, refers
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.evaluation.known_outcomes import NoOutcomes, read_outcomes, unknown_outcomes


class VersionFigures(TypedDict):
    version: str
    model: str
    cutoff: float
    approval_rate: float
    auc: float | None
    bad_rate: float | None


Flip = TypedDict("Flip", {"from": str, "to": str, "count": int})


class VersionComparison(TypedDict):
    rows: int
    unreadable_rows: int
    versions: list[VersionFigures]
    delong_p: float | None
    why_no_auc: str | None
    flips: list[Flip]
    flipped_lines: list[int]
    inputs: dict[str, list[str]]


class _Answers(NamedTuple):
    """What one version made of the rows that both versions can read."""

    decider: Decider
    probability: Floats
    decision: Array


def compare_versions(
    old: Decider,
    new: Decider,
    sheet: Sheet,
    *,
    target: str | None,
    bad: Sequence[str] = (),
    good: Sequence[str] = (),
) -> VersionComparison:
    for_old = old.schema.parse(sheet, interface=Interface.COMMAND)
    for_new = new.schema.parse(sheet, interface=Interface.COMMAND)
    is_readable = ~(for_old.failed | for_new.failed)
    rows = int(is_readable.sum())
    if not rows:
        errors = for_old.errors or for_new.errors
        first_error = next(iter(errors.values()), "")
        raise UnusableData(f"No row of {sheet.source} can be scored. {first_error}")
    before = _answers(old, for_old.X[is_readable])
    after = _answers(new, for_new.X[is_readable])

    try:
        known = read_outcomes([new.version, old.version], sheet, target=target, bad=bad, good=good)
        known = known.take(is_readable)
        why_no_auc = _why_too_few(known, sheet)
    except NoOutcomes as error:
        known = unknown_outcomes(rows)
        why_no_auc = worded(error.message, Interface.COMMAND)
    has_auc = why_no_auc is None

    flipped = np.flatnonzero(before.decision != after.decision)
    return {
        "rows": rows,
        "unreadable_rows": int((~is_readable).sum()),
        "versions": [_figures(answers, known, with_auc=has_auc) for answers in (before, after)],
        "delong_p": _delong_p(before, after, known) if has_auc else None,
        "why_no_auc": why_no_auc,
        "flips": _flips(before.decision[flipped], after.decision[flipped]),
        "flipped_lines": sheet.lines[is_readable][flipped].tolist(),
        "inputs": _changed_inputs(old.version.schema, new.version.schema),
    }


def _answers(decider: Decider, X: Floats) -> _Answers:
    judgement = decider.score(X)
    return _Answers(decider, judgement.assessment.probability, judgement.decision)


def _figures(answers: _Answers, known: Known, *, with_auc: bool) -> VersionFigures:
    area = None
    if with_auc:
        closed = ~np.isnan(known.y)
        weight = known.outcome_weight[closed]
        area = auc(known.y[closed], answers.probability[closed], weight).value
    approved = answers.decision == APPROVE
    return VersionFigures(
        version=answers.decider.version.name,
        model=answers.decider.name,
        cutoff=answers.decider.strategy.cutoff,
        approval_rate=known.share(approved) or 0.0,
        auc=area,
        bad_rate=known.default_rate(approved),
    )


def _delong_p(before: _Answers, after: _Answers, known: Known) -> float:
    closed = ~np.isnan(known.y)
    difference = delong(
        known.y[closed],
        first=before.probability[closed],
        second=after.probability[closed],
        weight=known.outcome_weight[closed],
    )
    return difference.p_value


def _flips(before: Array, after: Array) -> list[Flip]:
    """Count each pair of an old decision and a new one, the most common first."""
    pairs = Counter(zip(before.tolist(), after.tolist(), strict=True))
    return [
        {"from": DECISIONS[old], "to": DECISIONS[new], "count": count}
        for (old, new), count in pairs.most_common()
    ]


def _why_too_few(known: Known, sheet: Sheet) -> str | None:
    """Why these outcomes give no AUC, or None if they give one."""
    defaults = int((known.y == 1).sum())
    good = int((known.y == 0).sum())
    if defaults and good:
        return None
    why = f"The rows that can be scored hold {defaults:,} defaults and {good:,} good loans."
    if isinstance(sheet, LoggedLoans):
        return f"{why} The others cannot be judged. {sheet.why_unjudged}"
    return f"{why} If that is wrong, name the outcomes with --bad and --good."


def _gaps_always_referred(schema: Schema) -> dict[str, bool]:
    """For each input, whether an application is referred just for leaving it empty."""
    empty = np.full((1, len(schema.fields)), np.nan)
    (flags,) = Screen(schema).apply(empty).flags
    return dict(zip(schema.names, refers(flags).tolist(), strict=True))


def _changed_inputs(old: Schema, new: Schema) -> dict[str, list[str]]:
    old_fields = {field.name: field for field in old.fields}
    referred_before = _gaps_always_referred(old)
    referred_now = _gaps_always_referred(new)
    changes: list[str] = []
    for field in new.fields:
        name = field.name
        if name not in old_fields:
            continue
        changes += _changes_in_field(old_fields[name], field)
        if old.derived.get(name) != new.derived.get(name):
            formula = new.derived.get(name)
            changes.append(
                f"{name} is now {formula}" if formula else f"{name} is no longer derived"
            )
        if referred_before[name] != referred_now[name]:
            when = "now" if referred_now[name] else "no longer"
            changes.append(f"a gap in {name} is {when} always referred")
    added = [name for name in new.names if name not in old.names]
    sent_before = _all_that_is_sent(old)
    newly_sent = [name for name in _all_that_is_sent(new) if name not in (*sent_before, *added)]
    if newly_sent:
        changes.append(f"callers must now send {', '.join(newly_sent)}")
    return {
        "added": added,
        "removed": [name for name in old.names if name not in new.names],
        "changed": changes,
    }


def _all_that_is_sent(schema: Schema) -> list[str]:
    """The names of an application's fields and lists, and of those lists' own fields."""
    of_records = [f"{one.name}.{name}" for one in schema.lists for name in one.names]
    return [*schema.sent_names, *of_records]


def _changes_in_field(old: Field, new: Field) -> Iterator[str]:
    if old.kind != new.kind:
        yield f"{new.name} was a {old.kind} and is a {new.kind}"
    elif isinstance(old, CategoryField) and isinstance(new, CategoryField):
        if gained := _categories_only_in(new, and_not=old):
            yield f"{new.name} gains the categories {', '.join(gained)}"
        if lost := _categories_only_in(old, and_not=new):
            yield f"{new.name} no longer has these categories: {', '.join(lost)}"


def _categories_only_in(field: CategoryField, *, and_not: CategoryField) -> list[str]:
    others = {category_key(label) for label in and_not.categories}
    return [label for label in field.categories if category_key(label) not in others]
