"""Tables for tests, and short ways to audit and train on them."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from loanscore.registry.promotion import adopt_first
from loanscore.registry.registry import Registry
from loanscore.tables.typed import from_frame
from loanscore_training.audit.audit import audit
from loanscore_training.data.book import open_book
from loanscore_training.data.simulation import ID, TARGET
from loanscore_training.data.sources import read_sources
from loanscore_training.fitting.run import run_training
from loanscore_training.pipeline import Trained, train
from loanscore_training.settings import Settings

ROOT = Path(__file__).parent.parent
PUBLIC = Path(os.environ.get("PUBLIC_TABLES", ROOT.parent / "shared" / "data"))


def public(name):
    if not (PUBLIC / name).exists():
        pytest.skip(f"{name} is third-party data, and is not under PUBLIC_TABLES")
    return PUBLIC / name


def records(frame):
    return json.loads(frame.to_json(orient="records", double_precision=15))


def audited(frame, **settings):
    return audit(open_book(from_frame(frame), Settings(**{"target": TARGET} | settings)))


def withheld(frame, **settings):
    return {finding.column: finding.kind for finding in audited(frame, **settings).withheld}


def run_on(frame, test=None, **settings):
    settings = Settings(**{"target": TARGET, "search": "none"} | settings)
    held = None if test is None else from_frame(test)
    return run_training(from_frame(frame), settings, test=held, progress=lambda step: None)


class _Unreported(Trained):
    report = "<p>No report was drawn."


def train_on(frame, models, *, report=True, **settings):
    """Drawing the report takes longer than training, so tests of other things may leave it out."""
    table = models.parent / "book.csv"
    frame.to_csv(table, index=False)
    defaults = {"target": TARGET, "id": ID, "search": "none", "only": ["boosted"]}
    trained = train(read_sources(chosen := Settings(**defaults | settings), table), chosen)
    if not report:
        trained = _Unreported(trained.run, trained.version)
    path = trained.save(Registry(models)).folder
    live = adopt_first(Registry(models), trained.version)
    return SimpleNamespace(version=trained.version, path=path, live=live)


def small_book(rows=2000, *, extra=0.0, seed=1):
    """Four plain inputs. `extra` is added to each loan's log-odds of default."""
    random = np.random.default_rng(seed)
    loans = pd.DataFrame(
        {
            "income": random.lognormal(10.6, 0.4, rows).round(),
            "amount": random.integers(10, 300, rows) * 100,
            "utilisation": random.uniform(0, 100, rows).round(1),
            "home": random.choice(["own", "rent", "family"], rows),
        }
    )
    odds = loans.utilisation / 40 - 1.2 * np.log(loans.income / 40_000) + loans.amount / 15_000
    return loans.assign(**{TARGET: (random.random(rows) < expit(odds + extra - 3.85)).astype(int)})


def gaps_are_safest():
    """Borrowers with no record of arrears did better even than those with none."""
    arrears = np.random.default_rng(1).choice(
        [np.nan, 0, 0, 0, 1, 3], 5000, p=[0.4, 0.2, 0.2, 0.1, 0.06, 0.04]
    )
    return small_book(5000, extra=np.nan_to_num(0.5 * arrears, nan=-1.5)).assign(arrears=arrears)
