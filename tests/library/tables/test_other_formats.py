"""The files in `samples/` hold three invented loans. ReadStat and xlwt wrote them."""

import io
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest

from loanscore.errors import UnreadableTable
from loanscore.tables.reading import read_stream, read_table
from loanscore.tables.sheet import ReadOptions, joined
from loanscore.tables.typed import from_frame
from loanscore_training.data.recognition import recognise
from tests.books import small_book

SAMPLES = Path(__file__).with_name("samples")


def read(content, **options):
    return joined(list(read_stream(io.BytesIO(content), "book", ReadOptions(**options))))


def values(sheet):
    return {c.field.name: c.values.tolist() for c in recognise(sheet, sheet.table.column_names)}


def days(*dates):
    return [(pd.Timestamp(date) - pd.Timestamp(0)).days for date in dates]


@pytest.mark.parametrize("ending", ["sas7bdat", "xpt", "xls"])
def test_sas_files_and_old_workbooks_give_what_they_show(ending):
    sheet = read_table(SAMPLES / f"three_loans.{ending}", ReadOptions())
    assert sheet.table["home"].to_pylist() == ["rent", "family", "own"]
    assert sheet.column("income").text.to_pylist() == ["45000", None, "0"]
    assert values(sheet)["share"] == [83.7, 5, 0]
    assert values(sheet)["opened"] == days("2018-10-07", "1999-01-31", "2024-02-29")


@pytest.mark.parametrize("version", [114, 118])
def test_a_stata_file_gives_its_values_and_its_labels(version):
    book = small_book(50).astype({"home": "category"})
    book.to_stata(file := io.BytesIO(), write_index=False, version=version)
    assert values(read(file.getvalue())) == values(from_frame(book))
    with pytest.raises(UnreadableTable, match="cut short"):
        read(file.getvalue()[:900])


@pytest.mark.parametrize(
    ("start", "name"),
    [(b"% Loans\n\n@RELATION loans\n", "ARFF"), (b"$FL2@(#)", "SPSS"), (b"ARROW1\0\0", "Feather")],
)
def test_a_known_format_that_is_not_read_is_named(start, name):
    with pytest.raises(UnreadableTable, match=name):
        read(start + b"1,2\n" * 9)


def test_periods_durations_and_decimals_give_their_values():
    frame = pd.DataFrame(
        {
            "day": pd.PeriodIndex(["2018-10-07", "2019-01-31"], freq="D"),
            "month": pd.PeriodIndex(["2018-10", "2019-01"], freq="M"),
            "span": pd.to_timedelta([30, 1.5], "D"),
            "ratio": [Decimal("1.234"), Decimal("2.500")],
        }
    )
    expected = {
        "day": days("2018-10-07", "2019-01-31"),
        "month": days("2018-10-01", "2019-01-01"),
        "span": [30, 1.5],
        "ratio": [1.234, 2.5],
    }
    for sheet in (from_frame(frame), from_frame(frame.astype(object)), read(frame.to_parquet())):
        assert values(sheet) == expected


def test_several_sheets_that_could_be_the_table_are_asked_about():
    def workbook(**tabs):
        with pd.ExcelWriter(file := io.BytesIO()) as writer:
            for name, frame in tabs.items():
                frame.to_excel(writer, sheet_name=name, index=False)
        return file.getvalue()

    book = small_book(90)
    with pytest.raises(UnreadableTable, match=r"\['all', 'workings'\].*sheet="):
        read(workbook(all=book, workings=book[:40].assign(band=1)), expected=("defaulted",))
    notes = pd.DataFrame({"column": book.columns, "meaning": "as it says"})
    summary = book.groupby("home", as_index=False).mean()
    assert (
        len(read(workbook(notes=notes, all=book, summary=summary), expected=("defaulted",))) == 90
    )


@pytest.mark.parametrize("rows", [2, 300])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("\u00a35000", "cp1252"),
        ("caf\u00e9", "cp1252"),
        ("\u0430\u0440\u0435\u043d\u0434\u0430", "cp1251"),
        ("\u5317\u4eac", "gb18030"),
        ("\u0141\u00f3d\u017a", "utf-8"),
        ("rent", "utf-16-le"),
    ],
)
def test_text_comes_through_its_encoding(text, encoding, rows):
    content = small_book(rows).assign(home=text).to_csv(index=False).encode(encoding)
    assert set(read(content).table["home"].to_pylist()) == {text}
