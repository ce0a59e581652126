"""Every row is accounted for, and what a strict parser accepts is never repaired.

Python's csv module is the oracle.
"""

import csv
import io
import random
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loanscore.errors import UnreadableTable
from loanscore.tables import delimited
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import ReadOptions
from loanscore_training.data.book import open_book
from loanscore_training.data.sources import read_sources
from loanscore_training.pipeline import train
from loanscore_training.settings import Settings
from tests.books import small_book
from tests.library.tables.conftest import with_terms
from tests.library.tables.saving import as_workbook, read
from tests.running import loanscore

PIECES = [
    "a",
    "b c",
    "7",
    " ",
    ",",
    ",,,",
    ";",
    "|",
    "\t",
    '"',
    ', "',
    "\n",
    "\r\n",
    "\r",
    "\u00e9",
]


def strictly(text, delimiter=","):
    """Each row's cells under the line on which it begins."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    rows, line = {}, 1
    for cells in reader:
        rows[line], line = cells, reader.line_num + 1
    return rows


def in_quotes(text):
    return '"' + text.replace('"', '""') + '"'


def written(cell, delimiter, *, always_quoted):
    """A quote inside a cell that does not begin with one, as in `5"`, needs no quoting."""
    must_be_quoted = cell.startswith('"') or any(mark in cell for mark in f"{delimiter}\r\n")
    is_spaced_quote = cell.startswith(' "')
    return in_quotes(cell) if always_quoted or must_be_quoted or is_spaced_quote else cell


@settings(max_examples=400)
@given(
    notes=st.lists(
        st.tuples(*[st.lists(st.sampled_from(PIECES), max_size=6).map("".join)] * 3),
        min_size=1,
        max_size=12,
    ),
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    always_quoted=st.booleans(),
    ended=st.booleans(),
    block_bytes=st.sampled_from([50, 1 << 21]),
)
def test_valid_csv_is_read_as_a_strict_parser_reads_it(
    notes, delimiter, line_end, always_quoted, ended, block_bytes
):
    header = ["note", "id", "job", "income", "address"]
    rows = [[a, str(n), b, "4100", c] for n, (a, b, c) in enumerate(notes)]
    lines = [
        delimiter.join(written(cell, delimiter, always_quoted=always_quoted) for cell in row)
        for row in [header, *rows]
    ]
    text = line_end.join(lines) + line_end * ended
    _, *expected = strictly(text, delimiter).items()
    with patch.object(delimited, "BLOCK_BYTES", block_bytes):
        sheet = read(text, expected=("income",), every_row=True, encoding="utf-8")
    found = [[cell or "" for cell in row.values()] for row in sheet.table.to_pylist()]
    assert list(zip(sheet.lines.tolist(), found, strict=True)) == expected
    assert (sheet.faults, sheet.skipped) == ({}, 0)


def untidy(frame, seed, *, ragged):
    """The frame's file with all that people leave in one, and the lines of its sound rows."""
    rng = random.Random(seed)
    header, *rows = frame.to_csv(index=False).splitlines()
    commas = "," * header.count(",")
    clutter = ["", commas, header, "North branch" + commas, "See the notes", "# exported"]
    clutter += ["Subtotal,9" + commas[1:], in_quotes("A remark\nover two lines") + commas]
    spoilers = [
        lambda row: row.rsplit(",", 2)[0],
        lambda row: row + ",7",
        lambda row: row.replace(",", ";"),
        lambda row: in_quotes(row) + commas,
    ]
    text, sound = rng.choice(["", "Loans of May\n\n"]) + header + "\n", set()
    text += rng.choice(["", ",".join(["unit"] * frame.shape[1]) + "\n"])
    for row in rows:
        if rng.random() < 0.1:
            text += rng.choice(clutter) + "\n"
        if ragged and rng.random() < 0.1:
            text += rng.choice(spoilers)(row) + "\n"
        else:
            sound.add(text.count("\n") + 1)
            text += (in_quotes(row) if rng.random() < 0.1 else row) + "\n"
    return text + rng.choice(["", f"Total,9{commas[1:]}\nPrepared by Risk\n"]), sound


@pytest.mark.parametrize("foot", ["", ",,,\n" * 20, "\n" * 400 + "Prepared by Risk,,,\n"])
def test_closing_totals_are_left_out_wherever_a_block_ends(foot):
    rows = "".join(f"A{number},{number},5,6\n" for number in range(40))
    text = f"id,income,debt,age\n{rows}Total,780,,\n{foot}"
    whole = read(text, every_row=True)
    assert (whole.faults, "Total" in whole.table["id"].to_pylist()) == ({}, False)
    for block_bytes in range(150, len(text), 7):
        with patch.object(delimited, "BLOCK_BYTES", block_bytes):
            sheet = read(text, every_row=True)
        assert (sheet.table, sheet.faults, sheet.left_out) == (whole.table, {}, whole.left_out)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("ragged", [None, "skip", "pad"])
def test_each_row_that_is_scored_is_answered_or_counted(scores_of, applicants, ragged, seed):
    text, sound = untidy(applicants, seed, ragged=True)
    with patch.object(delimited, "BLOCK_BYTES", [600, 1 << 21][seed % 2]):
        scores = scores_of(text, ragged=ragged)
    rows = strictly(text)
    assert len(scores) + scores.attrs["skipped"] == len(rows) - 1
    assert scores.line.is_unique
    assert set(scores.line) <= rows.keys()
    decided = set(scores.line[scores.decision.notna()])
    assert decided >= sound if ragged == "pad" else decided == sound


@pytest.mark.parametrize("seed", range(6))
def test_each_row_of_a_training_table_is_used_or_reported(tmp_path, seed):
    ragged = [None, "skip"][seed % 2]
    book = with_terms(small_book(400, seed=seed))
    book["defaulted"] = book.defaulted.astype("Int64").mask(book.index % 50 == 0)
    text, sound = untidy(book, seed, ragged=bool(ragged))
    (tmp_path / "book.csv").write_text(text)
    settings = Settings(target="defaulted", only=["scorecard"], search="none", ragged=ragged)
    sources = read_sources(settings, tmp_path / "book.csv")
    assert set(sources.loans.lines) == sound
    summary = train(sources, settings).version.summary
    used = summary.training_rows + summary.test_rows
    reported = sum(dropped.count for dropped in summary.dropped_rows)
    assert used + reported == summary.data.rows == len(strictly(text)) - 1


def test_the_rows_that_a_workbook_leaves_out_are_reported_with_their_lines():
    book = small_book(400)
    remark = pd.DataFrame({"income": ["Prepared by Risk"]})
    pd.concat([book, remark]).to_excel(file := io.BytesIO(), index=False, startrow=2)
    opened = open_book(read(file.getvalue()), Settings(target="defaulted"))
    assert [(dropped.count, dropped.why) for dropped in opened.dropped] == [
        (2, "They stand above the header. The first is on line 1 of book."),
        (1, "They are remarks. The first is on line 404 of book."),
    ]


@pytest.mark.long
def test_a_back_test_says_what_it_skipped(plain_version, applicants, tmp_path):
    table, strategy = tmp_path / "past.csv", tmp_path / "strategy.toml"
    table.write_text(applicants.to_csv(index=False) + "rent,41000\n")
    strategy.write_text("cutoff = 0.2\n")
    options = [table, "--ragged", "skip"]
    said = loanscore("backtest", strategy, *options, models=plain_version.path.parent).stderr
    assert "The first is on line 32 of past.csv" in said


def test_rows_that_are_in_quotes_as_a_whole_are_read():
    book = small_book(80).assign(roof=["tile", "tile", "tile", "slate, lead"] * 20)
    text = book.to_csv(index=False)
    wrapped = [in_quotes(line) if '"' in line else line for line in text.splitlines()]
    assert read("\n".join(wrapped)).table.equals(read(text).table)


@pytest.mark.parametrize(
    "row", ['"9,small business,8,7",,,', "9;small business;8;7", '"9,a b,8,7,6"']
)
def test_a_row_in_one_cell_is_refused_by_its_line(tmp_path, row):
    (tmp_path / "book").write_text("a,b,c,d\n" + "1,x,3,4\n" * 3 + f"{row}\n")
    with pytest.raises(UnreadableTable, match="line 5"):
        read_table(tmp_path / "book", ReadOptions())


def test_a_line_break_among_commas_is_one_cell():
    note = "Repairs shoes, bags, belts, coats\nand saddles, too"
    sheet = read(f'note,a,b,c\nnone,1,2,3\n"{note}",4,5,6\n')
    assert (sheet.table["note"].to_pylist(), sheet.faults) == (["none", note], {})


def test_stray_quotes_in_different_columns_swallow_no_row():
    sheet = read('a,b,c,d\n1,2,"x,y\n3,4,x,y\n5,6,x,y"\n', every_row=True)
    assert (sheet.lines.tolist(), list(sheet.faults)) == ([2, 3, 4], [0])


def with_stray_quotes(frame, *, place, opening, closing):
    """The frame's file with a column of notes, two of which have a quote that is not escaped."""
    notes = ["none"] * len(frame)
    notes[opening] = "OPENS"
    notes[closing] = "CLOSES"
    frame = frame.copy()
    frame.insert(place, "note", notes)
    return frame.to_csv(index=False).replace("OPENS", '"urgent').replace("CLOSES", 'TV 55"')


@pytest.mark.parametrize("block_bytes", [200, 1 << 21])
@pytest.mark.parametrize("place", [0, 2, 6])
@pytest.mark.parametrize(("opening", "closing"), [(0, 1), (3, 25), (27, 29)])
def test_rows_between_two_stray_quotes_do_not_vanish(
    scores_of, applicants, opening, closing, place, block_bytes
):
    applicants["branch"] = "Leeds"
    # A cell that is rightly quoted may stand on the same line as a stray quote.
    applicants.loc[opening if place == 6 else closing, "branch"] = "Leeds, north"
    text = with_stray_quotes(applicants, place=place, opening=opening, closing=closing)
    assert len(strictly(text)) == 1 + len(applicants) - (closing - opening)
    with patch.object(delimited, "BLOCK_BYTES", block_bytes):
        scores = scores_of(text)
    assert scores.line.tolist() == list(range(2, len(applicants) + 2))
    assert scores.index[scores.decision.isna()].tolist() == [opening]
    assert f"closes on line {closing + 2}" in scores.error[opening]


@pytest.mark.parametrize(
    "frame",
    [
        small_book(9000),
        pd.DataFrame({"home": ["own"] * 9000, "job": "cook"}),
        pd.DataFrame({"home": ["own"] * 9000, "income": 4100}),
    ],
    ids=["figures", "no figures", "one figure"],
)
def test_training_names_the_lines_of_two_stray_quotes(tmp_path, frame):
    (tmp_path / "book").write_text(with_stray_quotes(frame, place=2, opening=5, closing=8990))
    with pytest.raises(UnreadableTable, match=r"line 7: .* closes on line 8992"):
        read_table(tmp_path / "book", ReadOptions())
    skipping = read_table(tmp_path / "book", ReadOptions(ragged="skip"))
    assert (len(skipping), skipping.skipped) == (8999, 1)


def test_a_stray_quote_in_the_header_swallows_no_row():
    sheet = read('a,b,"note\n1,2,x\n3,4,x\n5,6,TV 55"\n7,8,x\n')
    assert sheet.table["a"].to_pylist() == ["1", "3", "5", "7"]


@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize(
    "note",
    [
        "Flat 2, 14 High Street, Leeds, LS1\nRing first",
        "Called twice.\nSells shoes, bags, belts, coats\nPays 300, monthly",
        "Paid:\n300\n450\n1,200",
    ],
)
def test_a_real_note_of_several_lines_stays_one_cell(note, place):
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6], "c": [7, 8, 9]})
    frame.insert(place, "note", ["none", note, "none"])
    sheet = read(frame.to_csv(index=False))
    assert (sheet.table["note"].to_pylist(), sheet.faults) == (["none", note, "none"], {})


def test_a_space_before_each_quote_is_passed_over():
    sheet = read("a, b, c\n" + '1, "x, y", 2\n3, "z", 4\n')
    assert sheet.table["b"].to_pylist() == ["x, y", "z"]


@pytest.mark.parametrize("decimal", ".,")
def test_text_with_spaces_between_its_cells_is_read(decimal):
    book = small_book(50).assign(job=["shop keeper", None] * 25, branch=1)
    spaced = read(book.to_csv(index=False, sep=" ", decimal=decimal))
    assert spaced.table.equals(read(book.to_csv(index=False, sep=";", decimal=decimal)).table)


def test_spaces_in_a_title_and_in_every_row_do_not_divide_cells():
    assert read("Loan book\nterm,income\n" + "36 months,9\n" * 50).table.shape == (50, 2)


def test_a_file_of_one_column_is_told_so():
    book = small_book(50)
    pasted = book.astype(str).agg(",".join, axis=1).to_frame(",".join(book))
    for content in (book.to_string(), book.to_csv(sep="~"), as_workbook(pasted)):
        with pytest.raises(UnreadableTable, match="has only one column"):
            read(content, expected=("defaulted",))


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize(
    "name", ["PAR1", "PAR1_30", "FEA1", "ARROW1", "ORC", "ID3", "$FL2", "{id}"]
)
def test_a_first_column_that_is_named_like_a_signature_is_read(name, delimiter):
    text = f"{name},income\n1,2\n".replace(",", delimiter)
    assert read(text).table.to_pylist() == [{name: "1", "income": "2"}]


def test_a_very_wide_table_and_a_very_long_cell_are_read_whole():
    header = ",".join(f"measurement_{n}" for n in range(9000))
    assert read(f"{header}\n{'1,' * 8999}1\n").table.shape == (1, 9000)
    note = "A long letter.\n" * 20_000
    sheet = read(f'id,note,income\n1,none,5\n2,"{note}",6\n3,none,7\n')
    assert sheet.table["note"].to_pylist() == ["none", note, "none"]
