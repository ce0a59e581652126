"""`loanscore.train`: the command's own pipeline, with data frames in and out."""

import re
from dataclasses import asdict
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from loanscore.deciding.decider import Decider
from loanscore.errors import LoanscoreError, UnreadableTable
from loanscore.offline.frame_scoring import FrameScorer
from loanscore.registry.promotion import adopt_first
from loanscore.registry.registry import Registry
from loanscore.tables.sheet import Sheet
from loanscore.tables.typed import from_frame
from loanscore.version.summary import TrainingSummary
from loanscore_training import pipeline
from loanscore_training.cluster import on_cluster
from loanscore_training.data.sources import read_sources
from loanscore_training.settings import Settings

Table = pd.DataFrame | str | PathLike[str]


class TrainedVersion(FrameScorer):
    """It scores as a loaded version does, and shows its report as the last line of a cell."""

    def __init__(self, trained: pipeline.Trained) -> None:
        super().__init__(trained.version, lambda model: Decider(trained.version, model=model))
        self._trained = trained
        self.summary: TrainingSummary = trained.version.summary

    @property
    def figures(self) -> pd.DataFrame:
        """Each model's test figures."""
        return pd.DataFrame.from_dict(self.metrics()["models"], orient="index").rename_axis("model")

    @property
    def findings(self) -> pd.DataFrame:
        """What the audit withheld, what was used despite it, and what it warns of."""
        audit = self._trained.run.audit
        kinds = ((audit.withheld, True), (audit.overridden, False), (audit.warnings, False))
        rows = [asdict(one) | {"withheld": withheld} for found, withheld in kinds for one in found]
        return pd.DataFrame(rows, columns=["column", "kind", "why", "withheld"])

    @property
    def scorecard(self) -> pd.DataFrame:
        """One line of each input adds up to the score of the model named `scorecard`."""
        return pd.DataFrame(
            {"input": part.input, **asdict(line), "information_value": part.information_value}
            for part in self.summary.scorecard
            for line in part.lines
        )

    @property
    def report(self) -> str:
        """A whole page of HTML."""
        return self._trained.report

    def _repr_html_(self) -> str:
        frame = 'sandbox title="Report" style="width: 100%; height: 720px; border: 0"'
        return f'<iframe {frame} srcdoc="{escape(self.report)}"></iframe>'

    def save(self, models: str | PathLike[str] = "models") -> Path:
        """Returns its folder. As with the command, a registry's first version goes live."""
        registry = Registry(Path(models).expanduser())
        if self.name not in registry.names():
            self._trained.save(registry)
            adopt_first(registry, self._trained.version)
        return registry.folder(self.name)


def train(
    loans: Table,
    *,
    test: Table | None = None,
    applications: Table | None = None,
    config: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> TrainedVersion:
    if options.pop("no_joblib", False):
        options["joblib"] = False
    options.pop("fresh", None)  # Nothing is inherited here in any case.
    listed = {name: _plain(value) for name, value in options.items()}
    try:
        settings = Settings.of(listed, Path(config).expanduser() if config else None)
        held, asking = (None if t is None else _source(t, settings) for t in (test, applications))
        with on_cluster(scheduler):
            sources = read_sources(settings, _source(loans, settings), held, asking)
            return TrainedVersion(pipeline.train(sources, settings))
    except LoanscoreError as error:
        if isinstance(error.args[0], str):
            error.args = (re.sub(r"(?<![\w'-])--([a-z][a-z-]+) ?", _as_keyword, error.args[0]),)
        raise


def _plain(value: Any) -> Any:
    """NumPy's and pandas' numbers and lists, as Python's."""
    return list(value) if isinstance(value, set) else getattr(value, "tolist", lambda: value)()


def _as_keyword(option: re.Match[str]) -> str:
    return f"`{option[1].replace('-', '_')}=`{' ' * option[0].endswith(' ')}"


def _source(table: Table, settings: Settings) -> Sheet | Path:
    if isinstance(table, pd.DataFrame):
        return from_frame(table, notation=settings.read_options.notation)
    if not isinstance(table, str | PathLike):
        raise UnreadableTable(f"Give a pandas data frame or a path, not a {type(table).__name__}.")
    return Path(table).expanduser()
