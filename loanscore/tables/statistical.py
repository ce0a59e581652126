"""SAS and Stata files, through ReadStat."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import pandas as pd
import pyreadstat

from loanscore.errors import UnreadableTable
from loanscore.tables.cells import MOST_LABELS, Labelled
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.statistical_dates import date_writer
from loanscore.tables.typed import Percentage, cell_text, from_frame

_READERS: dict[str, Any] = {
    "stata": pyreadstat.read_dta,
    "sas7bdat": pyreadstat.read_sas7bdat,
    "xport": pyreadstat.read_xport,
}


def read_statistical(
    file: IO[bytes], form: str, source: str, options: ReadOptions
) -> Iterator[Sheet]:
    """Values are read as those programs show them: by their labels, as dates and as percentages."""
    stored, about = _read(file, form, source, options)
    labels: dict[str, Mapping[Any, str]] = {}
    categories, shown_first = set[str](), set[str]()
    for name in stored.columns:
        display_format = str(about.original_variable_types.get(name) or "")
        is_text = about.readstat_variable_types[name] == "string"
        if not is_text and (write_date := date_writer(display_format)):
            labels[name] = {number: write_date(number) for number in stored[name].dropna().unique()}
            shown_first.add(name)
        elif value_labels := about.variable_value_labels.get(name):
            labels[name] = value_labels
            if _are_categories(stored[name], value_labels):
                categories.add(name)
                shown_first.add(name)
        elif not is_text and display_format.upper().startswith("PERCENT"):
            stored[name] = stored[name].map(Percentage, na_action="ignore")
    shown = pd.DataFrame({name: _shown(stored[name], labels[name]) for name in labels})
    stored_sheet = from_frame(stored, source=source, notation=options.notation)
    shown_sheet = from_frame(shown, source=source)
    labelled = {
        name: Labelled(stored_sheet.column(name), shown_sheet.column(name), _as_text(labels[name]))
        for name in labels
    }
    sheet = replace(stored_sheet, categories=frozenset(categories), labelled=labelled)
    yield sheet.showing(shown_first)


def _read(
    file: IO[bytes], form: str, source: str, options: ReadOptions
) -> tuple[pd.DataFrame, Any]:
    """The values as they are stored, and what the file says about them."""
    try:
        frame, about = _READERS[form](
            file, encoding=options.encoding, disable_datetime_conversion=True
        )
    except (
        pyreadstat.ReadstatError,
        pyreadstat.PyreadstatError,
        ValueError,
        OverflowError,
    ) as error:
        raise UnreadableTable(
            f"{source} is damaged or cut short ({str(error)[:200]}). Export or copy it again."
        ) from None
    # ReadStat widens Stata's floats, which makes 43.2 into 43.20000076.
    narrow = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    return frame.astype(dict.fromkeys(narrow, "float32")), about


def _are_categories(codes: pd.Series, labels: Mapping[Any, str]) -> bool:
    """Whether most values and most rows have a label. A few labels among amounts do not count."""
    present = codes.dropna()
    has_label = present.isin(list(labels))
    most_values = present[has_label].nunique() > present.nunique() / 2
    return bool(most_values and has_label.mean() > 0.5)


def _shown(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """A code that has no label is shown as itself."""
    return pd.Series([labels.get(code, code) for code in codes.to_numpy()], dtype=object)


def _as_text(labels: Mapping[Any, str]) -> dict[str, str]:
    return {str(cell_text(code)): label for code, label in islice(labels.items(), MOST_LABELS)}
