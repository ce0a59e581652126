"""A row's answer depends on that row alone, and not on the format that it came in."""

import gzip
import io
import json
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loanscore
from loanscore.deciding.decider import Decider
from loanscore.errors import LoanscoreError
from loanscore.offline.file_scoring import FileScorer
from loanscore.tables.sheet import ReadOptions
from tests.books import records, small_book, train_on
from tests.running import Server

ROWS = 40
SLIPS = [
    *("15,00", "1.234", "1,234", "12.500", "1.250.000", "1,5", "0.125", "83,7%", "1e400", "inf"),
    *("01/13/2024", "13/01/2024", "TBC", "Total", "", " ", "-", "income", "# note", "10+ years"),
    *('5"', '"', "a,b", "a;b", "two\nlines", "=1+1", "\u00a35"),
]


def with_dates(frame, seed):
    random = np.random.default_rng(seed)
    issued = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, len(frame)), "D")
    return frame.assign(
        issue_date=issued,
        opened=issued - pd.to_timedelta(random.integers(60, 5000, len(frame)), "D"),
        ratio=random.uniform(0.5, 9, len(frame)).round(3),
        home=frame.home.replace("own", "propri\u00e9t\u00e9"),
    )


def applications(seed):
    frame = with_dates(small_book(ROWS, seed=seed), seed).drop(columns="defaulted")
    frame.insert(0, "Application ID", [f"A-{n}" for n in range(ROWS)])
    return frame


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    book = with_dates(small_book(), 1)
    book.loc[::9, "income"] = np.nan
    return train_on(book, tmp_path_factory.mktemp("slips") / "models", id=None)


@pytest.fixture(scope="module")
def score(version, tmp_path_factory):
    folder, scorer = (
        tmp_path_factory.mktemp("scored"),
        FileScorer(Decider(version.version), ReadOptions()),
    )

    def score(content):
        if isinstance(content, pd.DataFrame):
            return loanscore.load(version.path).score(content)
        (folder / "in").write_bytes(content)
        scorer.score(folder / "in", folder / "out.parquet")
        return pd.read_parquet(folder / "out.parquet")

    return score


def as_typed(frame, grouping, mark, dates):
    """Every cell as a person in some country would type it."""
    swap = str.maketrans(",.", grouping + mark)
    numbers = {
        n: frame[n].map(lambda v: f"{v:,.10g}".translate(swap))
        for n in frame.select_dtypes("number")
    }
    return frame.assign(
        **numbers, **{n: frame[n].dt.strftime(dates) for n in ("issue_date", "opened")}
    )


def saved(frame, method, **options):
    getattr(frame, method)(file := io.BytesIO(), **options)
    return file.getvalue()


def iso(frame):
    return frame.astype({"issue_date": str, "opened": str})


def uniform(frame):
    """A typed format turns a column into text when one of its cells is."""
    return frame.infer_objects().apply(
        lambda cells: cells.astype(str) if cells.dtype == object else cells
    )


FORMATS = {
    "csv": (iso, lambda f: saved(f, "to_csv", index=False)),
    "american": (
        lambda f: as_typed(f, ",", ".", "%m/%d/%Y"),
        lambda f: saved(f, "to_csv", index=False),
    ),
    "european": (
        lambda f: as_typed(f, ".", ",", "%d/%m/%Y"),
        lambda f: saved(
            f, "to_csv", index=False, sep=";", encoding="cp1252", lineterminator="\r\n"
        ),
    ),
    "gzipped tsv": (iso, lambda f: gzip.compress(saved(f, "to_csv", index=False, sep="\t"))),
    "json lines": (
        iso,
        lambda f: "".join(json.dumps(row) + "\n" for row in f.to_dict("records")).encode(),
    ),
    "parquet": (iso, lambda f: saved(uniform(f), "to_parquet")),
    "stata": (
        iso,
        lambda f: saved(
            uniform(f).rename(columns={"Application ID": "application_id"}),
            "to_stata",
            write_index=False,
            version=118,
        ),
    ),
    "workbook": (lambda f: f, lambda f: saved(f, "to_excel", index=False)),
    "data frame": (lambda f: f, lambda f: f),
}


@pytest.fixture(scope="module")
def unspoilt(score):
    """Gives a table, its saved form and its answers, which many examples share."""

    @cache
    def unspoilt(form, seed):
        prepare, save = FORMATS[form]
        frame = prepare(applications(seed))
        content = save(frame)
        return frame, content, score(content)

    return unspoilt


def assert_only_one_row_differs(before, after, row):
    assert before.error.isna().all()
    assert len(after) == ROWS
    shown = ["id", "probability", "decision"]
    pd.testing.assert_frame_equal(after[shown].drop(row), before[shown].drop(row))


@pytest.mark.parametrize("form", FORMATS)
@settings(max_examples=40)
@given(
    st.integers(2, 5),
    st.sampled_from([0, 1, 17, ROWS - 1]),
    st.integers(0, 7),
    st.sampled_from(SLIPS),
)
def test_one_bad_cell_changes_no_other_row(score, unspoilt, form, seed, row, column, slip):
    _, save = FORMATS[form]
    frame, _, before = unspoilt(form, seed)
    slipped = frame.astype({frame.columns[column]: object})
    slipped.iloc[row, column] = slip
    assert_only_one_row_differs(before, score(save(slipped)), row)


@pytest.mark.parametrize("form", ["csv", "american", "european", "json lines"])
@settings(max_examples=50)
@given(
    st.sampled_from([0, 1, 17, ROWS - 1]),
    st.integers(1, 60),
    st.sampled_from([0, 1, 9, 999]),
    st.sampled_from(
        [b"", b'"', b',"', b';"', b",", b";", b"\t", b"\0", b"{", b",,,,,,,,,x", b"Total"]
    ),
)
def test_one_bad_row_changes_no_other_row(score, unspoilt, form, row, start, lost, added):
    _, content, before = unspoilt(form, 2)
    lines = content.splitlines(keepends=True)
    line = lines[row - ROWS].rstrip(b"\r\n")
    lines[row - ROWS] = line[:start] + added + line[start + lost :] + lines[row - ROWS][len(line) :]
    after = score(b"".join(lines))
    assert_only_one_row_differs(before, after, row)
    assert after.line.tolist() == list(range(len(lines) - ROWS + 1, len(lines) + 1))


@pytest.fixture(scope="module")
def served(version):
    with Server(version.path.parent) as server:
        yield server


@settings(max_examples=12)
@given(
    st.integers(2, 1000),
    st.sampled_from(["id", "Application ID", "loan_no", "customerId"]),
    st.sampled_from(
        ["A-{}".format, "{:05d}".format, (20240000001).__add__, (20240000001.0).__add__]
    ),
)
def test_every_format_gives_the_same_answers_and_ids(score, served, seed, id_name, make_id):
    frame = applications(seed).drop(columns="Application ID")
    frame.loc[seed % ROWS, "income"] = np.nan
    frame[id_name] = list(map(make_id, range(ROWS)))

    def batch(body, kind):
        return served.post("/predict/batch", content=body, headers={"Content-Type": kind})

    text = saved(frame, "to_csv", index=False)
    replies = [
        pd.DataFrame(served.post("/predict/batch", json=records(iso(frame))).json()),
        pd.read_csv(
            io.StringIO(batch(text, "text/csv").text),
            dtype={"id": str},
        ),
        pd.read_parquet(io.BytesIO(batch(frame.to_parquet(), "application/parquet").content)),
        *map(score, [text, frame.to_parquet(), saved(frame, "to_excel", index=False), frame]),
    ]
    for reply in replies:
        assert reply.probability.tolist() == replies[0].probability.tolist()
        assert reply.decision.tolist() == replies[0].decision.tolist()
        ids = [str(id).removesuffix(".0") for id in reply.id]
        assert ids == [str(id).removesuffix(".0") for id in frame[id_name]]


@pytest.mark.parametrize("trained_on", ["83.7", "83.7%", "0.837"])
def test_a_percentage_cell_means_what_it_shows(trained_on, tmp_path):
    forms = {"83.7": str, "83.7%": "{}%".format, "0.837": lambda share: f"{share / 100:.3f}"}
    book, fresh = (
        small_book(*size).assign(utilisation=lambda f: f.utilisation.map(forms[trained_on]))
        for size in ([], [50])
    )
    trained = train_on(book, tmp_path / "models", id=None, report=False)
    workbook = openpyxl.load_workbook(
        io.BytesIO(
            saved(small_book(50).eval("utilisation = utilisation / 100"), "to_excel", index=False)
        )
    )
    for cell in workbook.active["C"][1:]:
        cell.number_format = "0.0%"
    workbook.save(tmp_path / "in.xlsx")
    FileScorer(Decider(trained.version), ReadOptions()).score(
        tmp_path / "in.xlsx", tmp_path / "out.parquet"
    )
    expected = loanscore.load(trained.path).score(fresh).probability
    assert pd.read_parquet(tmp_path / "out.parquet").probability.tolist() == expected.tolist()


def test_every_row_but_empty_ones_and_closing_totals_gets_a_line(score):
    header, *rows = saved(iso(applications(2))[:4], "to_csv", index=False).decode().splitlines()
    total = "Total" + rows[1].removeprefix("A-1")
    quoted = rows[2].replace(",", ',"\n', 1).replace(",", '",', 2).replace('",', ",", 1)
    lines = [
        "Branch 7",
        header,
        "A-0,,TBC,,,,,",
        total,
        "",
        "Name Only,,,,,,,",
        header,
        quoted,
        rows[3],
    ]
    scored = score("\n".join([*lines, "Total,9,9,,,,,", "All in euros.\n"]).encode())
    assert scored.line.tolist() == [3, 4, 6, 7, 8, 10, 12]
    assert scored.id.tolist() == [
        "A-0",
        "Total",
        "Name Only",
        "Application ID",
        "A-2",
        "A-3",
        "All in euros.",
    ]
    assert scored.error.notna().tolist() == [True, False, False, True, False, False, True]


def test_what_the_user_said_wins_and_a_cell_that_disagrees_is_an_error(version):
    frame = iso(applications(2))[:6].assign(ratio=["1,5", "2,5", "3,5", "4,5", "2.5", "1,250"])
    scorer = loanscore.load(version.path)
    assert scorer.score(frame).error.notna().tolist() == [False] * 4 + [True, False]
    assert scorer.score(frame, decimal="point").error.notna().tolist() == [True] * 4 + [False] * 2


def test_thousands_that_look_like_decimals_are_settled_by_what_training_saw(version):
    scorer, (application,) = loanscore.load(version.path), records(iso(applications(2))[:1])
    answers = [scorer.predict(application | {"income": v}) for v in (150_000, "150.000", "150,000")]
    assert answers[0] == answers[1] == answers[2]
    assert scorer.predict(application | {"ratio": "1,250"}) == scorer.predict(
        application | {"ratio": 1.25}
    )


@pytest.mark.parametrize(
    ("column", "change", "said"),
    [
        ("income", lambda cells: cells / 12, "far lower"),
        ("utilisation", lambda cells: cells / 100, "far lower"),
        ("amount", lambda cells: cells * 100, "far higher"),
        ("income", lambda cells: np.nan, "empty in 100%"),
        ("home", lambda cells: cells.str[0], "never saw"),
    ],
)
def test_a_column_that_is_far_from_training_is_named(score, column, change, said):
    frame = applications(2)
    assert score(frame).attrs["warnings"] == []
    (warning,) = score(frame.assign(**{column: change(frame[column])})).attrs["warnings"]
    assert (warning["column"], said in warning["detail"]) == (column, True)


def test_one_bad_byte_does_not_change_the_files_encoding(score):
    content = saved(iso(applications(2)), "to_csv", index=False)
    assert_only_one_row_differs(score(content), score(content.replace(b"A-7,", b"Ren\xe9,")), 7)


def test_an_unquoted_comma_is_an_error_also_before_an_empty_last_cell(score):
    frame = iso(applications(2)).assign(notes=None, amount=12500)
    content = saved(frame, "to_csv", index=False).replace(b",12500,", b",12,500,", 1)
    assert score(content).error.notna().tolist() == [True] + [False] * (ROWS - 1)


def test_two_lone_quotes_swallow_no_row_between_them(score):
    header, *rows = saved(
        iso(applications(2))[:4].assign(notes="x"), "to_csv", index=False
    ).splitlines()
    lines = [header, rows[0][:-1] + b'"', b"", rows[1], rows[2][:-1] + b'"', rows[3], b""]
    assert score(b"\n".join(lines)).id.tolist() == ["A-0", "A-1", "A-2", "A-3"]


def test_a_file_that_would_be_misread_as_a_whole_is_refused(score):
    frame = iso(applications(2))
    swapped = frame[["Application ID", "amount", "income", *frame.columns[3:]]]
    with pytest.raises(LoanscoreError, match="line 42: a second header"):
        score(saved(frame, "to_csv", index=False) + saved(swapped, "to_csv", index=False))
    with pytest.raises(LoanscoreError, match="may begin with the year"):
        score(saved(applications(2), "to_csv", index=False, date_format="%y/%m/%d"))
