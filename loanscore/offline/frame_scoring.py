"""Scoring for Python users: data frames in, data frames out."""

import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from pydantic_core import from_json, to_json

from loanscore.arrays import Array
from loanscore.config import validated
from loanscore.deciding.answers import NESTED_FIELDS, Record
from loanscore.deciding.decider import Decider
from loanscore.errors import InvalidApplication, InvalidSetting, UnreadableTable
from loanscore.messages import Interface, worded
from loanscore.names import match_names
from loanscore.offline.column_shifts import ColumnShifts
from loanscore.offline.given_lists import RecordCounts, needed_lists
from loanscore.offline.scored_table import with_derived_columns, with_reason_columns
from loanscore.schema.applications import Inputs
from loanscore.schema.schema import Schema
from loanscore.tables.reading import read_lists
from loanscore.tables.sheet import ReadOptions, Sheet
from loanscore.tables.typed import cell_text, from_frame
from loanscore.version.figures import Metrics
from loanscore.version.version import Version

Table = pd.DataFrame | str | PathLike[str]

_PLACE_OF_RAW = 3
"""The model's raw output is put at this position among the columns of the answers."""
_NOTATION_KEYWORDS = {"decimal", "dates"}
_CALLERS_STACK_LEVEL = 3


class FrameScorer:
    """A loaded version, as `loanscore.load` returns it."""

    def __init__(self, version: Version, decider_for: Callable[[str | None], Decider]) -> None:
        """`decider_for` takes a model's name, or None for the model that would be served."""
        self._version = version
        self._decider = cache(decider_for)
        self.name: str = version.name
        self.inputs: list[str] = self._decider(None).schema.sent_names
        """What a caller must give: fields and lists, but no derived input."""
        self.derived: dict[str, str] = dict(version.schema.derived)
        """The formula of each derived input."""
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
            application |= _lists_as_text(application, decider.schema)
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
        lists: Mapping[str, Table] | None = None,
        reasons: bool = False,
        derived: bool = False,
        **notation: str,
    ) -> pd.DataFrame:
        """Answer each row, under the frame's index. A bad row has an `error` and no decision.

        `lists` has the records of each list that is not in a column of the frame.
        `derived=True` adds a column for each derived input.
        `decimal="comma"` and `dates="day-first"` settle text that could be read in two ways.
        `attrs["warnings"]` names any column that is, as a whole, far from training.
        """
        decider = self._decider(model)
        applications = decider.schema.parse(_sheet(frame, lists, decider.schema, notation))
        decisions = decider.decide(applications, reasons=reasons)
        table = with_reason_columns(decisions.table())
        if derived:
            table = with_derived_columns(table, decider.schema, applications)
        answers: pd.DataFrame = table.to_pandas().set_axis(frame.index)
        raw = np.where(applications.failed, np.nan, decisions.judgement.assessment.raw)
        answers.insert(_PLACE_OF_RAW, "raw", raw)
        for name in set(NESTED_FIELDS).intersection(answers):
            answers[name] = _parsed_json(answers[name])

        shifts = ColumnShifts(self._version)
        shifts.add(decisions)
        answers.attrs["warnings"] = shifts.found()
        if applications.lists:
            answers.attrs["lists"] = {
                name: asdict(RecordCounts.of(own)) for name, own in applications.lists.items()
            }
        return answers

    def explain(
        self,
        frame: pd.DataFrame,
        model: str | None = None,
        *,
        lists: Mapping[str, Table] | None = None,
        **notation: str,
    ) -> pd.DataFrame:
        """Give each input's points. With `attrs["base_score"]`, a row adds up to its score."""
        decider = self._decider(model)
        applications = decider.schema.parse(_sheet(frame, lists, decider.schema, notation))
        if applications.errors:
            row = min(applications.errors)
            raise InvalidApplication({f"row {frame.index[row]}": applications.errors[row]})
        assessment = decider.score(applications.X).assessment
        points = decider.explanations.points(assessment)
        explained = pd.DataFrame(points, index=frame.index, columns=self._version.schema.names)
        explained.attrs["base_score"] = decider.explanations.base_score
        explained.attrs["exact"] = decider.model.scorer.exact
        return explained


def _sheet(
    frame: pd.DataFrame, lists: Mapping[str, Table] | None, schema: Schema, notation: dict[str, str]
) -> Sheet:
    if not isinstance(frame, pd.DataFrame):
        raise UnreadableTable(f"Give a pandas data frame, not a {type(frame).__name__}.")
    if unknown := notation.keys() - _NOTATION_KEYWORDS:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options = validated(ReadOptions, notation, "The arguments")
    if not isinstance(lists, Mapping | None):
        raise InvalidSetting('Give each list under its name, as in lists={"earlier": frame}.')

    needed, remarks = needed_lists(lists or {}, [schema])
    for remark in remarks:
        warnings.warn(worded(remark, Interface.PYTHON), stacklevel=_CALLERS_STACK_LEVEL)
    tables = {
        name: sheet_or_path(table, options, f"the data frame {name}")
        for name, table in needed.items()
    }
    sheet = from_frame(frame, notation=options.notation)
    return replace(sheet, lists=read_lists(tables, options))


def sheet_or_path(table: Table, options: ReadOptions, called: str) -> Sheet | Path:
    """A table as a Python user gives it. `called` is what messages call a data frame."""
    if isinstance(table, pd.DataFrame):
        return from_frame(table, source=called, notation=options.notation)
    if not isinstance(table, str | PathLike):
        raise UnreadableTable(f"Give a pandas data frame or a path, not a {type(table).__name__}.")
    return Path(table).expanduser()


def _lists_as_text(application: Inputs, schema: Schema) -> Inputs:
    """An application's lists as JSON text, so that they are read as a frame's cells are."""
    texts = {}
    for key in match_names([one.name for one in schema.lists], application).values():
        records = application[key]
        if isinstance(records, pd.DataFrame):
            records = records.to_dict("records")
        if isinstance(records, list | tuple | np.ndarray):
            texts[key] = cell_text(records)
    return texts


def _parsed_json(texts: pd.Series) -> Array:
    """Parse each distinct text once, and give every row the value of its own."""
    positions, distinct_texts = texts.factorize()
    # A gap has the position -1, and so gets the None at the end.
    values = np.fromiter([*map(json.loads, distinct_texts), None], dtype=object)
    return np.asarray(values[positions])
