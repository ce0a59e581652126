"""The shape of a forecast, as JSON has it."""

from typing import Literal

from typing_extensions import TypedDict


class Expected(TypedDict):
    defaults: float
    defaulted_balance: float
    """What those loans will owe when they default."""
    loss: float | None
    """It is null if nothing says what share of that balance is lost."""
    assumed_share: float
    """The share of `defaults` that rests on a stand-in, or on what training did not see."""


class Part(TypedDict):
    """Some loans that are forecast."""

    loans: int
    balance: float
    twelve_months: Expected
    lifetime: Expected


class OfMonth(Expected):
    month: str


class OfGrade(Part):
    grade: str


class OfVintage(Part):
    vintage: str


class Exposure(TypedDict):
    loans: int
    balance: float
    loss_if_all_default: float | None


class LossGivenDefault(TypedDict):
    assumed: float | None
    source: Literal["strategy", "training", "tape"] | None
    observed: float | None
    """The tape's losses, as a share of those loans' balances at default."""
    observed_loans: int


class Forecast(Part):
    as_of: str | None
    """The tape's latest month. The forecast begins with the next."""
    scenario: str | None
    open_loans: int
    """Those that are forecast, and those that are `apart`."""
    apart: dict[str, Exposure]
    """The open loans that are not forecast: `in_default`, `cured`, `dropped` and `past_term`."""
    in_arrears: Exposure
    """These are among the loans that are forecast."""
    loss_given_default: LossGivenDefault
    by_month: list[OfMonth]
    by_grade: list[OfGrade]
    by_vintage: list[OfVintage]
    notes: list[str]
