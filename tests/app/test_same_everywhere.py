"""A value means the same everywhere.

The same applications are sent in every format and in random spellings, under random rules. Each
must get the answer that it gets as plain JSON.
"""

import io
import json
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
import tomli_w

from loanscore.offline.file_scoring import FileScorer
from loanscore.registry.loading import load_from_registry
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from loanscore.tables.sheet import ReadOptions
from loanscore_app.api.bodies import CSV, PARQUET, XLSX
from loanscore_training.data.simulation import ID
from tests.books import records
from tests.conftest import seeds
from tests.library.tables.saving import as_stata, as_workbook
from tests.running import Server, eventually
from tests.strategy_oracle import RandomStrategy

ROWS = 80
EDGE_RULES = {
    "EDGE": "card_utilisation > 43.2 and card_utilisation < 43.3",
    "RATIO": "cover >= 1.3",
    "JOINED": "purpose == 'small business' and savings < 2000",
    "TERM": "term == '60 months' and years_employed >= 10",
}
"""These turn on a number's last digit, on how words are joined, and on a unit."""


def each(spell):
    return lambda cells: cells.map(spell, na_action="ignore")


def as_given(cells):
    return cells


def with_decimal_comma(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


def dates_as(form):
    return lambda cells: pd.to_datetime(cells).dt.strftime(form)


NUMBERS = [
    as_given,
    lambda cells: cells.astype("float32"),
    each(" {:g} ".format),
    each("{:,.2f}".format),
    each(with_decimal_comma),
    each(lambda number: f"{number:,.1f}".replace(",", " ")),
]
MONEY = [*NUMBERS, each("${:,.0f}".format)]
WORDS = [
    as_given,
    each(str.upper),
    each(lambda text: f" {text.title()} "),
    each(lambda text: text.replace(" ", "_")),
    each(lambda text: text.replace(" ", "-")),
]
DATES = [as_given, pd.to_datetime, *map(dates_as, ["%d%b%Y", "%d.%m.%Y", "%B %d, %Y", "%Y%m%d"])]
FLAGS = [(True, False), (1.0, 0.0), ("yes", "no"), ("Y", "N"), ("TRUE", "FALSE")]
SPELLINGS = {
    **dict.fromkeys(["income", "loan_amount", "savings"], MONEY),
    **dict.fromkeys(["debt_to_income", "bureau_score", "recent_inquiries", "cover"], NUMBERS),
    **dict.fromkeys(["purpose", "home", "channel"], WORDS),
    **dict.fromkeys(["applied_on", "first_credit_line"], DATES),
    "card_utilisation": [*NUMBERS, each("{}%".format)],
    "years_employed": [
        *NUMBERS,
        each("{:g} years".format),
        each(lambda years: "10+" if years == 10 else f"{years:g}"),
    ],
    "term": [
        as_given,
        each(lambda text: int(text[:2])),
        each(lambda text: f"{int(text[:2]) // 12} yrs"),
    ],
    "flagged": [each({True: yes, False: no}.get) for yes, no in FLAGS],
}


@pytest.fixture(scope="module")
def plain(fresh):
    draw, rows = np.random.default_rng(0), fresh[:ROWS]
    return rows.assign(
        savings=draw.choice([np.nan, 0, 1200, 1500, 2700, 4500, 6000, 7250], ROWS),
        cover=draw.choice([0.9, 1.2, 1.2, 1.3], ROWS),
        channel=draw.choice(["web", "broker", "high street", None], ROWS),
        flagged=draw.choice([False] * 8 + [True, None], ROWS),
        purpose=rows.purpose.mask(rows.index % 19 == 0, "yacht"),
        card_utilisation=rows.card_utilisation.mask(rows.index % 9 == 0, 43.2),
        years_employed=rows.years_employed.clip(upper=10),
    )[[ID, *SPELLINGS]]


@pytest.fixture(scope="module")
def lender(copy_registry):
    # The same ids are sent under many strategies, and no answer may depend on an earlier one.
    with Server(copy_registry(), application_days=0) as server:
        yield server


def respelt(plain, rng):
    """Each column in one of its spellings. A column of text may spell its gaps out, too."""
    columns = {ID: plain[ID]}
    for name, spellings in SPELLINGS.items():
        cells = rng.choice(spellings)(plain[name])
        if isinstance(cells.dropna().iloc[0], str) and (gap := rng.choice([None, "n/a", "NULL"])):
            cells = cells.fillna(gap)
        columns[name] = cells
    return pd.DataFrame(columns)


def as_shown(frame):
    """For formats that have neither narrow floats nor, in JSON's case, dates."""
    narrow = frame.select_dtypes("float32")
    return frame.assign(**{name: frame[name].astype(str).astype(float) for name in narrow})


def json_rows(frame):
    return records(as_shown(frame).astype(dict.fromkeys(frame.select_dtypes("datetime"), str)))


def batch(server, body, kind):
    reply = server.post("/predict/batch", content=body, headers={"Content-Type": kind})
    assert reply.status_code == 200, reply.text
    read_workbook = partial(pd.read_excel, engine="openpyxl")
    read = {CSV: pd.read_csv, PARQUET: pd.read_parquet, XLSX: read_workbook}[kind]
    return records(read(io.BytesIO(reply.content)))


def by_v2(server, frame):
    rows, inputs = json_rows(frame), []
    for name in frame:
        cells = [row[name] for row in rows]
        kind = {str: "BYTES", bool: "BOOL"}.get(type(next(filter(None, cells))), "FP64")
        if frame[name].dtype == "float32":
            kind = "FP32"
            cells = [None if cell is None else float(np.float32(cell)) for cell in cells]
        inputs.append({"name": name, "shape": [len(rows)], "datatype": kind, "data": cells})
    reply = server.post("/v2/models/loanscore/infer", json={"inputs": inputs})
    assert reply.status_code == 200, reply.text
    return records(pd.DataFrame({out["name"]: out["data"] for out in reply.json()["outputs"]}))


def by_stata(server, frame, folder, rng):
    """Some columns of words are stored as codes with labels, and dates as counts of days."""
    frame, labels, formats = frame.copy(), {}, {}
    for name in ("purpose", "home", "channel", "term", "flagged"):
        if not isinstance(frame[name].dropna().iloc[0], str):
            frame[name] = frame[name].astype(float)
        elif rng.random() < 0.7:
            labels[name] = dict(enumerate(frame[name].dropna().unique(), 1))
            frame[name] = frame[name].map({text: code for code, text in labels[name].items()})
    for name in frame.select_dtypes("datetime"):
        frame[name] = (frame[name] - pd.Timestamp("1960-01-01")).dt.days
        formats[name] = "%tdNN/DD/CCYY"
    path = folder / "applications.dta"
    if formats:
        content = as_stata(as_shown(frame), variable_value_labels=labels, variable_format=formats)
        path.write_bytes(content)
    else:  # Only pandas writes narrow floats, and only ReadStat writes display formats.
        frame.to_stata(path, write_index=False, value_labels=labels, version=118)
    decider = load_from_registry(server.models).decider()
    FileScorer(decider, ReadOptions()).score(path, folder / "scores.parquet")
    return records(pd.read_parquet(folder / "scores.parquet"))


def outcome(answer):
    rules = answer.get("rules") or []
    return {
        "id": answer["id"],
        "error": answer.get("error") or None,
        "decision": answer.get("decision"),
        "probability": round(answer.get("probability") or 0, 9),
        "grade": answer.get("grade") or None,
        "rules": json.loads(rules) if isinstance(rules, str) else rules,
    }


@pytest.mark.parametrize("seed", seeds(10, quick=4))
def test_every_format_and_spelling_gets_the_same_decisions(lender, plain, tmp_path, seed):
    rng = random.Random(seed)
    strategy = RandomStrategy(rng).file()
    for code, when in EDGE_RULES.items():
        strategy["rules"].append({"code": code, "when": when, "then": "refer", "text": code})
    (file := tmp_path / "strategy.toml").write_text(tomli_w.dumps(strategy))
    live = promote(Registry(lender.models), None, strategy_file=file, accept_new_inputs=True).live
    eventually(lambda: lender.get("/schema").json()["strategy"] == live.strategy.id)

    expected = list(map(outcome, lender.post("/predict/batch", json=records(plain)).json()))
    assert not any(answer["error"] for answer in expected)
    assert {"RATIO", "JOINED", "TERM"} <= {code for answer in expected for code in answer["rules"]}

    ways = {
        "JSON": lambda frame: lender.post("/predict/batch", json=json_rows(frame)).json(),
        "CSV": lambda frame: batch(lender, frame.to_csv(index=False, sep=rng.choice(",;")), CSV),
        "Parquet": lambda frame: batch(lender, frame.to_parquet(), PARQUET),
        "workbook": lambda frame: batch(lender, as_workbook(as_shown(frame)), XLSX),
        "Stata": lambda frame: by_stata(lender, frame, tmp_path, rng),
        "/v2": lambda frame: by_v2(lender, frame),
    }
    for name, send in ways.items():
        assert list(map(outcome, send(respelt(plain, rng)))) == expected, name
