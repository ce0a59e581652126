"""Everything that a training run can be told, by option or by config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from loanscore.config import read_config, validated
from loanscore.errors import InvalidSetting
from loanscore.tables.sheet import ReadOptions
from loanscore.version.scale import Scale
from loanscore.version.wording import Wording


def _listed(value: Any) -> Any:
    """Let a config file give one value or a number where a list of texts is meant."""
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
CUTOFF_RULES = ("cutoff", "approval_rate", "max_bad_rate")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Business(_Section):
    amount: str
    margin: Positive
    """What a good loan earns over its life, as a share of its amount."""
    loss_given_default: Annotated[float, Field(gt=0, le=1)]


class ScoreScale(_Section):
    score: Positive = Scale.score
    odds: Positive = Scale.odds
    doubling: Positive = Scale.doubling


class CardSettings(_Section):
    least_bin: Annotated[float, Field(gt=0, le=0.5)] = 0.02
    """As a share of the rows that have an ordinary value."""
    most_inputs: Annotated[int, Field(gt=0)] = 20
    most_correlation: Annotated[float, Field(gt=0, le=1)] = 0.85
    """Between two inputs' weights of evidence."""


class FieldSettings(_Section):
    """What the lender knows of one column, and its cells cannot show."""

    label: str = ""
    kind: Literal["number", "category", "date"] | None = None
    codes: tuple[Finite, ...] = ()
    """Values that are no amounts."""
    min: Finite | None = None
    max: Finite | None = None
    """Beyond either, an application is referred."""
    empty: Literal["none", "unknown"] | None = None
    """Whether a gap means that there is none, or that nobody knows."""
    order: Names = ()
    """Its categories, from least to most."""
    bins: tuple[Finite, ...] | tuple[Names, ...] | None = None
    """The scorecard's upper edges, or its groups of categories."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if len({self.kind, self.codes and "number", self.order and "category"} - {None, ()}) > 1:
            raise ValueError("codes are for numbers, and order is for categories")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def declared_kind(self) -> str | None:
        return self.kind or ("category" if self.order else "number" if self.codes else None)


class Settings(_Section):
    target: str
    bad: Names = ()
    good: Names = ()
    id: str | None = None
    date: str | None = None
    weight: str | None = None
    base_rate: Share | None = None
    months: str | None = None
    horizon: Positive | None = None
    benchmark: str | None = None
    reject_odds: Annotated[float, Field(ge=1, le=100)] = 2.0
    """A rejected applicant's odds of default are taken to be this many times a like borrower's."""

    inputs: Names = ()
    exclude: Names = ()
    keep: Names = ()
    protected: Names = ()
    use_protected: Names = ()
    required: Names = ()
    directions: dict[str, Literal["raises", "lowers", "free"]] = Field(default_factory=dict)
    """What more of an input may do to the risk."""
    no_directions: bool = False
    """Leave free every input that has no declared direction."""
    vocabulary: Names = ()
    """Files of words to add to the audit's own."""
    fields: dict[str, FieldSettings] = Field(default_factory=dict)

    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: Names = ()
    ragged: Literal["pad", "skip"] | None = None

    resampler: Literal["smote", "r-smote", "borderline", "adasyn", "none"] = "smote"
    features: Annotated[int, Field(gt=0)] | Literal["all"] = 7
    search: Literal["grid", "random", "none"] = "grid"
    metric: Literal["auc", "accuracy"] = "auc"
    sample: Annotated[int, Field(ge=200)] = 30_000
    only: Names = ()
    champion: str | None = None
    scorecard: CardSettings = CardSettings()
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 42
    joblib: bool = True

    cutoff: Share | None = None
    approval_rate: Share | None = None
    max_bad_rate: Share | None = None
    business: Business | None = None
    scale: ScoreScale = ScoreScale()
    reasons: dict[str, Wording] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_cutoff_rule(self) -> Self:
        if sum(getattr(self, rule) is not None for rule in CUTOFF_RULES) > 1:
            raise ValueError("give only one of --cutoff, --approval-rate and --max-bad-rate")
        if (self.months is None) != (self.horizon is None):
            raise ValueError("give --months and --horizon together")
        return self

    @classmethod
    def of(cls, options: Mapping[str, Any], config: Path | None) -> Self:
        """Options that are given override the config file."""
        chosen = {name: v for name, v in options.items() if v is not None and v not in ((), [])}
        for name in ("inputs", "only", "columns"):
            if isinstance(listed := chosen.get(name), str):
                chosen[name] = [part.strip() for part in listed.split(",") if part.strip()]
        stored = read_config(config) if config else {}
        if chosen.keys() & CUTOFF_RULES:
            stored = {name: value for name, value in stored.items() if name not in CUTOFF_RULES}
        if "target" not in stored | chosen:
            raise InvalidSetting("Name the column that holds the outcome with --target COLUMN.")
        return validated(
            cls, stored | chosen, f"The options or {config}" if config else "The options"
        )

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
