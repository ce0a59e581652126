"""Read SAS and Stata files, through ReadStat."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import IO, Any

import pandas as pd
import pyreadstat

from loanscore.names import name_key
from loanscore.tables.cells import MOST_LABELS, Labelled
from loanscore.tables.sheet import ReadOptions, Sheet, damaged_table
from loanscore.tables.statistical_dates import date_writer
from loanscore.tables.typed import Percentage, cell_text, from_frame

_READING_ERRORS = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)


def read_statistical(
    read_file: Callable[..., Any], file: IO[bytes], source: str, options: ReadOptions
) -> Iterator[Sheet]:
    """Read values as those programs show them: by their labels, as dates and as percentages.

    `read_file` is ReadStat's function for the file's format.
    """
    stored, metadata = _read_stored(read_file, file, source, options)
    labels: dict[str, Mapping[Any, str]] = {}
    dates = set()
    categories = set()
    for name in stored.columns:
        is_text = metadata.readstat_variable_types[name] == "string"
        display_format = "" if is_text else str(metadata.original_variable_types.get(name) or "")
        if write_date := date_writer(display_format):
            labels[name] = {number: write_date(number) for number in stored[name].dropna().unique()}
            dates.add(name)
        elif value_labels := metadata.variable_value_labels.get(name):
            labels[name] = value_labels
            if _are_categories(stored[name], value_labels):
                categories.add(name)
        elif display_format.upper().startswith("PERCENT"):
            stored[name] = stored[name].map(Percentage, na_action="ignore")

    shown = pd.DataFrame({name: _shown(stored[name], labels[name]) for name in labels})
    stored_sheet = from_frame(stored, source=source, notation=options.notation)
    shown_sheet = from_frame(shown, source=source)
    labelled = {
        name: Labelled(
            stored=stored_sheet.column(name),
            shown=shown_sheet.column(name),
            labels=_labels_by_text(labels[name]),
        )
        for name in labels
    }
    sheet = replace(
        stored_sheet,
        categories=frozenset(categories),
        labelled=labelled,
        variable_labels=_variable_labels(metadata.column_names_to_labels),
    )
    yield sheet.showing(dates | categories)


def _read_stored(
    read_file: Callable[..., Any], file: IO[bytes], source: str, options: ReadOptions
) -> tuple[pd.DataFrame, Any]:
    """Read the values as they are stored, and what the file says about them."""
    try:
        frame, metadata = read_file(
            file, encoding=options.encoding, disable_datetime_conversion=True
        )
    except _READING_ERRORS as error:
        raise damaged_table(source, error) from None
    # ReadStat widens Stata's floats, which makes 43.2 into 43.20000076.
    narrow = [name for name, kind in metadata.readstat_variable_types.items() if kind == "float"]
    return frame.astype(dict.fromkeys(narrow, "float32")), metadata


def _variable_labels(labels: Mapping[str, str | None]) -> dict[str, str]:
    """An import into SAS labels each column with its own name, which says nothing."""
    tidied = {name: " ".join((label or "").split()) for name, label in labels.items()}
    return {
        name: label for name, label in tidied.items() if name_key(label) not in ("", name_key(name))
    }


def _are_categories(codes: pd.Series, labels: Mapping[Any, str]) -> bool:
    """Whether most values and most rows have a label. A few labels among amounts do not count."""
    present = codes.dropna()
    has_label = present.isin(list(labels))
    most_values_have_one = present[has_label].nunique() > present.nunique() / 2
    most_rows_have_one = has_label.mean() > 0.5
    return bool(most_values_have_one and most_rows_have_one)


def _shown(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """A code that has no label is shown as itself."""
    return pd.Series([labels.get(code, code) for code in codes.to_numpy()], dtype=object)


def _labels_by_text(labels: Mapping[Any, str]) -> dict[str, str]:
    return {str(cell_text(code)): label for code, label in islice(labels.items(), MOST_LABELS)}
