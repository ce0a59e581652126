"""The limit on the records in a table's lists. Each is parsed into several of Python's objects."""

from loanscore.errors import LimitExceeded
from loanscore.tables.sheet import Limits

_CELLS_IN_A_RECORD = 20


def check_records(limits: Limits, source: str, count: int) -> None:
    """Refuse a table whose lists together have more records than its limit on cells allows."""
    most = limits.cells // _CELLS_IN_A_RECORD
    if count > most:
        raise LimitExceeded(
            f"{source} has more than {most:,} records in its lists. Send it in parts."
        )
