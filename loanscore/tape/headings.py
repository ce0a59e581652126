"""Which of a tape's columns is which."""

import re
from collections.abc import Iterable

from loanscore.names import match_names, name_key
from loanscore.tape.settings import COLUMNS, TapeSettings

_SPEAKS_OF_ARREARS = re.compile("dpd|pastdue|overdue|arrears|delinq|dayslate")


def headings_of(
    settings: TapeSettings, present: Iterable[str], others: Iterable[str] = ()
) -> dict[str, str]:
    """The tape's own heading for each standard column that it has, and for each of `others`.

    The lender's name comes first. The standard name serves too, so that a program can send rows
    under those names, whatever the lender's files call them.
    """
    present = list(present)
    named = settings.named_columns
    found = match_names([name for name in named.values() if name], present)
    headings = {column: found[name] for column, name in named.items() if name in found}

    spare = [heading for heading in present if heading not in headings.values()]
    unfound = [column for column in COLUMNS if column not in headings and named.get(column) != ""]
    return match_names(list(others), present) | match_names(unfound, spare) | headings


def standard_name(name: str, settings: TapeSettings) -> str:
    """The standard name of the column that a formula names. Any other column keeps its own."""
    standard_names = {name_key(column): column for column in COLUMNS}
    standard_names |= {name_key(own): column for column, own in settings.named_columns.items()}
    return standard_names.get(name_key(name), name)


def unclaimed_arrears(settings: TapeSettings, present: Iterable[str]) -> str | None:
    """A heading that seems to hold the days past due, if the lender has said nothing of those."""
    if settings.days_past_due is not None or settings.days:
        return None
    present = list(present)
    headings = headings_of(settings, present)
    if "days_past_due" in headings:
        return None
    spare = [heading for heading in present if heading not in headings.values()]
    return next((name for name in spare if _SPEAKS_OF_ARREARS.search(name_key(name))), None)
