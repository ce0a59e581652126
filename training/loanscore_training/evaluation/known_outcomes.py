"""The outcomes in a table that a stored version is tried on."""

import numpy as np

from loanscore.deciding.known import Known
from loanscore.names import find_column, match_names
from loanscore.registry.version import Version
from loanscore.schema.fields import outcome_key
from loanscore.statistics import or_ones
from loanscore.tables.sheet import Sheet
from loanscore_training.data.observation import observe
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
