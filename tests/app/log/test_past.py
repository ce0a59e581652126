"""A back-test under another version reads the log's applications as they were first read."""

import io
import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from loanscore.deciding.decider import Decider
from loanscore.registry.loading import load_from_registry
from loanscore_app.log.database import Database
from loanscore_app.log.lookup import between
from loanscore_app.log.past import past_in_log
from tests.app.api.lender_with_lists import applicants, train_with_lists
from tests.books import records
from tests.in_process import FOR_EVER
from tests.running import Server


def assert_read_alike(models, url, count):
    live = load_from_registry(models).decider()
    retrained = Decider(replace(live.version, name="another"))
    with closing(Database(url)) as database:
        logged = between(database, 0, FOR_EVER)
        past = past_in_log(database, logged, live, retrained, horizon_days=0)
    assert (past.unreadable, len(past.for_live)) == (0, count)
    np.testing.assert_array_equal(past.for_proposed, past.for_live)


def test_each_table_is_read_by_its_own_notation(models, fresh, tmp_path):
    url = f"sqlite:///{tmp_path}/log"
    parts = [fresh[start : start + 40] for start in (0, 40, 80)]
    with Server(models, database_url=url) as server:
        for part, form, comma in zip(parts, ["%d/%m/%Y", "%m/%d/%Y"], [True, False], strict=False):
            dates = part[["applied_on", "first_credit_line"]].apply(pd.to_datetime)
            notation = {"sep": ";", "decimal": ","} if comma else {}
            text = part.assign(**dates).to_csv(index=False, date_format=form, **notation)
            reply = server.post(
                "/predict/batch", content=text, headers={"Content-Type": "text/csv"}
            )
            assert "error=0" in reply.headers["Loanscore-Counts"]
        server.post("/predict/batch", json=records(parts[2]))
    assert_read_alike(models, url, 120)


@pytest.mark.long
def test_lists_in_a_tables_cells_are_read_again_and_rescored(tmp_path):
    url = f"sqlite:///{tmp_path}/log"
    models = train_with_lists(tmp_path / "models")
    *_, sent, _ = applicants(40, seed=1)
    sent[0]["earlier"], sent[1]["earlier"] = [], None
    table = pd.DataFrame([one | {"earlier": json.dumps(one["earlier"])} for one in sent])
    with Server(models, database_url=url) as server:
        text = table.to_csv(index=False)
        reply = server.post("/predict/batch", content=text, headers={"Content-Type": "text/csv"})
        for first in pd.read_csv(io.StringIO(reply.text)).itertuples():
            second = server.post(f"/decisions/{first.decision_id}/rescore?trial=true", json={})
            assert second.json()["probability"] == pytest.approx(first.probability, abs=1e-12)
    assert_read_alike(models, url, 40)
