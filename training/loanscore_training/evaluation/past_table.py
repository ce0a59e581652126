"""A table of past applications, with whatever outcomes and protected attributes it has."""

from dataclasses import replace

from loanscore.arrays import Bools
from loanscore.deciding.decider import Decider
from loanscore.names import match_names
from loanscore.offline.backtest import Past
from loanscore.tables.sheet import Sheet
from loanscore_training.audit.groups import members
from loanscore_training.audit.protected import protected_attribute
from loanscore_training.data.recognition import recognise
from loanscore_training.evaluation.known_outcomes import known_outcomes
from loanscore_training.words.vocabulary import load_vocabulary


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
    return Past(
        for_live=parsed[0].X[sound],
        for_proposed=parsed[1].X[sound],
        known=known_outcomes(proposed.version, sheet, target=target).take(sound),
        unreadable=int((~sound).sum()),
        groups=_groups(sheet, proposed, sound),
        notes=tuple(notes),
    )


def _groups(sheet: Sheet, decider: Decider, rows: Bools) -> dict[str, dict[str, Bools]]:
    summary, names, words = decider.version.summary, sheet.table.column_names, load_vocabulary()
    found = [f.column for f in (*summary.withheld, *summary.overridden) if f.kind == "protected"]
    known = match_names(found, names).values()
    protected = [name for name in names if name in known or protected_attribute(name, None, words)]
    return {
        column.field.name: members(replace(column, values=column.values[rows]), None, words)
        for column in recognise(sheet, protected)
    }
