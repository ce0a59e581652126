"""What a lender might write in an afternoon: FastAPI, pandas and the models' own libraries.

As a script, it scores one CSV file with a joblib pipeline.
"""

import io
import os
import sys
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

if __name__ == "__main__":
    frame = pd.read_csv(sys.argv[2])
    pd.DataFrame({"probability": joblib.load(sys.argv[1]).predict_proba(frame)[:, 1]}).to_csv(
        sys.argv[3]
    )
    sys.exit()

from fastapi import FastAPI, Request, Response

app = FastAPI()
forest, parts, categories = joblib.load(Path(os.environ["PEER_MODELS"]) / "plain.joblib")


@app.post("/empty")
async def empty() -> dict[str, float]:
    return {"probability": 0.5}


@app.post("/predict")
async def predict(row: list[float]) -> dict[str, float]:
    return {"probability": forest.predict_proba([row])[0, 1]}


@app.post("/predict/batch")
async def batch(request: Request) -> Response:
    table = pd.read_csv(io.BytesIO(await request.body()))
    for name, known in categories.items():
        table[name] = table[name].map(known) if known else table[name]
    X = table[list(categories)].to_numpy(float)
    raw: Any = sum(
        weight * (model.predict(X) if name == "wide_forest" else model.predict(X, raw_score=True))
        for name, model, weight in parts
    )
    answers = pd.DataFrame({"id": table["id"], "probability": 1 / (1 + np.exp(-raw))})
    return Response(answers.to_csv(index=False), media_type="text/csv")
