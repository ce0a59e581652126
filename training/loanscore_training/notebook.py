"""`loanscore.train`: the command's own pipeline, with data frames in and out."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from loanscore.deciding.decider import Decider
from loanscore.offline.frame_scoring import FrameScorer, Table, sheet_or_path
from loanscore.registry.products import place_for_product, product_name
from loanscore.registry.promotion import adopt_first
from loanscore.registry.registry import Registry
from loanscore.tables.sheet import Sheet
from loanscore.version.summary import TrainingSummary
from loanscore_training import pipeline
from loanscore_training.cluster import on_cluster
from loanscore_training.data.dictionary import described_in
from loanscore_training.data.sources import read_sources
from loanscore_training.settings import Settings

_A_TAPE_IN_MEMORY = "the data frame history"


class TrainedVersion(FrameScorer):
    """A new version. It scores as a loaded one does, and a notebook shows its report."""

    def __init__(self, trained: pipeline.Trained) -> None:
        super().__init__(trained.version, lambda model: Decider(trained.version, model=model))
        self._trained = trained
        self.summary: TrainingSummary = trained.version.summary

    @property
    def figures(self) -> pd.DataFrame:
        """Each model's test figures."""
        by_model = self.metrics()["models"]
        return pd.DataFrame.from_dict(by_model, orient="index").rename_axis("model")

    @property
    def findings(self) -> pd.DataFrame:
        """What the audit withheld, what was used despite it, and what it warns of."""
        audit = self._trained.run.audit
        not_withheld = audit.overridden + audit.warnings
        rows = [asdict(finding) | {"withheld": True} for finding in audit.withheld]
        rows += [asdict(finding) | {"withheld": False} for finding in not_withheld]
        return pd.DataFrame(rows, columns=["column", "kind", "why", "withheld"])

    @property
    def scorecard(self) -> pd.DataFrame:
        """The scorecard's lines. One line of each input adds up to that model's score."""
        return pd.DataFrame(
            {"input": part.input, **asdict(line), "information_value": part.information_value}
            for part in self.summary.scorecard
            for line in part.lines
        )

    @property
    def report(self) -> str:
        """The report, as a whole page of HTML."""
        return self._trained.report

    def _repr_html_(self) -> str:
        attributes = 'sandbox title="Report" style="width: 100%; height: 720px; border: 0"'
        return f'<iframe {attributes} srcdoc="{escape(self.report)}"></iframe>'

    def save(self, models: str | PathLike[str] = "models", product: str | None = None) -> Path:
        """Save the version and return its folder. `product` names one of several, or a new one.

        A registry's first version goes live, unless approvals are required.
        """
        registry = Registry(Path(models).expanduser())
        if product is not None:
            registry = place_for_product(registry.home, product_name(product))
        if self.name not in registry.names():
            for alarm in self._trained.save(registry).alarms:
                warnings.warn(alarm, stacklevel=2)
            adopt_first(registry, self._trained.version)
        return registry.folder(self.name)


def train(
    loans: Table,
    *,
    test: Table | None = None,
    applications: Table | None = None,
    history: Table | None = None,
    economy: Table | None = None,
    lists: Mapping[str, Table] | None = None,
    list_settings: Mapping[str, Mapping[str, Any]] | None = None,
    config: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> TrainedVersion:
    """Train a version. `options` are those of the command `train`, as keywords.

    `lists` has each list's records, and `list_settings` what `[lists]` says in a config file.
    """
    options["lists"] = list_settings
    if history is not None:
        options["history"] = (
            _A_TAPE_IN_MEMORY if isinstance(history, pd.DataFrame) else str(history)
        )
    dictionary = options.get("dictionary")
    is_in_memory = isinstance(dictionary, pd.DataFrame | dict)
    settings = _settings(options | {"dictionary": None} if is_in_memory else options, config)
    read = partial(sheet_or_path, options=settings.read_options, called="the data frame")
    test_source = None if test is None else read(test)
    applicants = None if applications is None else read(applications)
    tape = None if history is None else read(history, called=_A_TAPE_IN_MEMORY)
    series = None if economy is None else read(economy, called="the data frame economy")
    with on_cluster(scheduler):
        records = {
            name: read(table, called=f"the data frame {name}")
            for name, table in (lists or {}).items()
        }
        sources = read_sources(
            settings, read(loans), test_source, applicants, records, tape, series
        )
        if is_in_memory:
            settings = _described_by(dictionary, sources.loans, settings)
        return TrainedVersion(pipeline.train(sources, settings))


def _described_by(dictionary: Any, loans: Sheet, settings: Settings) -> Settings:
    """Take descriptions from a data frame, or from a dict of them by name."""
    frame = (
        pd.Series(dictionary, name="description") if isinstance(dictionary, dict) else dictionary
    )
    cells = frame.reset_index(allow_duplicates=True).astype(object).fillna("").astype(str)
    grid = [list(map(str, cells.columns)), *cells.to_numpy().tolist()]
    found = described_in([grid], loans.table.column_names, source="the dictionary")
    return settings.model_copy(update={"descriptions": settings.descriptions | found})


def _settings(options: dict[str, Any], config: str | PathLike[str] | None) -> Settings:
    given = {name: _as_plain_python(value) for name, value in options.items()}
    if given.pop("no_joblib", False):
        given["joblib"] = False
    # Nothing is inherited here, so `fresh` has nothing to do.
    given.pop("fresh", None)
    return Settings.of(given, Path(config).expanduser() if config else None)


def _as_plain_python(value: Any) -> Any:
    """Turn a set, or NumPy's and pandas' numbers and arrays, into Python's numbers and lists."""
    if isinstance(value, set):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return value
