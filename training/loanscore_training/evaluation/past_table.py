"""A table of past applications, with whatever outcomes and protected attributes it has."""

from dataclasses import replace

import numpy as np

from loanscore.arrays import Bools
from loanscore.deciding.decider import Decider
from loanscore.messages import Interface
from loanscore.names import match_names
from loanscore.offline.backtest import Past
from loanscore.tables.sheet import Sheet
from loanscore.words.loading import load_vocabulary
from loanscore_training.audit.groups import members
from loanscore_training.audit.protected import protected_attribute
from loanscore_training.data.recognition import recognise
from loanscore_training.evaluation.known_outcomes import known_outcomes


def past_in(sheet: Sheet, live: Decider, proposed: Decider, target: str | None) -> Past:
    """Read a table for a back-test. A row that either decider cannot read is left out."""
    for_live = live.schema.parse(sheet, interface=Interface.COMMAND)
    for_proposed = proposed.schema.parse(sheet, interface=Interface.COMMAND)
    is_readable = ~(for_live.failed | for_proposed.failed)

    notes = []
    if errors := for_proposed.errors or for_live.errors:
        row = min(errors)
        notes.append(f"The first row that could not be read: {sheet.place(row)}: {errors[row]}")
    if sheet.source == live.version.summary.data.file:
        notes.append(
            "The model was trained on a table of this name, so default rates may flatter it."
        )

    if leaks := _leaks_named_by_rules(proposed):
        notes.append(
            f"The strategy names {', '.join(leaks)}, which the audit found to be filled in after "
            "the application. If so, these figures are better than it will do in use."
        )

    known = known_outcomes(proposed.version, sheet, target=target)
    if proposed.version.summary.tape and np.isnan(known.y).all():
        notes.append("To see which of these defaulted, give their tape with --history.")
    return Past(
        for_live=for_live.X[is_readable],
        for_proposed=for_proposed.X[is_readable],
        known=known.take(is_readable),
        unreadable=int((~is_readable).sum()),
        groups=_protected_groups(sheet, proposed, is_readable),
        notes=tuple(notes),
    )


def _leaks_named_by_rules(decider: Decider) -> list[str]:
    formulas = [placed.formula for placed in decider.judge.rulebook.formulas]
    named = [name for formula in formulas for name in formula.names]
    named += [f"{use.list_name}.{use.name}" for one in formulas for use in one.record_uses]
    leaks = [found.column for found in decider.version.summary.withheld if found.kind == "leak"]
    return list(match_names(leaks, named))


def _protected_groups(sheet: Sheet, decider: Decider, rows: Bools) -> dict[str, dict[str, Bools]]:
    """For each protected column of the table, which of `rows` are in each of its groups.

    A column is protected if the version's audit found it so, or if its name says so.
    """
    summary = decider.version.summary
    names = sheet.table.column_names
    vocabulary = load_vocabulary().with_descriptions(summary.settings.all_descriptions())
    findings = [*summary.withheld, *summary.overridden]
    in_training = [finding.column for finding in findings if finding.kind == "protected"]
    in_this_table = match_names(in_training, names).values()
    protected = [
        name
        for name in names
        if name in in_this_table or protected_attribute(name, None, vocabulary)
    ]

    groups = {}
    for column in recognise(sheet, protected):
        chosen_rows = replace(column, values=column.values[rows])
        groups[column.field.name] = members(chosen_rows, None, vocabulary)
    return groups
