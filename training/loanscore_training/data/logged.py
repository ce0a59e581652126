"""The file that `log export` writes, read as a table of loans."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from loanscore.arrays import Floats, Ints
from loanscore.errors import UnreadableTable, UnusableData
from loanscore.horizon import USUAL_DAYS, in_months, old_enough
from loanscore.names import match_names
from loanscore.tables.left_out import Why
from loanscore.tables.sheet import Sheet
from loanscore.tables.typed import from_cells
from loanscore.tape.rows import month_of
from loanscore.values.numbers import is_blank
from loanscore.version.settings import FieldSettings
from loanscore_training.data.lives import Lives, seen_after
from loanscore_training.data.recognition import recognise
from loanscore_training.settings import LOG_OUTCOME

_IN_EVERY_EXPORT = ("version", "probability", "inputs", LOG_OUTCOME)
_ALSO_READ = (
    "id",
    "trial",
    "decided_at",
    "exported_at",
    "horizon_days",
    "loan",
    "as_lent",
    "superseded_by",
)
_FEWEST_OUTCOMES = 30


@dataclass(frozen=True, kw_only=True)
class LoggedLoans(Sheet):
    """Live decisions, of which only those that are as old as the horizon have an outcome.

    The log hears of a default when it happens, and of a good loan only later. So the outcomes that
    it has of young loans are no fair sample.
    """

    horizon_days: float
    lives: Lives | None
    """Every loan's life, if a tape shows any of them."""

    @property
    def horizon_months(self) -> int:
        return in_months(self.horizon_days)

    @property
    def why_unjudged(self) -> str:
        return (
            "They have no outcome in the log, or are younger than its horizon of "
            f"{self.horizon_days:g} days. Young loans are left out, good and bad, since defaults "
            "are reported sooner than repayments."
        )

    def require_outcomes(self) -> None:
        judged = sum(self.column(LOG_OUTCOME).counts.values())
        if judged < _FEWEST_OUTCOMES:
            raise UnusableData(
                f"{self.source} has {judged} outcomes of loans that are {self.horizon_days:g} days "
                "old or more, which is too few. Younger loans are left out, since defaults are "
                "reported sooner than repayments. If your loans end sooner, set "
                "LOANSCORE_HORIZON_DAYS before the log is read or exported."
            )


def is_export(sheet: Sheet) -> bool:
    """Whether a table is the file that `log export` writes."""
    return len(match_names(_IN_EVERY_EXPORT, sheet.table.column_names)) == len(_IN_EVERY_EXPORT)


def logged_loans(export: Sheet, named: Sequence[str]) -> LoggedLoans:
    """The live decisions' inputs, ids and outcomes, and any of the export's columns in `named`.

    A loan's inputs are at the amount and the term that were lent.
    """
    export = _with_the_logs_names(export)
    trials = _marked_rows(export, "trial")
    superseded = _marked_rows(export, "superseded_by")
    export = export.without({Why.TRIAL: trials, Why.SUPERSEDED: superseded})
    if not export:
        raise UnusableData(f"{export.source} holds no live decision.")

    columns = _inputs(export)
    wanted = [name for name in named if name not in columns]
    for name in match_names([*wanted, "id"], export.table.column_names).values():
        columns[name] = export.table[name].to_pylist()
    horizon = _horizon_days(export)
    shown_loans = _objects(export, "loan")
    columns[LOG_OUTCOME] = _judged_outcomes(export, shown_loans, horizon)

    loans = from_cells(columns, export.lines, export.source, export.notation)
    loans = replace(loans, left_out=export.left_out)
    # With a horizon of 0, loans are judged as they stand, and no month is the last that counts.
    lives = _lives(export, shown_loans) if horizon else None
    return LoggedLoans(**vars(loans), horizon_days=horizon, lives=lives)


def _lives(export: Sheet, loans: list[dict[str, object]]) -> Lives | None:
    """A loan that is known only from /outcomes was seen for no month."""

    def figures(name: str) -> Floats:
        return np.array([loan.get(name) for loan in loans], np.float64)

    last_age, closed_age, default_age = map(figures, ("age", "closed_age", "default_age"))
    if np.isnan(last_age).all():
        return None
    defaulted = ~np.isnan(default_age)
    until_the_end = np.where(np.isnan(closed_age), last_age, closed_age)
    booked_on = np.array([loan.get("booked_on") for loan in loans], "datetime64[M]")
    decided_in = month_of(_filled(export, "decided_at", FieldSettings(kind="date")))
    return Lives(
        seen_after=seen_after(figures("first_age")),
        seen_for=np.where(defaulted, default_age, until_the_end),
        defaulted=defaulted,
        repaid=np.array([loan.get("status") == "repaid" for loan in loans]) & ~defaulted,
        term=figures("term"),
        booked=np.where(np.isnat(booked_on), decided_in, booked_on.astype(np.int64)),
        weight=np.ones(len(loans)),
    )


def _with_the_logs_names(export: Sheet) -> Sheet:
    """Restore the columns' names. A spreadsheet's user may have written `Decided At`."""
    names = export.table.column_names
    found = match_names([*_IN_EVERY_EXPORT, *_ALSO_READ], names)
    original = {written: name for name, written in found.items()}
    table = export.table.rename_columns([original.get(name, name) for name in names])
    return replace(export, table=table)


def _marked_rows(export: Sheet, name: str) -> Ints:
    """The rows that have anything in a column, which an export may lack."""
    if name not in export.table.column_names:
        return np.empty(0, np.int64)
    marks, positions = export.column(name).distinct
    is_marked = np.array([not is_blank(mark) for mark in marks], bool)[positions]
    return np.flatnonzero(is_marked)


def _judged_outcomes(
    export: Sheet, loans: list[dict[str, object]], horizon_days: float
) -> list[object]:
    """Each loan's outcome, or None if the loan is younger than the horizon."""
    outcomes = export.table[LOG_OUTCOME].to_pylist()
    by_the_decision = old_enough(horizon_days, age=_age_in_days(export))
    # A tape has a clock of its own, so the log says whether a loan that is on one is old enough.
    judged = [
        loan.get("judged") if loan.get("status") else is_old_enough
        for loan, is_old_enough in zip(loans, by_the_decision, strict=True)
    ]
    return [
        outcome if is_judged else None for outcome, is_judged in zip(outcomes, judged, strict=True)
    ]


def _inputs(export: Sheet) -> dict[str, list[object]]:
    """Spread the export's column of JSON objects into a column for each input."""
    pairs = zip(_objects(export, "inputs"), _objects(export, "as_lent"), strict=True)
    rows = [as_sent | as_lent for as_sent, as_lent in pairs]
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: [row.get(key) for row in rows] for key in keys}


def _objects(export: Sheet, name: str) -> list[dict[str, object]]:
    """A column of JSON objects. Only `inputs` is in every export, and in every row."""
    if name not in export.table.column_names:
        return [{} for _ in range(len(export))]
    texts = export.column(name).text.to_pylist()
    if name != "inputs":
        texts = ["{}" if is_blank(text) else text for text in texts]
    try:
        return [dict(json.loads(text)) for text in texts]
    except (ValueError, TypeError):
        raise UnreadableTable(
            f"{export.source}: its column {name} is not as the log wrote it."
        ) from None


def _horizon_days(export: Sheet) -> float:
    if "horizon_days" not in export.table.column_names:
        return USUAL_DAYS
    return float(_filled(export, "horizon_days", FieldSettings(kind="number")).max())


def _age_in_days(export: Sheet) -> Floats:
    """Each loan's age at the export. An export with no time is dated by its last decision."""
    date = FieldSettings(kind="date")
    decided = _filled(export, "decided_at", date)
    if "exported_at" not in export.table.column_names:
        return np.asarray(decided.max() - decided)
    return _filled(export, "exported_at", date) - decided


def _filled(export: Sheet, name: str, declared: FieldSettings) -> Floats:
    """The values of a column that every row must have."""
    advice = "It tells which loans are too young to judge. Export the log again."
    if name not in export.table.column_names:
        raise UnreadableTable(f"{export.source} lacks the log's column {name}. {advice}")
    (column,) = recognise(export, [name], {name: declared})
    unread = np.flatnonzero(np.isnan(column.values))
    if len(unread):
        place = export.place(int(unread[0]))
        raise UnreadableTable(f"{place}: {name} is not a {declared.kind}. {advice}")
    return column.values
