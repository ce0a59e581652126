"""What a good engineer would write around the champion's boosted trees.

Only `/decide` logs: in one synced commit a request, under its idempotency key.
"""

import io
import json
import os
import sqlite3
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import onnxruntime
import pandas as pd
from fastapi import FastAPI, Request, Response
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType

app = FastAPI()
parts = joblib.load(Path(os.environ["PEER_MODELS"]) / "boosters.joblib")
names = [f"x{at}" for at in range(parts[0][0].num_feature())]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 1, 3
inputs = [("x", FloatTensorType([None, len(names)]))]
sessions = [
    (onnxruntime.InferenceSession(graph.SerializeToString(), options), weight)
    for booster, weight in parts
    for graph in [convert_lightgbm(booster, initial_types=inputs, zipmap=False)]
]


if url := os.environ.get("PEER_DATABASE_URL"):
    import psycopg

    log: Any = psycopg.connect(url, autocommit=True)
    mark = "%s"
else:
    log = sqlite3.connect(os.environ["PEER_LOG"], isolation_level=None)
    log.execute("PRAGMA journal_mode=WAL")
    log.execute("PRAGMA synchronous=FULL")
    mark = "?"
log.execute("CREATE TABLE decisions (key TEXT PRIMARY KEY, application TEXT, answer TEXT)")
INSERT = f"INSERT INTO decisions VALUES ({mark}, {mark}, {mark}) ON CONFLICT DO NOTHING"
FIRST_ANSWER = f"SELECT answer FROM decisions WHERE key = {mark}"


def contributions(X: Any) -> Any:
    return sum(weight * booster.predict(X, pred_contrib=True) for booster, weight in parts)


@app.post("/decide")
async def decide(application: dict[str, float | str | None], request: Request) -> dict[str, Any]:
    key, answer = request.headers["Idempotency-Key"], _answer(application)
    if not log.execute(INSERT, (key, json.dumps(application), json.dumps(answer))).rowcount:
        return dict(json.loads(log.execute(FIRST_ANSWER, (key,)).fetchone()[0]))
    return answer


def _answer(application: dict[str, Any]) -> dict[str, Any]:
    x = {"x": np.array([[application[name] for name in names]], np.float32)}
    risk = sum(w * float(session.run(["probabilities"], x)[0][0, 1]) for session, w in sessions)
    return {"probability": risk, "decision": "approve" if risk < 0.2 else "decline"}


@app.post("/explain")
async def explain(application: dict[str, float | None]) -> dict[str, Any]:
    values = contributions(np.array([[application[name] for name in names]], np.float64))[0]
    risk = float(1 / (1 + np.exp(-values.sum())))
    return {"probability": risk, "contributions": dict(zip(names, values.tolist(), strict=False))}


@app.post("/predict/batch")
async def batch(request: Request) -> Response:
    table = pd.read_csv(io.BytesIO(await request.body()))
    values = contributions(table[names].to_numpy(float))
    answers = pd.DataFrame(np.array(names)[np.argsort(-values[:, :-1], axis=1)[:, :4]])
    answers["probability"] = 1 / (1 + np.exp(-values.sum(axis=1)))
    return Response(answers.to_csv(index=False), media_type="text/csv")
