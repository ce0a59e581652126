"""Fit AutoGluon on one split, and save its test probabilities and the seconds that it took."""

import pickle
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor

if __name__ == "__main__":
    split = Path(sys.argv[1])
    X, y, test = pickle.loads(split.read_bytes())
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor("y", eval_metric="log_loss", path=folder, verbosity=0)
        started = time.perf_counter()
        predictor.fit(pd.DataFrame(X).assign(y=y), excluded_model_types=["NN_TORCH", "FASTAI"])
        taken = time.perf_counter() - started
        risk = predictor.predict_proba(pd.DataFrame(test))[1]
    np.savez(split.with_suffix(".npz"), risk=risk, seconds=taken)
