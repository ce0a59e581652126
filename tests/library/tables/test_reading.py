import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from loanscore.errors import LoanscoreError
from loanscore.tables import delimited
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import ReadOptions
from loanscore.tables.writing import write_table
from loanscore_training.data.recognition import recognise

random = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "amount": random.integers(500, 90_000, 60),
        "ratio": random.integers(1, 9999, 60) / 100,
        "home": random.choice(["propriété", "Miete für zwei", "None", "rent, shared"], 60),
        "years": np.where(np.arange(60) % 7 == 3, np.nan, random.integers(0, 30, 60)),
        "opened": pd.date_range("2020-01-05", periods=60, freq="9D"),
    }
)
TEXT = CLEAN.to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)


def saved(method, **options):
    getattr(CLEAN, method)(file := io.BytesIO(), index=False, **options)
    return file.getvalue()


SAVINGS = {
    "gzip": gzip.compress(TEXT.encode()),
    "tabs": saved("to_csv", sep="\t"),
    "semicolons": saved(
        "to_csv", sep=";", decimal=",", date_format="%d.%m.%Y", encoding="utf-8-sig"
    ),
    "windows": saved("to_csv", encoding="cp1252", lineterminator="\r\n", date_format="%m/%d/%Y"),
    "utf-16": saved("to_csv", sep="\t", encoding="utf-16"),
    "old mac": saved("to_csv", lineterminator="\r"),
    "NA": saved("to_csv", na_rep="NA"),
    "NaN": saved("to_csv", na_rep="NaN"),
    "parquet": saved("to_parquet"),
    "xlsx": saved("to_excel", startrow=2),
    "json lines": saved("to_json", orient="records", lines=True, date_format="iso"),
    "title": f"Loan book\nExported today,,,,\n\n{TEXT}".encode(),
    "second header": f"X1,X2,X3,X4,X5\n{TEXT}".encode(),
    "units": f"{HEADER}\n$,%,,,\n{BODY}".encode(),
    "dashes for units": f"{HEADER}\n-,-,,-,\n{BODY}".encode(),
    "empty rows and notes": (
        f"{HEADER}\n\n,,,,\n{BODY}\n,,,,\nTotal,1,,2,\nAll loans are closed.\n"
    ).encode(),
    "money": CLEAN.assign(
        amount=CLEAN.amount.map("${:,}".format), ratio=CLEAN.ratio.map("{}%".format)
    )
    .to_csv(index=False)
    .encode(),
    "thousands": CLEAN.assign(amount=CLEAN.amount.map("{:,}".format)).to_csv(index=False).encode(),
    "spaces and case": CLEAN.assign(
        home=[f" {h.upper()} " if at % 2 else h for at, h in enumerate(CLEAN.home)]
    )
    .to_csv(index=False)
    .encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "book").write_bytes(content if isinstance(content, bytes) else content.encode())
        sheet = read_table(tmp_path / "book", ReadOptions(**options))
        return {c.field.name: c for c in recognise(sheet, sheet.table.column_names)}

    return read


@pytest.mark.parametrize("name", SAVINGS)
def test_a_file_as_people_save_it_gives_the_clean_values(read, name):
    columns = read(SAVINGS[name])
    assert list(columns) == list(CLEAN)
    for number in ("amount", "ratio", "years"):
        np.testing.assert_array_equal(columns[number].values, CLEAN[number])
    home = columns["home"]
    assert [
        home.field.code_label(code).lower() for code in home.values
    ] == CLEAN.home.str.lower().tolist()
    np.testing.assert_array_equal(
        columns["opened"].values, (CLEAN.opened - pd.Timestamp(0)).dt.days
    )


@pytest.mark.parametrize("text", ["Tuë Lüfâ-Veçrärä", "郴恢慌凰", "👩‍🔧 ✅", "Суви"])
def test_utf8_is_never_taken_for_a_code_page(read, text):
    assert text in read("a,b\n" + f"1,{text}\n2,x\n" * 20)["b"].field.categories


def test_blocks_join_up_across_quoted_line_breaks(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
    columns = read("n,note\n" + "".join(f'{n},"one\ntwo"\n' for n in range(300)))
    assert columns["n"].values.tolist() == list(range(300))


@pytest.mark.parametrize(
    ("content", "message", "option"),
    [
        ('a,b\n"1,200",x\n"3,400",y\n', "line 2, column a.*decimal=", {"decimal": "point"}),
        ("a;b\n1.200;x\n3.400;y\n", "line 2, column a.*decimal=", {"decimal": "comma"}),
        ("a,b\n1,01/02/2024\n2,03/04/2024\n", "line 2, column b.*dates=", {"dates": "day-first"}),
        (
            "a,b\n992,x\n" + "".join(f"{n}.705,y\n" for n in range(1, 20)),
            "line 3.*decimal=",
            {"decimal": "comma"},
        ),
        (TEXT[:-20], "line 61: .* cut short.*ragged=", {"ragged": "skip"}),
        (BODY, "line 1.*no header.*columns=", {"columns": tuple("abcde")}),
    ],
)
def test_an_ambiguous_file_names_the_cause_the_place_and_the_option(read, content, message, option):
    with pytest.raises(LoanscoreError, match=message):
        read(content)
    assert (
        read(content, **option)["a" if "ragged" not in option else "amount"].field.kind == "number"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (SAVINGS["gzip"][:-30], "cut short"),
        (SAVINGS["parquet"][:-30], "cut short"),
        (SAVINGS["xlsx"][:-300], "workbook"),
        (SAVINGS["json lines"][:-30], "line 60"),
        (b"a,b,a\n1,2,3\n", "two columns named 'a'"),
        (b'a,b,c\n1,"x,3\n4,y,6\n', "quote is never closed"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(LoanscoreError, match=message):
        read(content)


def test_one_stray_word_is_a_gap_and_is_remembered(read):
    column = read("a,b\nrefused,1\n" + "".join(f"{n % 9},2\n" for n in range(15)))["a"]
    assert column.field.kind == "number"
    assert np.isnan(column.values).sum() == 1
    assert np.isnan(column.field.parse("Refused"))


def test_a_band_among_small_counts_makes_them_categories(read):
    assert read("a,b\n3+,1\n" + "0,1\n1,1\n2,1\n" * 30)["a"].field.categories == (
        "0",
        "1",
        "2",
        "3+",
    )


def test_written_text_is_not_a_formula(tmp_path):
    write_table([pa.table({"id": ["=1+1", "@x", "-7", "007", "NA"]})], tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert written.id.tolist() == ["'=1+1", "'@x", "-7", "007", "NA"]
