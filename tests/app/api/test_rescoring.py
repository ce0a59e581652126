"""A rescoring that changes nothing reads the application as its first decision did."""

import io

import pandas as pd
import pytest

from tests.books import records

DATES = ["applied_on", "first_credit_line"]


def decide(server, table, query=""):
    content = table.to_csv(index=False)
    headers = {"Content-Type": "text/csv"}
    reply = server.post(f"/predict/batch{query}", content=content, headers=headers)
    return pd.read_csv(io.StringIO(reply.text))


def written(table, form):
    return table.assign(**{name: pd.to_datetime(table[name]).dt.strftime(form) for name in DATES})


def rescored(server, decision_id, **changes):
    return server.post(f"/decisions/{decision_id}/rescore", json=changes)


@pytest.fixture
def applicants(fresh, request):
    table = fresh.head(30)
    ids = [f"{request.node.name}-{row}" for row in range(len(table))]
    return table.assign(application_id=ids)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y 09:30", "%Y%m%d"])
def test_a_tables_row_keeps_its_dates_and_its_probability(server, applicants, form):
    assert set(DATES) <= set(server.get("/schema").text.split('"'))
    answers = decide(server, written(applicants, form))
    for sent, first in zip(records(applicants), answers.itertuples(), strict=True):
        second = rescored(server, first.decision_id).json()
        assert second["probability"] == pytest.approx(first.probability, abs=1e-12)
        logged = server.get(f"/decisions/{second['decision_id']}").json()["inputs"]
        for name in DATES:
            # Only a date that has no second reading may stay as the table wrote it.
            day_first = form.startswith("%d") and not logged[name][:4].isdigit()
            day = pd.to_datetime(logged[name], dayfirst=day_first).date()
            assert day.isoformat() == sent[name]


def test_a_date_survives_a_gap_in_the_loans_own(server, applicants):
    sent = applicants.head(1)
    (whole,) = decide(server, sent.assign(application_id="whole")).itertuples()
    (first,) = decide(server, sent.assign(applied_on=None)).itertuples()
    second = rescored(server, first.decision_id, applied_on=sent.applied_on.iloc[0]).json()
    assert second["probability"] == pytest.approx(whole.probability, abs=1e-12)


def test_an_order_that_the_caller_gave_is_found_from_the_months_or_is_asked_for(server, applicants):
    sent = applicants.head(2).assign(
        applied_on="03/04/2022", first_credit_line=["05/11/2014", None]
    )
    with_two_dates, with_one = decide(server, sent, "?dates=day-first").itertuples()

    second = rescored(server, with_two_dates.decision_id).json()
    logged = server.get(f"/decisions/{second['decision_id']}").json()["inputs"]
    assert [logged[name] for name in DATES] == ["2022-04-03", "2014-11-05"]

    refused = rescored(server, with_one.decision_id)
    assert (refused.status_code, "could be" in refused.text) == (422, True)
    assert rescored(server, with_one.decision_id, applied_on="2022-04-03").is_success
