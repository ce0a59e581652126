"""Train a version, from tables in memory to a version in memory, which `save` then writes.

table -> loans -> audit -> split -> fit in folds -> calibrate -> test -> version
"""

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
from loanscore.arrays import Bools, Floats
from loanscore.deciding.phrasebook import Phrasebook
from loanscore.registry.declarations import Declaration
from loanscore.registry.registry import Registry
from loanscore.registry.storage import save_version
from loanscore.statistics import auc
from loanscore.version.baseline import Baseline, count_bins, input_edges
from loanscore.version.figures import DirectionsCost, ModelSummary
from loanscore.version.profiles import InputProfile, input_profiles
from loanscore.version.summary import SourceTable, TargetValues, TrainingSummary
from loanscore.version.version import Version
from loanscore_training.data.loans import Loans
from loanscore_training.data.logged import LoggedLoans
from loanscore_training.data.sources import Sources
from loanscore_training.derived_file import as_settings
from loanscore_training.evaluation.all_applicants import all_applicants
from loanscore_training.evaluation.figures import figures
from loanscore_training.evaluation.gaming import gaming
from loanscore_training.evaluation.incumbent import benchmark
from loanscore_training.evaluation.lists_gain import lists_gain
from loanscore_training.fitting.cutoffs import cutoff_rule, other_choices
from loanscore_training.fitting.run import Run, run_training
from loanscore_training.fitting.search import Progress
from loanscore_training.inheritance import inherit
from loanscore_training.live_inputs import check_live_inputs
from loanscore_training.recipes.boosted import Unbound
from loanscore_training.report.page import render_report
from loanscore_training.report.verdict import rejection
from loanscore_training.settings import Settings
from loanscore_training.starter_config import offer_config
from loanscore_training.starter_dictionary import offer_dictionary
from loanscore_training.starter_strategy import offer_strategy

_LIBRARIES = ("scikit-learn", "imbalanced-learn", "lightgbm", "numpy")


class Saved(NamedTuple):
    folder: Path
    starter_strategy: Path
    alarms: list[str]
    """One for each input of the live version that a description shows to be protected."""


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
        starter_strategy = offer_strategy(registry, self.run, self.version.name)
        offer_dictionary(registry, self.version.summary.undescribed)
        alarms = check_live_inputs(registry, self.run.book)
        return Saved(folder=folder, starter_strategy=starter_strategy, alarms=alarms)

    def _write_files_for_people(self, folder: Path) -> None:
        (folder / "report.html").write_text(self.report, encoding="utf-8")
        if self.version.schema.derived:
            (folder / "derived.toml").write_text(as_settings(self.version), encoding="utf-8")
        if not self.run.book.settings.joblib:
            return
        for name in self.run.contenders:
            if pipeline := self.run.fitted[name].pipeline:
                joblib.dump(pipeline, folder / f"{name}.joblib")


def train(
    sources: Sources,
    settings: Settings,
    *,
    earlier: Sequence[Declaration] = (),
    simulated: bool = False,
    progress: Progress = lambda step: None,
) -> Trained:
    """Train and test every model. `earlier` is what the live version was told, to be inherited."""
    sheet = sources.loans
    settings, inherited = inherit(settings, earlier, sheet)
    run = run_training(
        sheet,
        settings,
        test=sources.test,
        applicants=sources.applicants,
        economy=sources.economy,
        progress=progress,
    )
    source = SourceTable(
        file=sheet.source, rows=len(sheet) + sheet.skipped, sha256=sources.checksum
    )
    version = _as_version(run, source, inherited, simulated=simulated)
    return Trained(run, version)


def new_name(at: datetime) -> str:
    """A name for a version. Names sort by time, and differ even within one second."""
    return f"{at:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def _as_version(run: Run, source: SourceTable, inherited: list[str], *, simulated: bool) -> Version:
    settings = run.book.settings
    loans = run.audit.loans
    now = datetime.now(UTC)
    # This refuses wording that could not be served.
    Phrasebook(loans.schema, settings.reasons)

    referred = run.tested.referrals(run.strategy)
    summary = _summary(
        run, source=source, inherited=inherited, referred=referred, now=now, simulated=simulated
    )
    return Version(
        name=new_name(now),
        schema=loans.schema,
        scale=settings.scale.as_scale(),
        segments=run.audit.segments,
        models={name: contender.model for name, contender in run.contenders.items()},
        cutoffs={name: contender.strategy.cutoff for name, contender in run.contenders.items()},
        champion=run.champion,
        baseline=_baseline(run, referred),
        wording=settings.reasons,
        summary=summary,
        profiles=_profiles(loans),
        life_curve=run.lifetimes.life.curve,
        economy=run.economy.economy if run.economy else None,
    )


def _summary(
    run: Run,
    *,
    source: SourceTable,
    inherited: list[str],
    referred: Bools,
    now: datetime,
    simulated: bool,
) -> TrainingSummary:
    """`referred` says which of the test rows the champion would refer."""
    settings = run.book.settings
    sheet = run.book.closed.sheet
    meanings = run.book.closed.meanings
    test_loans = run.test.loans
    models = {name: _model_summary(run, name) for name in run.contenders}
    champion = models[run.champion]
    out_of_fold = run.contenders[run.champion].out_of_fold
    other_cutoffs = other_choices(out_of_fold, run.strategy)
    of_the_audit = run.audit.summary(run.test.dropped, inherited)
    return TrainingSummary(
        **vars(of_the_audit),
        trained_at=now.isoformat(timespec="seconds"),
        simulated=simulated,
        data=source,
        outcomes=TargetValues(bad=sorted(meanings.bad), good=sorted(meanings.good)),
        training_rows=len(run.audit.loans),
        test_rows=len(test_loans),
        test_default_rate=test_loans.mean(test_loans.y),
        referred_share=test_loans.mean(referred),
        models=models,
        cutoff_rule=cutoff_rule(settings),
        cutoff_choices=[out_of_fold.effect(choice) for choice in other_cutoffs],
        settings=settings.for_the_version(),
        releases=_releases(),
        gaming=gaming(run),
        directions_cost=_directions_cost(run, champion),
        lists_gain=lists_gain(run),
        rejection=rejection(champion),
        scorecard=list(run.fitted["scorecard"].card) if "scorecard" in models else [],
        benchmark=benchmark(run),
        applicants=all_applicants(run),
        log_horizon_days=sheet.horizon_days if isinstance(sheet, LoggedLoans) else None,
        life=run.lifetimes.summary,
        economy=run.economy.series if run.economy else [],
    )


def _releases() -> dict[str, str]:
    of_libraries = {library: release(library) for library in _LIBRARIES}
    return {"loanscore": loanscore.__version__, **of_libraries}


def _model_summary(run: Run, name: str) -> ModelSummary:
    contender = run.contenders[name]
    test_loans = run.test.loans
    tested = figures(test_loans.y, run.probabilities[name], contender.strategy, test_loans.weight)
    return ModelSummary(
        **vars(tested),
        features=[run.audit.schema.names[column] for column in contender.model.encoding.columns],
        out_of_fold_log_loss=contender.loss,
        parameters=run.search.best[name].params,
    )


def _directions_cost(run: Run, champion: ModelSummary) -> DirectionsCost | None:
    """Compare the champion with boosted trees that follow no direction, if those were fitted."""
    unbound = run.fitted.get(Unbound.name)
    if not unbound:
        return None
    test_loans = run.test.loans
    raw = unbound.scorer.raw(unbound.encoding.apply(test_loans.X))
    unbound_auc = auc(test_loans.y, raw, test_loans.weight).value
    return DirectionsCost(champion=champion.auc, unbound=unbound_auc)


def _baseline(run: Run, referred: Bools) -> Baseline:
    """What monitoring will compare live traffic with."""
    loans = run.audit.loans
    edges = input_edges(loans.schema, loans.population)
    return Baseline(
        edges=edges,
        counts=count_bins(loans.population, edges),
        outcomes=run.test.loans.y,
        referred=referred,
        probabilities=run.probabilities,
        weights=run.test.loans.weight,
        arriving=_arriving_probabilities(run),
    )


def _arriving_probabilities(run: Run) -> dict[str, Floats] | None:
    """Each model's probabilities of applications as they arrive, if the test rows are not those."""
    if run.audit.loans.applicants:
        X = run.audit.loans.population
    elif run.test.loans.weight is not None:
        X = run.test.loans.population
    else:
        return None
    return {name: contender.model.probability(X) for name, contender in run.contenders.items()}


def _profiles(loans: Loans) -> dict[str, InputProfile]:
    if loans.applicants:
        return input_profiles(loans.schema, loans.applicants.X)
    return input_profiles(loans.schema, loans.X, loans.weight)
