"""Tables for tests, and short ways to audit and train on them."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from loanscore.registry.promotion import adopt_first
from loanscore.registry.registry import Registry
from loanscore.tables.sheet import from_frame
from loanscore_training.audit.audit import audit
from loanscore_training.data.book import open_book
from loanscore_training.data.simulation import ID, TARGET
from loanscore_training.fitting.run import run_training
from loanscore_training.pipeline import train_on_file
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


def train_on(frame, models, **settings):
    table = models.parent / "book.csv"
    frame.to_csv(table, index=False)
    defaults = {"target": TARGET, "id": ID, "search": "none", "only": ["boosted"]}
    trained = train_on_file(table, Settings(**defaults | settings))
    path = trained.save(Registry(models))
    live = adopt_first(Registry(models), trained.version)
    return SimpleNamespace(version=trained.version, path=path, live=live)
