"""Twenty inputs from bank transactions, as a good engineer would write them in pandas.

`for_many` serves whole tables, and `for_one` a request to FastAPI. The server logs nothing.
"""

import os
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

DAY = pd.Timedelta(days=1)


def for_many(loans: pd.DataFrame, records: pd.DataFrame, key: str, date: str) -> pd.DataFrame:
    """Joins by position, and makes one grouping. It neither merges nor sorts the records."""
    codes, keys = pd.factorize(records[key])
    records = records.assign(owner=pd.Index(loans[key]).get_indexer(keys)[codes])
    records["applied_on"] = loans[date].to_numpy()[records["owner"]]
    is_known = (records["owner"] >= 0) & (records["booked_at"] < records["applied_on"])
    known = records.loc[is_known, records.columns.drop(key)].reset_index(drop=True)

    age = (known["applied_on"] - known["booked_at"].dt.normalize()) / DAY
    amount, balance, kind = known["amount"], known["balance"], known["kind"].astype("category")
    is_recent, is_salary, is_gambling = age <= 90, kind == "salary", kind == "gambling"
    measures = known[["booked_at", "amount", "balance"]].assign(
        age=age,
        is_recent=is_recent,
        recent_amount=amount.where(is_recent),
        recent_balance=balance.where(is_recent),
        is_overdrawn=balance < 0,
        salary=amount.where(is_salary),
        salary_age=age.where(is_salary),
        is_gambling=is_gambling,
        gambled=amount.where(is_gambling & (age <= 365)),
        rent=amount.where(kind == "rent"),
        recent_cash=amount.where(is_recent & (kind == "cash")),
        is_fee=kind == "fee",
    )
    own = measures.groupby(known["owner"])
    latest = own["booked_at"].idxmax()
    inputs = pd.DataFrame(
        {
            "records": own.size(),
            "recent_records": own["is_recent"].sum(),
            "turnover": own["amount"].sum(),
            "recent_turnover": own["recent_amount"].sum(),
            "mean_amount": own["amount"].mean(),
            "largest_amount": own["amount"].max(),
            "mean_balance": own["balance"].mean(),
            "lowest_balance": own["balance"].min(),
            "latest_balance": balance[latest].set_axis(latest.index),
            "recent_balance": own["recent_balance"].mean(),
            "share_overdrawn": own["is_overdrawn"].mean(),
            "mean_salary": own["salary"].mean(),
            "days_since_salary": own["salary_age"].min(),
            "share_gambling": own["is_gambling"].mean(),
            "gambled": own["gambled"].sum(),
            "mean_rent": own["rent"].mean(),
            "recent_cash": own["recent_cash"].sum(),
            "fees": own["is_fee"].sum(),
            "days_since_latest": own["age"].min(),
            "days_of_history": own["age"].max(),
        }
    )
    sums = ("records", "recent_records", "turnover", "recent_turnover", "gambled", "recent_cash")
    return inputs.reindex(range(len(loans))).fillna(dict.fromkeys((*sums, "fees"), 0))


def for_one(applied_on: str, sent: list[dict[str, Any]]) -> list[float]:
    """The same inputs in the same order. One applicant needs no grouping."""
    records, today = pd.DataFrame(sent), pd.Timestamp(applied_on)
    records["booked_at"] = pd.to_datetime(records["booked_at"], format="ISO8601")
    known = records[records["booked_at"] < today]

    age = (today - known["booked_at"].dt.normalize()) / DAY
    amount, balance, kind = known["amount"], known["balance"], known["kind"]
    is_recent, is_salary, is_gambling = age <= 90, kind == "salary", kind == "gambling"
    return [
        len(known),
        is_recent.sum(),
        amount.sum(),
        amount[is_recent].sum(),
        amount.mean(),
        amount.max(),
        balance.mean(),
        balance.min(),
        balance[known["booked_at"].idxmax()],
        balance[is_recent].mean(),
        (balance < 0).mean(),
        amount[is_salary].mean(),
        age[is_salary].min(),
        is_gambling.mean(),
        amount[is_gambling & (age <= 365)].sum(),
        amount[kind == "rent"].mean(),
        amount[is_recent & (kind == "cash")].sum(),
        (kind == "fee").sum(),
        age.min(),
        age.max(),
    ]


def server() -> FastAPI:
    app = FastAPI()
    booster = lightgbm.Booster(model_file=os.environ["PEER_MODEL"])
    date = os.environ["PEER_DATE"]

    @app.post("/predict")
    async def predict(request: Request) -> JSONResponse:
        sent = await request.json()
        row = [sent["loan_amount"], *for_one(sent[date], sent["transactions"])]
        risk = float(booster.predict(np.array([row], np.float64), num_threads=1)[0])
        decision = "approve" if risk < 0.2 else "decline"
        return JSONResponse({"probability": risk, "decision": decision})

    return app
