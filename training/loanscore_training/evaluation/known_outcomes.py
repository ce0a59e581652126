"""The outcomes in a table that a stored version is tried on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loanscore.errors import InvalidSetting, UnusableData
from loanscore.names import find_column, match_names
from loanscore.offline.known import Known
from loanscore.schema.fields import outcome_key
from loanscore.statistics import or_ones
from loanscore.tables.sheet import Sheet
from loanscore.version.version import Version
from loanscore_training.data.logged import OUTCOME, LoggedLoans
from loanscore_training.data.observation import observe
from loanscore_training.data.recognition import recognise
from loanscore_training.data.target import Meanings, outcome_values, outcomes
from loanscore_training.data.unnamed_weights import require_no_count, require_no_weight
from loanscore_training.settings import Settings

_OF_THE_OUTCOME = {"target", "weight", "months", "horizon"}


class NoOutcomes(UnusableData):
    """A table does not say, in any way that is known, which of its loans defaulted."""


class _Reading(NamedTuple):
    """One way to read a table's outcomes."""

    settings: Settings
    meanings: Meanings


def known_outcomes(version: Version, sheet: Sheet, **told: object) -> Known:
    """As `read_outcomes`, but a table may have none."""
    try:
        return read_outcomes([version], sheet, **told)
    except NoOutcomes:
        return unknown_outcomes(len(sheet))


def unknown_outcomes(rows: int) -> Known:
    return Known(np.full(rows, np.nan), np.ones(rows), np.zeros(rows))


def read_outcomes(versions: Sequence[Version], sheet: Sheet, **told: object) -> Known:
    """The outcomes, read as those of the first version whose own table was like this one.

    `told` are settings that differ from the version's. A base rate is not taken over.
    """
    settings, meanings = _reading(versions, sheet, told)
    observed = observe(sheet, settings, meanings)
    among_known = np.zeros(len(sheet))
    among_known[observed.closed] = or_ones(observed.weights(settings), int(observed.closed.sum()))
    return Known(observed.outcome, or_ones(observed.sampled, len(sheet)), among_known)


def _reading(versions: Sequence[Version], sheet: Sheet, told: dict[str, object]) -> _Reading:
    names = sheet.table.column_names
    for option in ("target", "weight", "months"):
        if told.get(option):
            find_column(str(told[option]), names, f"--{option}")
    readings = [_as_trained(version, told) for version in versions]
    if not told.get("target"):
        as_in_the_log = readings[0].settings.model_copy(update={"target": OUTCOME})
        readings.append(_Reading(as_in_the_log, Meanings(bad=frozenset("1"), good=frozenset("0"))))
    present = [one for one in readings if match_names([one.settings.target], names)]
    if not present:
        targets = " or ".join(dict.fromkeys(one.settings.target for one in readings))
        raise NoOutcomes(f"{sheet.source} has no column {targets}. Name its outcome with --target.")
    settings = present[0].settings
    if not (settings.bad or settings.good):
        best = max(present, key=lambda one: _outcomes_found(one, sheet))
        if _outcomes_found(best, sheet) or isinstance(sheet, LoggedLoans):
            return best
    target = find_column(settings.target, names, "--target")
    try:
        meanings = outcome_values(target, sheet.column(target), settings.bad, settings.good)
    except UnusableData as unclear:
        raise NoOutcomes(str(unclear)) from None
    return _Reading(settings, meanings)


def _as_trained(version: Version, told: dict[str, object]) -> _Reading:
    summary = version.summary
    kept = summary.settings.model_dump(include=_OF_THE_OUTCOME)
    given = {name: value for name, value in told.items() if value is not None}
    bad = frozenset(map(outcome_key, summary.outcomes.bad))
    good = frozenset(map(outcome_key, summary.outcomes.good))
    return _Reading(Settings.of(kept | given, None), Meanings(bad=bad, good=good))


def _outcomes_found(reading: _Reading, sheet: Sheet) -> int:
    """2 if it finds both defaults and good loans in the table, 1 if it finds one kind, or 0."""
    target = find_column(reading.settings.target, sheet.table.column_names, "--target")
    found = outcomes(sheet.column(target), reading.meanings)
    return int((found == 1).any()) + int((found == 0).any())


def require_whole_book(version: Version, sheet: Sheet, known: Known, **told: object) -> None:
    """Refuse a table that may be a sample, or only the closed loans, and is not corrected."""
    trained, names = version.summary.settings, sheet.table.column_names
    if told.get("base_rate") or isinstance(sheet, LoggedLoans):
        return
    lacking = {
        option: name
        for option, name in (("weight", trained.weight), ("months", trained.months))
        if name and not told.get(option) and not match_names([name], names)
    }
    whole = "If it holds every loan, each followed to its outcome, add --complete."
    if lacking:
        option, name = min(lacking.items())
        raise InvalidSetting(
            f"This version was trained with --{option} {name}, and {sheet.source} has no such "
            f"column. Add it, or name another with --{option}. {whole}"
        )
    if told.get("weight") or trained.weight:
        return
    if trained.base_rate:
        raise InvalidSetting(
            f"This version was trained on a sample. If {sheet.source} is one too, give its true "
            f"--base-rate or its --weight. {whole}"
        )
    closed = ~np.isnan(known.y)
    loans = sheet.take(np.flatnonzero(closed))
    target = find_column(_reading([version], sheet, told).settings.target, names, "--target")
    used = match_names([*version.schema.names, target, OUTCOME], names).values()
    others = recognise(loans, [name for name in names if name not in used], {})
    columns = {column.field.name: column for column in others}
    require_no_weight(columns, known.y[closed], Settings(target=target), "--complete")
    require_no_count(loans, columns, Settings(target=target), "--complete")
