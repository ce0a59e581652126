"""What the lender says of its tape, under `[tape]` in its config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from loanscore.config import Names, read_config, validated
from loanscore.schema.fields import category_key
from loanscore.values.dates import iso_date, read_date

NUMBER_COLUMNS = ("amount", "rate", "term", "balance", "days_past_due", "loss")
COLUMNS = ("id", "decision_id", "as_of", "booked_on", "status", *NUMBER_COLUMNS)
"""The standard names of a tape's columns."""
USUAL_DEFAULT = "days_past_due >= 90 or status == 'written off'"


def _as_iso_date(value: object) -> str | None:
    if value is None:
        return None
    days = set(read_date(str(value), digits=True).values())
    if len(days) != 1:
        raise ValueError('must be a month, such as "2024-03"')
    return iso_date(days.pop())


class TapeSettings(BaseModel):
    """docs/reference/tape.md describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # The lender's name for each column. An empty name says that the tape has no such column.
    id: str | None = None
    decision_id: str | None = None
    as_of: str | None = None
    booked_on: str | None = None
    amount: str | None = None
    rate: str | None = None
    term: str | None = None
    balance: str | None = None
    days_past_due: str | None = None
    status: str | None = None
    loss: str | None = None

    default_when: str = USUAL_DEFAULT

    # What the lender's own statuses mean.
    open: Names = ()
    repaid: Names = ()
    written_off: Names = ()
    days: dict[str, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    """The days past due that a status stands for."""

    # What bare numbers mean.
    rates: Literal["percent", "fraction"] | None = None
    month_zero: Annotated[str | None, BeforeValidator(_as_iso_date)] = None
    """The calendar month from which a number in `as_of` counts."""
    months_ago: bool = False
    """Whether a higher number in `as_of` is an earlier month."""

    @model_validator(mode="after")
    def _gives_each_status_one_meaning(self) -> Self:
        seen: set[str] = set()
        for statuses in (self.open, self.repaid, self.written_off):
            keys = {category_key(status) for status in statuses}
            if twice := keys & seen:
                raise ValueError(
                    f"{min(twice)!r} is under more than one of open, repaid and written_off"
                )
            seen |= keys
        return self

    @property
    def named_columns(self) -> dict[str, str]:
        """The names that the lender has given, by the standard ones."""
        names = {column: getattr(self, column) for column in COLUMNS}
        return {column: name for column, name in names.items() if name is not None}

    def lasting(self) -> dict[str, Any]:
        """The settings that were changed and hold for a later tape. Its month 0 may be another."""
        return self.model_dump(exclude_defaults=True, exclude={"month_zero"})

    @property
    def expected(self) -> tuple[str, ...]:
        """Names that tell a tape's header from the rows above it."""
        return (self.as_of or "as_of",)


def tape_settings_in(config: Mapping[str, Any], path: Path) -> TapeSettings:
    """`config` is all that was read from the file at `path`."""
    return validated(TapeSettings, config.get("tape", {}), f"{path}, tape")


def read_tape_settings(path: Path) -> TapeSettings:
    return tape_settings_in(read_config(path), path) if path.exists() else TapeSettings()
