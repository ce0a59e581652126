"""Read a lender's data dictionary: any table with a column of names and one of descriptions."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from loanscore.errors import InvalidSetting, UnreadableTable
from loanscore.messages import Option
from loanscore.names import fold, match_names, name_key
from loanscore.tables.reading import read_blocks
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.values.numbers import BLANK_WORDS
from loanscore.words.phrases import Phrases, spoken
from loanscore_training.data.list_files import own_columns
from loanscore_training.data.named_columns import nameable
from loanscore_training.settings import Settings

_HEADINGS = (
    Phrases(
        "descri*, desc, definition, definicion, definicao, meaning, significa*, explanation, "
        "*beschreibung, bedeutung, *omschrijving, beskrivning, opis, aciklama, keterangan, "
        "deskripsi, mo ta, maelezo, описание, опис, 描述, 说明, 含义, 説明, 설명, คำอธิบาย, विवरण, "
        "বিবরণ, விளக்கம், الوصف, شرح, تفصیل"
    ),
    Phrases("label, etiqueta, libelle, bezeichnung, caption, question, long name, business name"),
)
"""The headings of a column of descriptions, the surer first."""
_HEADINGS_OF_VALUES = Phrases("value, values, valor*, valeur*, wert*, codes")
_LONGEST_HEADING = 4
"""A cell with more words than this is a title or a description."""
_NOTHING_SAID = BLANK_WORDS | {"tbd", "tbc", "todo", "to do"}
_LEAST_DIFFERENT = 0.5
"""Without a heading, descriptions are told from types by differing in over this share of rows."""
_GUARD_AGAINST_FORMULAS = re.compile(r"^'(?=\s*[-=+@])")
_NAMES_SHOWN = 3

Grid = list[list[str]]
"""Rows of cells, all of one length."""


def with_descriptions(sheet: Sheet, settings: Settings) -> Settings:
    """The settings with what the dictionaries and the table's own file say of its columns."""
    names = sheet.table.column_names
    own_names = [*names, *settings.derived]
    # A dictionary may give a list's column its bare name, or the list's name too.
    meant_by = {name: [name] for name in nameable(sheet, settings)}
    for list_name, file in sheet.lists.items():
        for column in own_columns(file):
            if column not in own_names:
                meant_by.setdefault(column, []).append(f"{list_name}.{column}")
    descriptions = _for_these_columns(settings.descriptions, nameable(sheet, settings))
    for path in settings.dictionary:
        described = read_dictionary(Path(path).expanduser(), list(meant_by))
        descriptions |= {name: text for own, text in described.items() for name in meant_by[own]}
    variable_labels = _for_these_columns(settings.variable_labels, names) | sheet.variable_labels
    update = {"descriptions": descriptions, "variable_labels": variable_labels}
    return settings.model_copy(update=update)


def _for_these_columns(texts: dict[str, str], names: Sequence[str]) -> dict[str, str]:
    return {column: texts[name] for name, column in match_names(list(texts), names).items()}


def read_dictionary(path: Path, names: Sequence[str]) -> dict[str, str]:
    """What a dictionary says of these columns, with a line for each different description."""
    return described_in(read_grids(path, names), names, source=path.name)


def described_in(grids: list[Grid], names: Sequence[str], *, source: str) -> dict[str, str]:
    """What the tabs of one dictionary say of these columns. It must name at least one."""
    grids = [_upright(grid, names) for grid in grids]
    naming = [grid for grid in grids if _most_names_in_a_column(grid, names)]
    if not naming:
        raise InvalidSetting(
            Option("dictionary"),
            f": {source} names none of the table's columns, such as "
            f"{', '.join(names[:_NAMES_SHOWN])}. It needs a column of their names, and one of "
            "descriptions.",
        )

    # A workbook may have a tab for each of the lender's tables. This table's own counts first.
    naming.sort(key=lambda grid: _most_names_in_a_column(grid, names))
    described = [found for grid in naming if (found := descriptions_in(grid, names)) is not None]
    if not described:
        raise InvalidSetting(
            Option("dictionary"),
            f": {source} has no column that is plainly one of descriptions. "
            "Give that column the heading Description.",
        )
    return {name: text for found in described for name, text in found.items()}


def read_grids(path: Path, names: Sequence[str] = ()) -> list[Grid]:
    """All the cells of a file, headings too. A workbook has a grid for each tab."""
    options = ReadOptions(as_grid=True, every_row=True, ragged="pad", expected=tuple(names))
    grids = []
    for sheet in read_blocks(path, options):
        if sheet.faults:
            raise UnreadableTable(
                f"{sheet.place(min(sheet.faults))}: the row has a stray quote, or more cells than "
                "those above it. Mend it."
            )
        columns = [column.to_pylist() for column in sheet.table.columns]
        rows = [
            ["" if cell is None else str(cell) for cell in row]
            for row in zip(*columns, strict=True)
        ]
        # Formats such as Parquet keep their headings apart from their rows.
        headings = sheet.table.column_names
        if not all(heading.startswith("unnamed_") for heading in headings):
            rows.insert(0, headings)
        delimiter = ";" if sheet.notation.semicolons else ","
        grids.append([_rejoined(row, delimiter) for row in rows])
    return grids


def _rejoined(row: list[str], delimiter: str) -> list[str]:
    """Mend a description that was typed with a comma and no quotes, and so fell into two cells."""
    cells = row[:2]
    for cell in row[2:]:
        follows_a_comma = cell.startswith(" ") and cell.strip() and not row[1].startswith(" ")
        is_in_a_number = re.search(r" \W?\d{1,3}$", cells[-1]) and re.match(r"\d{3}\b", cell)
        if cells[-1] and (follows_a_comma or is_in_a_number):
            cells[-1] += delimiter + cell
        else:
            cells.append(cell)
    return cells + [""] * (len(row) - len(cells))


def descriptions_in(grid: Grid, names: Sequence[str]) -> dict[str, str] | None:
    """What a grid says of these columns, or None if it has no column of descriptions."""
    columns = _turned(grid)
    named_by_column = [_named_rows(cells, names) for cells in columns]
    named = max(named_by_column, key=lambda rows: len(set(rows.values())), default={})
    if not named:
        return {}
    del columns[named_by_column.index(named)]
    describing = _under_headings(columns, first_row=min(named)) or _likest_prose(columns, named)
    if not describing:
        return None

    said: dict[str, dict[str, None]] = {}
    for row, name in named.items():
        if any(phrases.equal(spoken(describing[0][row])) for phrases in _HEADINGS):
            continue
        texts = (_tidied(cells[row]) for cells in describing)
        if text := next(filter(None, texts), None):
            said.setdefault(name, {})[text] = None
    return {name: "\n".join(texts) for name, texts in said.items()}


def _turned(grid: Grid) -> Grid:
    return [list(cells) for cells in zip_longest(*grid, fillvalue="")]


def _upright(grid: Grid, names: Sequence[str]) -> Grid:
    """Turn a grid that has the names in a row, and their descriptions under them."""
    turned = _turned(grid)
    has_more_in_a_row = _most_names_in_a_column(turned, names) > _most_names_in_a_column(
        grid, names
    )
    return turned if has_more_in_a_row and len(grid) > 1 else grid


def _most_names_in_a_column(grid: Grid, names: Sequence[str]) -> int:
    counts = (len(set(_named_rows(cells, names).values())) for cells in _turned(grid))
    return max(counts, default=0)


def _named_rows(cells: list[str], names: Sequence[str]) -> dict[int, str]:
    """The column that each cell names, by the cell's row. Case and spacing do not matter."""
    exact = set(names)
    by_key: dict[str, list[str]] = {}
    for name in names:
        by_key.setdefault(name_key(name), []).append(name)

    named = {}
    for row, cell in enumerate(cells):
        text = unguarded(cell).strip()
        variants = [text] if text in exact else by_key.get(name_key(text), [])
        if text and len(variants) == 1:
            named[row] = variants[0]
    return named


def _under_headings(columns: Grid, *, first_row: int) -> Grid:
    """The columns whose headings say that they describe. Where one is blank, the next counts."""
    # The first name may itself be a heading, if the table has a column called `name`.
    top_rows = _turned([cells[: first_row + 1] for cells in columns])
    for row in top_rows:
        headings = [spoken(cell) for cell in row]
        found = [
            cells
            for phrases in _HEADINGS
            for cells, heading in zip(columns, headings, strict=True)
            if _is_heading(heading, phrases, is_beside_a_name=row is top_rows[-1])
        ]
        if found:
            return found
    return []


def _is_heading(text: str, phrases: Phrases, *, is_beside_a_name: bool) -> bool:
    if is_beside_a_name:
        return phrases.equal(text)
    is_short = len(text.split()) <= _LONGEST_HEADING
    return is_short and phrases.within(text) and not _HEADINGS_OF_VALUES.within(text)


def _likest_prose(columns: Grid, named: dict[int, str]) -> Grid:
    """The column with the most different words, if any is more varied than a column of types."""

    def texts_in(cells: list[str]) -> list[str]:
        return [text for row in named if (text := _tidied(cells[row]))]

    def is_varied(cells: list[str]) -> bool:
        texts = texts_in(cells)
        return len(set(texts)) > _LEAST_DIFFERENT * len(texts)

    def letters_in(cells: list[str]) -> int:
        return sum(map(str.isalpha, "".join(set(texts_in(cells)))))

    varied = [cells for cells in columns if is_varied(cells)]
    return [max(varied, key=letters_in)] if varied else []


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return _GUARD_AGAINST_FORMULAS.sub("", cell)


def _tidied(cell: str) -> str:
    """A description on one line, or nothing if the cell says nothing."""
    text = " ".join(unicodedata.normalize("NFC", unguarded(cell)).split())
    says_something = any(map(str.isalpha, text)) and fold(text) not in _NOTHING_SAID
    return text if says_something else ""
