"""The outcomes in a table that a stored version is tried on."""

import numpy as np

from loanscore.deciding.known import Known
from loanscore.errors import InvalidSetting
from loanscore.names import find_column, match_names
from loanscore.registry.version import Version
from loanscore.schema.fields import outcome_key
from loanscore.statistics import or_ones
from loanscore.tables.sheet import Sheet
from loanscore_training.data.book import require_no_weight
from loanscore_training.data.observation import observe
from loanscore_training.data.recognition import recognise
from loanscore_training.settings import Settings


def known_outcomes(version: Version, sheet: Sheet, **told: object) -> Known:
    """`told` are settings that differ from the version's. A base rate is not taken over."""
    summary, rows = version.summary, len(sheet)
    kept = {name: summary.settings.get(name) for name in ("target", "weight", "months", "horizon")}
    settings = Settings.of(kept | {n: v for n, v in told.items() if v is not None}, None)
    for name in ("target", "weight", "months"):
        if told.get(name):
            find_column(str(told[name]), sheet.table.column_names, f"--{name}")
    meanings = [
        frozenset(map(outcome_key, v)) for v in (summary.outcomes.bad, summary.outcomes.good)
    ]
    if not match_names([settings.target], sheet.table.column_names):
        if "defaulted" not in sheet.table.column_names:
            return Known(np.full(rows, np.nan), np.ones(rows), np.zeros(rows))
        # That is the log's export, which has its outcomes as 1 and 0.
        settings = settings.model_copy(update={"target": "defaulted"})
        meanings = [frozenset("1"), frozenset("0")]
    observed = observe(sheet, settings, (meanings[0], meanings[1]))
    among_known, weights = np.zeros(rows), observed.weights(settings)
    among_known[observed.closed] = or_ones(weights, int(observed.closed.sum()))
    return Known(observed.outcome, or_ones(observed.sampled, rows), among_known)


def require_whole_book(version: Version, sheet: Sheet, known: Known, **told: object) -> None:
    """Refuse a table that may be a sample, or only the closed loans, and is not corrected."""
    trained, names = version.summary.settings, sheet.table.column_names
    if told.get("base_rate"):
        return
    lacking = {
        option: name
        for option in ("weight", "months")
        if (name := trained.get(option)) and not told.get(option) and not match_names([name], names)
    }
    whole = "If it holds every loan, each followed to its outcome, add --complete."
    if lacking:
        option, name = min(lacking.items())
        raise InvalidSetting(
            f"This version was trained with --{option} {name}, and {sheet.source} has no such "
            f"column. Add it, or name another with --{option}. {whole}"
        )
    if told.get("weight") or trained.get("weight"):
        return
    if trained.get("base_rate"):
        raise InvalidSetting(
            f"This version was trained on a sample. If {sheet.source} is one too, give its true "
            f"--base-rate or its --weight. {whole}"
        )
    closed, target = ~np.isnan(known.y), str(told.get("target") or trained["target"])
    used = match_names([*version.schema.names, target, "defaulted"], names).values()
    others = recognise(sheet.take(np.flatnonzero(closed)), [n for n in names if n not in used], {})
    columns = {column.field.name: column for column in others}
    require_no_weight(columns, known.y[closed], Settings(target=target), "--complete")
