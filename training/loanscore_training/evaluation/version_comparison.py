"""Compare two versions on one table: what a promotion would change."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from loanscore.deciding.decider import Decider
from loanscore.errors import UnusableData
from loanscore.offline.known import Known
from loanscore.schema.fields import CategoryField, category_key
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


def compare_versions(
    old: Decider,
    new: Decider,
    sheet: Sheet,
    *,
    target: str | None,
    bad: Sequence[str] = (),
    good: Sequence[str] = (),
) -> VersionComparison:
    parsed = [decider.schema.parse(sheet) for decider in (old, new)]
    sound = ~(parsed[0].failed | parsed[1].failed)
    if not sound.any():
        errors = parsed[0].errors or parsed[1].errors
        raise UnusableData(
            f"No row of {sheet.source} can be scored. {next(iter(errors.values()), '')}"
        )
    scores = [
        d.score(applications.X[sound]) for d, applications in zip((old, new), parsed, strict=True)
    ]
    try:
        known = read_outcomes([new.version, old.version], sheet, target=target, bad=bad, good=good)
        known = known.take(sound)
        why_no_auc = _why_too_few(known, sheet)
    except NoOutcomes as unknown:
        known, why_no_auc = unknown_outcomes(int(sound.sum())), str(unknown)
    y, closed = known.y, ~np.isnan(known.y)
    weight = known.outcome_weight[closed]
    judged = why_no_auc is None
    sides = []
    for decider, scored in zip((old, new), scores, strict=True):
        approved = scored.decision == APPROVE
        sides.append(
            VersionFigures(
                version=decider.version.name,
                model=decider.name,
                cutoff=decider.strategy.cutoff,
                approval_rate=known.share(approved) or 0.0,
                auc=auc(y[closed], scored.assessment.probability[closed], weight).value
                if judged
                else None,
                bad_rate=known.default_rate(approved),
            )
        )
    before, after = (scored.decision for scored in scores)
    flipped = np.flatnonzero(before != after)
    flips = Counter(zip(before[flipped].tolist(), after[flipped].tolist(), strict=True))
    return {
        "rows": int(sound.sum()),
        "unreadable_rows": int((~sound).sum()),
        "versions": sides,
        "delong_p": delong(
            y[closed],
            scores[0].assessment.probability[closed],
            scores[1].assessment.probability[closed],
            weight,
        )[1]
        if judged
        else None,
        "why_no_auc": why_no_auc,
        "flips": [
            {"from": DECISIONS[a], "to": DECISIONS[b], "count": n}
            for (a, b), n in flips.most_common()
        ],
        "flipped_lines": sheet.lines[sound][flipped].tolist(),
        "inputs": _changed_inputs(old, new),
    }


def _why_too_few(known: Known, sheet: Sheet) -> str | None:
    """Why these outcomes give no AUC, or None if they give one."""
    defaults, good = int((known.y == 1).sum()), int((known.y == 0).sum())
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


def _changed_inputs(old: Decider, new: Decider) -> dict[str, list[str]]:
    before, after = ({field.name: field for field in d.version.schema.fields} for d in (old, new))
    referred_before = _gaps_always_referred(old.version.schema)
    referred_now = _gaps_always_referred(new.version.schema)
    changed = []
    for name in [name for name in after if name in before]:
        was, now = before[name], after[name]
        if was.kind != now.kind:
            changed.append(f"{name} was a {was.kind} and is a {now.kind}")
        elif isinstance(was, CategoryField) and isinstance(now, CategoryField):
            for verb, has, lacks in (("gains", now, was), ("loses", was, now)):
                known = set(map(category_key, lacks.categories))
                if labels := [
                    label for label in has.categories if category_key(label) not in known
                ]:
                    changed.append(f"{name} {verb} the categories {', '.join(labels)}")
        if referred_before[name] != referred_now[name]:
            change = "now" if referred_now[name] else "no longer"
            changed.append(f"a gap in {name} is {change} always referred")
    return {
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "changed": changed,
    }
