"""SAS and Stata files, through ReadStat."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

import pyreadstat

from loanscore.errors import UnreadableTable
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.typed import Percentage, from_frame

_READERS: dict[str, Any] = {
    "stata": pyreadstat.read_dta,
    "sas7bdat": pyreadstat.read_sas7bdat,
    "xport": pyreadstat.read_xport,
}


def read_statistical(
    file: IO[bytes], form: str, source: str, options: ReadOptions
) -> Iterator[Sheet]:
    """Values are read as those programs show them: by their labels, and as percentages."""
    try:
        frame, about = _READERS[form](file, encoding=options.encoding)
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise UnreadableTable(
            f"{source} is damaged or cut short ({str(error)[:200]}). Export or copy it again."
        ) from None
    categories = set()
    for name, labels in about.variable_value_labels.items():
        labelled = frame[name].map(labels)
        # A label on one code among amounts does not make categories of them.
        if labelled.count() == frame[name].count():
            categories.add(name)
            frame[name] = labelled
    for name, shown in about.original_variable_types.items():
        if str(shown).upper().startswith("PERCENT"):
            frame[name] = frame[name].map(Percentage, na_action="ignore")
    sheet = from_frame(frame, source=source, notation=options.notation)
    yield replace(sheet, categories=frozenset(categories))
