"""Everything that a training run can be told, by option or by config file."""

from collections.abc import Mapping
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


class Settings(VersionSettings):
    """The settings that a version stores, and the wording, which it keeps apart from them."""

    model_config = ConfigDict(extra="forbid")

    reasons: dict[str, Wording] = Field(default_factory=dict)

    @classmethod
    def of(cls, options: Mapping[str, Any], config: Path | None) -> Self:
        """Combine the options with the config file. An option that is given overrides the file."""
        given = _given_options(options)
        in_file = _training_settings_in(config) if config else {}
        # Any one rule for the cutoff overrides any other.
        if given.keys() & CUTOFF_RULES:
            in_file = {name: value for name, value in in_file.items() if name not in CUTOFF_RULES}
        combined = in_file | given
        if "target" not in combined:
            raise InvalidSetting(
                "Name the column that holds the outcome with ", Option("target"), " COLUMN."
            )
        source = f"The options or {config}" if config else "The options"
        return validated(cls, combined, source)

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(
            decimal=self.decimal,
            dates=self.dates,
            encoding=self.encoding,
            sheet=self.sheet,
            columns=self.columns,
            ragged=self.ragged,
            expected=(self.target,),
        )

    def for_the_version(self) -> VersionSettings:
        """The settings to store. Defaults are written out, since a release may change them."""
        left_out = {"reasons"} if self.scorecard_was_chosen else {"reasons", "scorecard"}
        return VersionSettings.model_validate(self.model_dump(exclude=left_out))


def _training_settings_in(config: Path) -> dict[str, Any]:
    """The service alone uses `[notice]`, so that table is checked and then left out."""
    in_file = read_config(config)
    notice_settings_in(in_file, config)
    in_file.pop("notice", None)
    tape_settings_in(in_file, config)
    in_file.pop("tape", None)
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
