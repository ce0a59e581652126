"""Scoring for Python users: data frames in, data frames out."""

import json
from collections.abc import Callable
from functools import cache
from typing import cast

import numpy as np
import pandas as pd
from pydantic_core import from_json, to_json

from loanscore.arrays import Array
from loanscore.config import validated
from loanscore.deciding.answers import NESTED_FIELDS, Record
from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidApplication, UnreadableTable
from loanscore.offline.column_shifts import ColumnShifts
from loanscore.offline.scored_table import with_reason_columns
from loanscore.schema.applications import Inputs
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.typed import from_frame
from loanscore.version.summary import Metrics
from loanscore.version.version import Version

_PLACE_OF_RAW = 3
"""The model's raw output is put at this position among the columns of the answers."""
_NOTATION_KEYWORDS = {"decimal", "dates"}


class FrameScorer:
    """A loaded version, as `loanscore.load` returns it."""

    def __init__(self, version: Version, decider_for: Callable[[str | None], Decider]) -> None:
        """`decider_for` takes a model's name, or None for the model that would be served."""
        self._version = version
        self._decider = cache(decider_for)
        self.name: str = version.name
        self.inputs: list[str] = self._decider(None).schema.names
        self.models: list[str] = list(version.models)
        self.champion: str = version.champion

    def __repr__(self) -> str:
        return f"<loanscore version {self.name}: {', '.join(self.models)}>"

    def metrics(self) -> Metrics:
        """The test figures, as `/metrics` gives them."""
        return self._version.metrics()

    def predict(
        self, application: Inputs, *, model: str | None = None, reasons: bool = True
    ) -> Record:
        """One application's answer, as `/predict` gives it, but unlogged. A decline has reasons."""
        decider = self._decider(model)
        if isinstance(application, dict | pd.Series):
            application = {str(name): value for name, value in application.items()}
        decisions = decider.decide(decider.schema.parse_one(application))
        if reasons:
            decisions = decider.add_reasons_to_declines(decisions)
        (answer,) = decisions.records()
        # Answers share their nested values, which the caller may change. So those are copied.
        own = {
            name: from_json(to_json(value)) if name in NESTED_FIELDS else value
            for name, value in answer.items()
        }
        return cast("Record", own)

    def score(
        self,
        frame: pd.DataFrame,
        model: str | None = None,
        *,
        reasons: bool = False,
        **notation: str,
    ) -> pd.DataFrame:
        """Answer each row, under the frame's index. A bad row has an `error` and no decision.

        `decimal="comma"` and `dates="day-first"` settle text that could be read in two ways.
        `attrs["warnings"]` names any column that is, as a whole, far from training.
        """
        decider = self._decider(model)
        applications = decider.schema.parse(_sheet(frame, notation))
        decisions = decider.decide(applications, reasons=reasons)
        table = with_reason_columns(decisions.table())
        answers: pd.DataFrame = table.to_pandas().set_axis(frame.index)
        raw = np.where(applications.failed, np.nan, decisions.judgement.assessment.raw)
        answers.insert(_PLACE_OF_RAW, "raw", raw)
        for name in set(NESTED_FIELDS).intersection(answers):
            answers[name] = _parsed_json(answers[name])

        shifts = ColumnShifts(self._version)
        shifts.add(decisions)
        answers.attrs["warnings"] = shifts.found()
        return answers

    def explain(
        self, frame: pd.DataFrame, model: str | None = None, **notation: str
    ) -> pd.DataFrame:
        """Give each input's points. With `attrs["base_score"]`, a row adds up to its score."""
        decider = self._decider(model)
        applications = decider.schema.parse(_sheet(frame, notation))
        if applications.errors:
            row = min(applications.errors)
            raise InvalidApplication({f"row {frame.index[row]}": applications.errors[row]})
        assessment = decider.score(applications.X).assessment
        points = decider.explanations.points(assessment)
        explained = pd.DataFrame(points, index=frame.index, columns=self._version.schema.names)
        explained.attrs["base_score"] = decider.explanations.base_score
        explained.attrs["exact"] = decider.model.scorer.exact
        return explained


def _sheet(frame: pd.DataFrame, notation: dict[str, str]) -> Sheet:
    if not isinstance(frame, pd.DataFrame):
        raise UnreadableTable(f"Give a pandas data frame, not a {type(frame).__name__}.")
    if unknown := notation.keys() - _NOTATION_KEYWORDS:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options = validated(ReadOptions, notation, "The arguments")
    return from_frame(frame, notation=options.notation)


def _parsed_json(texts: pd.Series) -> Array:
    """Parse each distinct text once, and give every row the value of its own."""
    positions, distinct_texts = texts.factorize()
    # A gap has the position -1, and so gets the None at the end.
    values = np.fromiter([*map(json.loads, distinct_texts), None], dtype=object)
    return np.asarray(values[positions])
