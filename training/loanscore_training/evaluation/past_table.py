"""A table of past applications, with whatever outcomes and protected attributes it has."""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Bools, Floats
from loanscore.deciding.decider import Decider
from loanscore.names import find_column, match_names
from loanscore.schema.fields import outcome_key
from loanscore.tables.cells import Column
from loanscore.tables.sheet import Sheet
from loanscore_training.audit.groups import members
from loanscore_training.audit.protected import protected_attribute
from loanscore_training.audit.vocabulary import load_vocabulary
from loanscore_training.data.recognition import recognise
from loanscore_training.data.target import outcomes
from loanscore_training.evaluation.backtest import Past


def past_in(sheet: Sheet, live: Decider, proposed: Decider, target: str | None) -> Past:
    parsed = [decider.schema.parse(sheet) for decider in (live, proposed)]
    sound, notes = ~(parsed[0].failed | parsed[1].failed), []
    if errors := parsed[1].errors or parsed[0].errors:
        notes.append(
            f"The first row that could not be read: {sheet.place(min(errors))}: "
            f"{errors[min(errors)]}"
        )
    if sheet.source == live.version.summary.data.file:
        notes.append(
            "The model was trained on a table of this name, so default rates may flatter it."
        )
    X = parsed[0].X[sound], parsed[1].X[sound]
    y, groups = known_outcomes(proposed, sheet, target)[sound], _groups(sheet, proposed, sound)
    return Past(X, y, int((~sound).sum()), groups, tuple(notes))


def known_outcomes(decider: Decider, sheet: Sheet, target: str | None) -> Floats:
    """All NaN for a table of applications that have no outcome yet."""
    summary, names = decider.version.summary, sheet.table.column_names
    if not target and not match_names([summary.settings["target"]], names):
        return np.full(len(sheet), np.nan)
    name = find_column(target or summary.settings["target"], names, "--target")
    bad, good = (
        frozenset(map(outcome_key, v)) for v in (summary.outcomes.bad, summary.outcomes.good)
    )
    return outcomes(Column(sheet.table[name]), bad, good)


def _groups(sheet: Sheet, decider: Decider, rows: Bools) -> dict[str, dict[str, Bools]]:
    summary, names, words = decider.version.summary, sheet.table.column_names, load_vocabulary()
    found = [f.column for f in (*summary.withheld, *summary.overridden) if f.kind == "protected"]
    known = match_names(found, names).values()
    protected = [name for name in names if name in known or protected_attribute(name, None, words)]
    return {
        column.field.name: members(replace(column, values=column.values[rows]), None, words)
        for column in recognise(sheet, protected)
    }
