"""One model under BentoML."""

import os
from pathlib import Path

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, logging={"access": {"enabled": False}}, metrics={"enabled": False})
class Scorer:
    def __init__(self) -> None:
        model = joblib.load(Path(os.environ["PEER_MODELS"]) / f"{os.environ['PEER_MODEL']}.joblib")
        self.run = getattr(model, "predict_proba", model.predict)

    @bentoml.api(batchable=os.environ.get("PEER_BATCHING") == "1", max_batch_size=32)
    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.run(rows)
