"""table -> loans -> audit -> split -> fit in folds -> calibrate -> test -> version"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version as release
from pathlib import Path
from typing import NamedTuple

import joblib

import loanscore
from loanscore.arrays import Bools
from loanscore.deciding.phrasebook import Phrasebook
from loanscore.registry.declarations import Declaration
from loanscore.registry.registry import Registry
from loanscore.registry.storage import save_version
from loanscore.statistics import auc
from loanscore.version.baseline import Baseline, count_bins, input_edges
from loanscore.version.profiles import InputProfile, input_profiles
from loanscore.version.summary import (
    DirectionsCost,
    ModelSummary,
    SourceTable,
    TargetValues,
    TrainingSummary,
)
from loanscore.version.version import Version
from loanscore_training.data.loans import Loans
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.data.sources import Sources
from loanscore_training.evaluation.all_applicants import all_applicants
from loanscore_training.evaluation.figures import figures
from loanscore_training.evaluation.gaming import gaming
from loanscore_training.evaluation.incumbent import benchmark
from loanscore_training.fitting.cutoffs import cutoff_rule, other_choices
from loanscore_training.fitting.run import Run, run_training
from loanscore_training.fitting.search import Progress
from loanscore_training.inheritance import inherit
from loanscore_training.recipes.boosted import Unbound
from loanscore_training.report.page import render_report
from loanscore_training.report.verdict import rejection
from loanscore_training.settings import Settings
from loanscore_training.starter_config import offer_config
from loanscore_training.starter_strategy import offer_strategy

_LIBRARIES = ("scikit-learn", "imbalanced-learn", "lightgbm", "numpy")


class Saved(NamedTuple):
    folder: Path
    starter_strategy: Path


@dataclass(frozen=True)
class Trained:
    """A version in memory. Nothing is written before `save`, and saving promotes nothing."""

    run: Run
    version: Version

    @cached_property
    def report(self) -> str:
        return render_report(self.run, self.version)

    def save(self, registry: Registry) -> Saved:
        registry.create()
        folder = save_version(self.version, registry, self._write_files_for_people)
        offer_config(registry, self.version.schema)
        return Saved(folder, offer_strategy(registry, self.run, self.version.name))

    def _write_files_for_people(self, folder: Path) -> None:
        (folder / "report.html").write_text(self.report, encoding="utf-8")
        for name in self.run.contenders:
            if self.run.book.settings.joblib and (pipeline := self.run.fitted[name].pipeline):
                joblib.dump(pipeline, folder / f"{name}.joblib")


def train(
    sources: Sources,
    settings: Settings,
    *,
    earlier: Sequence[Declaration] = (),
    simulated: bool = False,
    progress: Progress = lambda step: None,
) -> Trained:
    """`earlier` is what to inherit."""
    sheet = sources.loans
    settings, inherited = inherit(settings, earlier, sheet)
    run = run_training(
        sheet, settings, test=sources.test, applicants=sources.applicants, progress=progress
    )
    source = SourceTable(sheet.source, len(sheet) + sheet.skipped, sources.checksum)
    return Trained(run, _as_version(run, source, inherited, simulated=simulated))


def new_name(at: datetime) -> str:
    return f"{at:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def _as_version(run: Run, source: SourceTable, inherited: list[str], *, simulated: bool) -> Version:
    settings, loans, now = run.book.settings, run.audit.loans, datetime.now(UTC)
    Phrasebook(loans.schema, settings.reasons)  # Wording that could not be served is refused here.
    test, sheet = run.test, run.book.closed.sheet
    out_of_fold = run.contenders[run.champion].out_of_fold
    referred, models = (
        run.tested.referrals(run.strategy),
        {n: _model_summary(run, n) for n in run.contenders},
    )
    summary = TrainingSummary(
        **vars(run.audit.summary(test.dropped, inherited)),
        trained_at=now.isoformat(timespec="seconds"),
        simulated=simulated,
        data=source,
        outcomes=TargetValues(
            sorted(run.book.closed.meanings.bad), sorted(run.book.closed.meanings.good)
        ),
        training_rows=len(loans),
        test_rows=len(test.loans),
        test_default_rate=test.loans.mean(test.loans.y),
        referred_share=test.loans.mean(referred),
        models=models,
        cutoff_rule=cutoff_rule(settings),
        cutoff_choices=list(map(out_of_fold.effect, other_choices(out_of_fold, run.strategy))),
        settings=settings.for_the_version(),
        releases={"loanscore": loanscore.__version__} | {n: release(n) for n in _LIBRARIES},
        gaming=gaming(run),
        directions_cost=_directions_cost(run, models[run.champion]),
        rejection=rejection(models[run.champion]),
        scorecard=list(run.fitted["scorecard"].card) if "scorecard" in models else [],
        benchmark=benchmark(run),
        applicants=all_applicants(run),
        log_horizon_days=sheet.horizon_days if isinstance(sheet, LoggedLoans) else None,
    )
    return Version(
        name=new_name(now),
        schema=loans.schema,
        scale=settings.scale.as_scale(),
        segments=run.audit.segments,
        models={name: entry.model for name, entry in run.contenders.items()},
        cutoffs={name: entry.strategy.cutoff for name, entry in run.contenders.items()},
        champion=run.champion,
        baseline=_baseline(run, referred),
        wording=settings.reasons,
        summary=summary,
        profiles=_profiles(loans),
    )


def _profiles(loans: Loans) -> dict[str, InputProfile]:
    if loans.applicants:
        return input_profiles(loans.schema, loans.applicants.X)
    return input_profiles(loans.schema, loans.X, loans.weight)


def _baseline(run: Run, referred: Bools) -> Baseline:
    loans, test = run.audit.loans, run.test.loans
    edges, arriving = input_edges(loans.schema, loans.population), None
    if loans.applicants or test.weight is not None:
        X = (loans if loans.applicants else test).population
        arriving = {name: entry.model.probability(X) for name, entry in run.contenders.items()}
    counts = count_bins(loans.population, edges)
    return Baseline(edges, counts, test.y, referred, run.probabilities, test.weight, arriving)


def _directions_cost(run: Run, champion: ModelSummary) -> DirectionsCost | None:
    if not (unbound := run.fitted.get(Unbound.name)):
        return None
    raw = unbound.scorer.raw(unbound.encoding.apply(run.test.loans.X))
    return DirectionsCost(champion.auc, auc(run.test.loans.y, raw, run.test.loans.weight).value)


def _model_summary(run: Run, name: str) -> ModelSummary:
    entry = run.contenders[name]
    return ModelSummary(
        **vars(
            figures(
                run.test.loans.y, run.probabilities[name], entry.strategy, run.test.loans.weight
            )
        ),
        features=[run.audit.schema.names[at] for at in entry.model.encoding.columns],
        out_of_fold_log_loss=entry.loss,
        parameters=run.search.best[name].params,
    )
