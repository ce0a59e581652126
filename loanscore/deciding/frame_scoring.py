"""Scoring for Python users: data frames in, data frames out."""

import json
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from loanscore.deciding.answers import answer_table, failures
from loanscore.errors import InvalidApplication
from loanscore.registry.loading import open_version
from loanscore.tables.sheet import from_frame


class FrameScorer:
    """A loaded version, as `loanscore.load` returns it."""

    def __init__(self, path: str | PathLike[str]) -> None:
        opened = open_version(Path(path).expanduser())
        self._version = opened.version
        self._decider = cache(opened.decider)
        self.name: str = opened.version.name
        self.inputs: list[str] = list(opened.version.schema.names)
        self.models: list[str] = list(opened.version.models)
        self.champion: str = opened.version.champion

    def __repr__(self) -> str:
        return f"<loanscore version {self.name}: {', '.join(self.models)}>"

    def metrics(self) -> dict[str, Any]:
        """The test figures, as `/metrics` gives them."""
        return self._version.metrics()

    def predict(self, application: dict[str, Any], *, model: str | None = None) -> dict[str, Any]:
        """One application's answer, as `/predict` gives it, in microseconds and unlogged."""
        answer = self._decider(model).decide_one(self._version.schema.parse_one(application)[0])
        return answer | {"warnings": [dict(warning) for warning in answer["warnings"]]}

    def score(
        self, frame: pd.DataFrame, model: str | None = None, *, reasons: bool = False
    ) -> pd.DataFrame:
        """Answers under the frame's index. A bad row has an `error` and no decision."""
        decider = self._decider(model)
        applications = decider.schema.parse_sheet(from_frame(frame))
        scores = decider.decide(applications.X)
        table = answer_table(decider, applications, scores, reasons=reasons)
        answers: pd.DataFrame = table.to_pandas().set_axis(frame.index)
        answers.insert(3, "raw", np.where(failures(applications), np.nan, scores.raw))
        for name in {"warnings", "reasons"}.intersection(answers):
            codes, texts = answers[name].factorize()
            parsed = np.fromiter([*map(json.loads, texts), None], dtype=object)
            answers[name] = parsed[codes]
        return answers

    def explain(self, frame: pd.DataFrame, model: str | None = None) -> pd.DataFrame:
        """Points for each input. With `attrs["base_score"]`, a row adds up to its score."""
        decider = self._decider(model)
        applications = decider.schema.parse_sheet(from_frame(frame))
        if applications.errors:
            row = min(applications.errors)
            raise InvalidApplication({f"row {frame.index[row]}": applications.errors[row]})
        points = decider.points(applications.X, decider.decide(applications.X))
        explained = pd.DataFrame(points, index=frame.index, columns=self.inputs)
        explained.attrs.update(base_score=decider.base_score, exact=decider.model.scorer.exact)
        return explained
