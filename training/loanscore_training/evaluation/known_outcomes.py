"""The outcomes in a table that a stored version is tried on.

Throughout, `told` holds the settings that the user gave, which override the version's own.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from loanscore.errors import InvalidSetting, UnusableData
from loanscore.horizon import in_months
from loanscore.messages import Option
from loanscore.names import find_column, match_names
from loanscore.offline.known import Known
from loanscore.schema.fields import outcome_key
from loanscore.statistics import or_ones
from loanscore.tables.sheet import Sheet
from loanscore.version.version import Version
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.data.observation import observe
from loanscore_training.data.recognition import recognise
from loanscore_training.data.target import MEANINGS_ON_A_TAPE, Meanings, outcome_values, outcomes
from loanscore_training.data.unnamed_weights import require_no_count, require_no_weight
from loanscore_training.settings import LOG_OUTCOME, TAPE_MONTHS, TAPE_OUTCOME, Settings

_SETTINGS_OF_THE_OUTCOME = {"target", "weight", "months", "horizon"}
_SETTINGS_FOR_A_TAPE = {"id", "date", "weight", "business", "exclude", "descriptions"}
_MEANINGS_IN_THE_LOG = Meanings(bad=frozenset(["1"]), good=frozenset(["0"]))
_OR_ADD_COMPLETE = "If it holds every loan, each followed to its outcome, add --complete."


class NoOutcomes(UnusableData):
    """A table does not say, in any way that is known, which of its loans defaulted."""


class _Reading(NamedTuple):
    """One way to read a table's outcomes."""

    settings: Settings
    meanings: Meanings


def known_outcomes(version: Version, sheet: Sheet, **told: object) -> Known:
    """Read a table's outcomes. If it has none, every outcome is unknown."""
    try:
        return read_outcomes([version], sheet, **told)
    except NoOutcomes:
        return unknown_outcomes(len(sheet))


def unknown_outcomes(rows: int) -> Known:
    return Known(y=np.full(rows, np.nan), weight=np.ones(rows), outcome_weight=np.zeros(rows))


def read_outcomes(versions: Sequence[Version], sheet: Sheet, **told: object) -> Known:
    """Read a table's outcomes as the first version whose own table was like it would.

    A version's base rate is not taken over, since this table may be no sample.
    """
    if TAPE_MONTHS in sheet.table.column_names:
        return _outcomes_from_a_tape(versions, sheet, told)
    return _outcomes_by(_choose_reading(versions, sheet, told), sheet)


def settings_for_tape(versions: Sequence[Version], **told: object) -> Settings:
    """How to read a new tape for these versions: as the one that was trained most like it.

    `told` has `history`, and may have `tape`, with what the config file says under that heading.
    """
    summaries = [version.summary for version in versions]
    summary = max(summaries, key=lambda one: (bool(one.settings.tape), bool(one.settings.horizon)))
    trained = summary.settings
    tape = told.get("tape") or {}
    assert isinstance(tape, dict)
    if earlier := trained.earlier_tape:
        tape = earlier.lasting() | tape
    if trained.tape:
        # The version's probabilities are of its own kind of default, whatever the file says now.
        tape = trained.tape.lasting() | tape | {"default_when": trained.tape.default_when}
    inherited = trained.model_dump(include=_SETTINGS_FOR_A_TAPE)
    inherited["horizon"] = trained.horizon or in_months(summary.horizon_days)
    given = {name: value for name, value in told.items() if value is not None}
    return Settings.of(inherited | given | {"tape": tape}, None)


def _outcomes_from_a_tape(
    versions: Sequence[Version], sheet: Sheet, told: Mapping[str, object]
) -> Known:
    """The outcomes of a table that has been followed on a tape. Not every row has a loan there."""
    settings = settings_for_tape(versions, **told, history=sheet.source)
    has_a_loan = sheet.table[TAPE_MONTHS].is_valid().to_numpy()
    loans = sheet.take(np.flatnonzero(has_a_loan))
    of_loans = _outcomes_by(_Reading(settings, MEANINGS_ON_A_TAPE), loans)
    known = unknown_outcomes(len(sheet))
    known.y[has_a_loan] = of_loans.y
    known.weight[has_a_loan] = of_loans.weight
    known.outcome_weight[has_a_loan] = of_loans.outcome_weight
    return known


def _outcomes_by(reading: _Reading, sheet: Sheet) -> Known:
    observed = observe(sheet, reading.settings, reading.meanings)
    closed_count = int(observed.closed.sum())
    outcome_weight = np.zeros(len(sheet))
    outcome_weight[observed.closed] = or_ones(observed.weights(reading.settings), closed_count)
    return Known(
        y=observed.outcome,
        weight=or_ones(observed.sampled, len(sheet)),
        outcome_weight=outcome_weight,
    )


def require_whole_book(version: Version, sheet: Sheet, known: Known, **told: object) -> None:
    """Refuse a table that may be a sample, or only the closed loans, and is not corrected."""
    if told.get("base_rate") or isinstance(sheet, LoggedLoans):
        return
    _require_columns_of_training(version, sheet, told)
    trained = version.summary.settings
    if told.get("weight") or trained.weight:
        return
    if trained.base_rate:
        raise InvalidSetting(
            f"This version was trained on a sample. If {sheet.source} is one too, give its true "
            f"--base-rate or its --weight. {_OR_ADD_COMPLETE}"
        )
    _require_no_unnamed_weights(version, sheet, known, told)


def _choose_reading(
    versions: Sequence[Version], sheet: Sheet, told: Mapping[str, object]
) -> _Reading:
    for option in ("target", "weight", "months"):
        if told.get(option):
            # This refuses a column that the user named and the table lacks.
            find_column(str(told[option]), sheet.table.column_names, Option(option))

    readings = _readings_that_fit(versions, sheet, told)
    settings = readings[0].settings
    if not (settings.bad or settings.good):
        best = max(readings, key=lambda reading: _kinds_of_outcome_found(reading, sheet))
        if _kinds_of_outcome_found(best, sheet) or isinstance(sheet, LoggedLoans):
            return best

    # The user has named the outcomes, or the table has other words for them than training had.
    target = _target_in(sheet, settings)
    try:
        meanings = outcome_values(target, sheet.column(target), settings.bad, settings.good)
    except UnusableData as unclear:
        raise NoOutcomes(unclear.message) from None
    return _Reading(settings, meanings)


def _readings_that_fit(
    versions: Sequence[Version], sheet: Sheet, told: Mapping[str, object]
) -> list[_Reading]:
    """Of the versions' readings and that of the log's export, those whose target the table has."""
    readings = [_as_trained(version, told) for version in versions]
    if not told.get("target"):
        as_in_the_log = readings[0].settings.model_copy(update={"target": LOG_OUTCOME})
        readings.append(_Reading(as_in_the_log, _MEANINGS_IN_THE_LOG))
    fitting = [reading for reading in readings if _has_column(sheet, reading.settings.target)]
    if not fitting and readings[0].settings.target == TAPE_OUTCOME:
        raise NoOutcomes(
            f"This version's outcomes came from a tape. Give the tape of {sheet.source} with ",
            Option("history"),
            ", or name a column of outcomes with ",
            Option("target"),
            ".",
        )
    if not fitting:
        targets = " or ".join(dict.fromkeys(reading.settings.target for reading in readings))
        raise NoOutcomes(f"{sheet.source} has no column {targets}. Name its outcome with --target.")
    return fitting


def _as_trained(version: Version, told: Mapping[str, object]) -> _Reading:
    summary = version.summary
    inherited = summary.settings.model_dump(include=_SETTINGS_OF_THE_OUTCOME)
    given = {name: value for name, value in told.items() if value is not None}
    bad = frozenset(map(outcome_key, summary.outcomes.bad))
    good = frozenset(map(outcome_key, summary.outcomes.good))
    return _Reading(Settings.of(inherited | given, None), Meanings(bad=bad, good=good))


def _kinds_of_outcome_found(reading: _Reading, sheet: Sheet) -> int:
    """2 if a reading finds both defaults and good loans, 1 if it finds one kind, and else 0."""
    target = _target_in(sheet, reading.settings)
    y = outcomes(sheet.column(target), reading.meanings)
    return sum(1 for outcome in (0, 1) if (y == outcome).any())


def _has_column(sheet: Sheet, name: str) -> bool:
    return bool(match_names([name], sheet.table.column_names))


def _target_in(sheet: Sheet, settings: Settings) -> str:
    """The target's name, as this table spells it."""
    return find_column(settings.target, sheet.table.column_names, Option("target"))


def _require_columns_of_training(
    version: Version, sheet: Sheet, told: Mapping[str, object]
) -> None:
    """Refuse a table that lacks a column by which the version's own table was corrected."""
    trained = version.summary.settings
    is_followed = _has_column(sheet, TAPE_MONTHS)
    if trained.tape and not (is_followed or told.get("months")):
        raise InvalidSetting(
            f"This version predicts a default within {trained.horizon:g} months. Give a tape with "
            "--history, or name the column that says how long each loan was seen with --months. "
            f"{_OR_ADD_COMPLETE}"
        )
    months = None if is_followed else trained.months
    for option, name in (("months", months), ("weight", trained.weight)):
        if name and not told.get(option) and not _has_column(sheet, name):
            raise InvalidSetting(
                f"This version was trained with --{option} {name}, and {sheet.source} has no such "
                f"column. Add it, or name another with --{option}. {_OR_ADD_COMPLETE}"
            )


def _require_no_unnamed_weights(
    version: Version, sheet: Sheet, known: Known, told: Mapping[str, object]
) -> None:
    """Refuse a table if one of its unused columns looks like weights, or like counts of loans."""
    has_outcome = ~np.isnan(known.y)
    loans = sheet.take(np.flatnonzero(has_outcome))
    names = sheet.table.column_names
    target = TAPE_OUTCOME
    if target not in names:
        target = _target_in(sheet, _choose_reading([version], sheet, told).settings)
    used = match_names(
        [*version.schema.sent_names, target, LOG_OUTCOME, TAPE_MONTHS], names
    ).values()
    unused = [name for name in names if name not in used]
    columns = {column.field.name: column for column in recognise(loans, unused, {})}
    settings = Settings(target=target)
    require_no_weight(columns, known.y[has_outcome], settings, Option("complete"))
    require_no_count(loans, columns, settings, Option("complete"))
