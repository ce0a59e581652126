"""Compare two versions on one table: what a promotion would change."""

from collections import Counter
from typing import TypedDict

import numpy as np

from loanscore.deciding.decider import Decider
from loanscore.deciding.strategy import APPROVE, DECISIONS
from loanscore.errors import UnusableData
from loanscore.schema.fields import CategoryField, category_key
from loanscore.statistics import auc, delong
from loanscore.tables.sheet import Sheet
from loanscore_training.evaluation.known_outcomes import known_outcomes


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
    flips: list[Flip]
    flipped_lines: list[int]
    inputs: dict[str, list[str]]


def compare_versions(
    old: Decider, new: Decider, sheet: Sheet, *, target: str | None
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
    known = known_outcomes(new.version, sheet, target=target).take(sound)
    y, closed = known.y, ~np.isnan(known.y)
    weight = known.outcome_weight[closed]
    judged = len(set(y[closed])) == 2
    sides = []
    for decider, scored in zip((old, new), scores, strict=True):
        approved = scored.decision == APPROVE
        sides.append(
            VersionFigures(
                version=decider.version.name,
                model=decider.name,
                cutoff=decider.strategy.cutoff,
                approval_rate=known.share(approved) or 0.0,
                auc=auc(y[closed], scored.probability[closed], weight).value if judged else None,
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
            y[closed], scores[0].probability[closed], scores[1].probability[closed], weight
        )[1]
        if judged
        else None,
        "flips": [
            {"from": DECISIONS[a], "to": DECISIONS[b], "count": n}
            for (a, b), n in flips.most_common()
        ],
        "flipped_lines": sheet.lines[sound][flipped].tolist(),
        "inputs": _changed_inputs(old, new),
    }


def _changed_inputs(old: Decider, new: Decider) -> dict[str, list[str]]:
    before, after = ({field.name: field for field in d.version.schema.fields} for d in (old, new))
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
        if was.gaps != now.gaps:
            changed.append(f"a gap in {name} is {'no longer' if now.gaps else 'now'} referred")
    return {
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
        "changed": changed,
    }
