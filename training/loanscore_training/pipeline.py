"""table -> audit -> split -> fit in folds -> calibrate -> test -> version -> promote"""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version as release
from pathlib import Path
from typing import Any

import joblib

import loanscore
from loanscore.deciding.reasons import Reasons
from loanscore.deciding.screen import Policy, Scale
from loanscore.registry.baseline import Baseline, count_bins, input_edges
from loanscore.registry.promotion import adopt_first
from loanscore.registry.registry import Registry
from loanscore.registry.storage import save_version
from loanscore.registry.version import Version
from loanscore.tables.reading import read_table
from loanscore_training.evaluation.figures import figures
from loanscore_training.fitting.cutoffs import cutoff_rule, other_choices
from loanscore_training.fitting.run import Run, run_training
from loanscore_training.fitting.search import Progress
from loanscore_training.report.page import render_report
from loanscore_training.settings import Settings
from loanscore_training.starter_config import offer_config

_LIBRARIES = ("scikit-learn", "imbalanced-learn", "lightgbm", "numpy")


@dataclass(frozen=True)
class Trained:
    version: Version
    path: Path
    live: bool


def train(
    table: Path,
    settings: Settings,
    registry: Registry,
    *,
    test: Path | None = None,
    simulated: bool = False,
    progress: Progress = lambda step: None,
) -> Trained:
    progress(f"Reading {table.name}")
    sheet = read_table(table, settings.read_options)
    test_sheet = read_table(test, settings.read_options) if test else None
    registry.create()
    run = run_training(sheet, settings, test=test_sheet, progress=progress)
    version = as_version(run, data=_describe(table, sheet.rows), simulated=simulated)
    progress("Writing the report")
    report = render_report(run, version)
    progress("Saving the version")
    path = save_version(version, registry.root, lambda folder: _extras(run, report, folder))
    offer_config(registry, version.schema)
    return Trained(version, path, live=adopt_first(registry, version))


def as_version(run: Run, *, data: dict[str, Any], simulated: bool) -> Version:
    settings, schema, now = run.book.settings, run.audit.schema, datetime.now(UTC)
    Reasons(schema, settings.reasons)  # Wording that could not be served is refused here.
    edges = input_edges(schema, run.audit.X)
    counts = count_bins(run.audit.X, edges)
    champion = run.contenders[run.champion]
    record = {
        "trained_at": now.isoformat(timespec="seconds"),
        "simulated": simulated,
        "data": data,
        "outcomes": dict(zip(("bad", "good"), map(sorted, run.book.meanings), strict=True)),
        "training_rows": len(run.audit.rows),
        "test_rows": len(run.test.y),
        "test_default_rate": float(run.test.y.mean()),
        "referred_share": float(run.test.referred.mean()),
        "models": {name: _model_figures(run, name) for name in run.contenders},
        "cutoff_rule": cutoff_rule(settings),
        "cutoff_choices": other_choices(champion.tradeoff, champion.model.cutoff),
        **run.audit.summary(run.test.dropped),
        "settings": settings.model_dump(mode="json", exclude={"reasons"}),
        "releases": {"loanscore": loanscore.__version__} | {n: release(n) for n in _LIBRARIES},
    }
    return Version(
        name=f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
        schema=schema,
        policy=Policy(Scale(**settings.scale.model_dump()), run.audit.segments),
        models={name: entry.model for name, entry in run.contenders.items()},
        champion=run.champion,
        baseline=Baseline(edges, counts, run.test.y, run.test.referred, run.probabilities),
        wording=settings.reasons,
        record=record,
    )


def _model_figures(run: Run, name: str) -> dict[str, Any]:
    model = run.contenders[name].model
    return {
        "features": [run.audit.schema.names[at] for at in model.encoding.columns],
        **figures(run.test.y, run.probabilities[name], model.cutoff),
        "out_of_fold_log_loss": run.contenders[name].loss,
        "parameters": run.search.best[name].params,
    }


def _describe(table: Path, rows: int) -> dict[str, Any]:
    with table.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    return {"file": table.name, "sha256": checksum, "rows": rows}


def _extras(run: Run, report: str, folder: Path) -> None:
    (folder / "report.html").write_text(report, encoding="utf-8")
    for name in run.contenders:
        if run.book.settings.joblib and (pipeline := run.fitted[name].pipeline):
            joblib.dump(pipeline, folder / f"{name}.joblib")
