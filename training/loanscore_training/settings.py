"""Everything that a training run can be told, by option or by config file."""

from collections.abc import Mapping
from math import inf
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field

from loanscore.config import read_config, validated
from loanscore.errors import InvalidSetting
from loanscore.messages import Option
from loanscore.registry.notice_settings import notice_settings_in
from loanscore.tables.sheet import ReadOptions
from loanscore.tape.settings import tape_settings_in
from loanscore.version.settings import CUTOFF_RULES, VersionSettings
from loanscore.version.wording import Wording

_SEPARATED_BY_COMMAS = ("inputs", "only", "columns")
TAPE_OUTCOME = "(outcome on the tape)"
TAPE_MONTHS = "(months on the tape)"
"""A tape adds these two columns to a table. They then serve as its `target` and its `months`."""
_OF_A_TARGET = ("target", "bad", "good", "months")
_OF_A_TABLES_OUTCOMES = (
    *_OF_A_TARGET,
    "history",
    "default_when",
    "tape",
    "id",
    "weight",
    "base_rate",
)
LOG_OUTCOME = "defaulted"
_AS_IN_THE_LOG = {"target": LOG_OUTCOME, "id": "id"}


class Settings(VersionSettings):
    """The settings that a version stores, and the wording, which it keeps apart from them."""

    model_config = ConfigDict(extra="forbid")

    reasons: dict[str, Wording] = Field(default_factory=dict)
    history: str | None = None
    """The tape's file. Like the table's own, it is not among the settings that are stored."""

    @classmethod
    def of(cls, options: Mapping[str, Any], config: Path | None) -> Self:
        """Combine the options with the config file. An option that is given overrides the file."""
        combined, given = _combined(options, config)
        if "target" in given and "history" not in given:
            combined.pop("history", None)
        if "history" in combined:
            combined = _for_a_tape(combined, given)
        else:
            combined = _for_a_target(combined)
        return validated(cls, combined, _source(config))

    @classmethod
    def for_the_log(
        cls, options: Mapping[str, Any], config: Path | None
    ) -> tuple[Self, float | None]:
        """The same for the log's own loans, and the horizon in months if one was given.

        What the config file says of a table's outcomes has no bearing on the log.
        """
        combined, given = _combined(options, config)
        for name in _OF_A_TABLES_OUTCOMES:
            if name in given and given[name] != _AS_IN_THE_LOG.get(name):
                raise InvalidSetting(
                    "The log has its own ids and outcomes, so leave out ", Option(name), "."
                )
        kept = {
            name: value for name, value in combined.items() if name not in _OF_A_TABLES_OUTCOMES
        }
        horizon = kept.pop("horizon", None)
        if horizon is not None and not (isinstance(horizon, int | float) and 0 < horizon < inf):
            raise InvalidSetting(Option("horizon"), " must be a number of months above 0.")
        return validated(cls, kept | _AS_IN_THE_LOG, _source(config)), horizon

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            decimal=self.decimal,
            dates=self.dates,
            encoding=self.encoding,
            sheet=self.sheet,
            columns=self.columns,
            ragged=self.ragged,
            expected=self._expected,
        )

    @property
    def _expected(self) -> tuple[str, ...]:
        """A name that tells the table's header from the rows above it."""
        if self.tape:
            return (self.id or self.tape.id or "id",)
        return (self.target,)

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        """The columns that only give the outcome. The audit need not look at them."""
        return (TAPE_OUTCOME, TAPE_MONTHS) if self.tape else (self.target,)

    def for_the_version(self) -> VersionSettings:
        """The settings to store. Defaults are written out, since a release may change them."""
        left_out = {"reasons", "history"}
        if not self.scorecard_was_chosen:
            left_out.add("scorecard")
        left_out.update(name for name in ("tape", "earlier_tape") if not getattr(self, name))
        return VersionSettings.model_validate(self.model_dump(exclude=left_out))


def _combined(
    options: Mapping[str, Any], config: Path | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """All the settings, and those of them that were given as options."""
    in_file = _training_settings_in(config) if config else {}
    given = _given_options(options)
    # A rule for the cutoff replaces the file's, even if that is another kind of rule.
    if given.keys() & CUTOFF_RULES:
        in_file = {name: value for name, value in in_file.items() if name not in CUTOFF_RULES}
    return in_file | given, given


def _source(config: Path | None) -> str:
    return f"The options or {config}" if config else "The options"


def _for_a_target(combined: dict[str, Any]) -> dict[str, Any]:
    """With no tape to read, `[tape]` has no bearing on the version."""
    if "default_when" in combined:
        raise InvalidSetting(
            Option("default_when"), " is about a tape. Give that with ", Option("history"), "."
        )
    if "target" not in combined:
        raise InvalidSetting(
            "Name the column that holds the outcome with ", Option("target"), " COLUMN."
        )
    return {name: value for name, value in combined.items() if name != "tape"}


def _for_a_tape(combined: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A tape takes the place of any target that the config file has."""
    for name in _OF_A_TARGET:
        if name in given:
            raise InvalidSetting(
                Option("history"), " gives the outcomes, so leave out ", Option(name), "."
            )
    settings = {name: value for name, value in combined.items() if name not in _OF_A_TARGET}
    tape = dict(settings.get("tape", {}))
    if "default_when" in settings:
        tape["default_when"] = settings.pop("default_when")
    return settings | {"target": TAPE_OUTCOME, "months": TAPE_MONTHS, "tape": tape}


def _training_settings_in(config: Path) -> dict[str, Any]:
    """The service alone uses `[notice]`, so that table is checked and then left out."""
    in_file = read_config(config)
    notice_settings_in(in_file, config)
    in_file.pop("notice", None)
    tape_settings_in(in_file, config)
    return in_file


def _given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {
        name: value
        for name, value in options.items()
        if value is not None and value not in ((), [])
    }
    for name in _SEPARATED_BY_COMMAS:
        listed = given.get(name)
        if isinstance(listed, str):
            given[name] = [part.strip() for part in listed.split(",") if part.strip()]
    return given
