"""The settings that a version was trained with. Training's own `Settings` extend them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from loanscore.config import Names
from loanscore.messages import Message, Option
from loanscore.tape.settings import TapeSettings
from loanscore.version.scale import Scale

Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
DirectionName = Literal["raises", "lowers", "free"]
FieldKind = Literal["number", "category", "date"]
CUTOFF_RULES = ("cutoff", "approval_rate", "max_bad_rate")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Business(_Section):
    """How to work out what a loan made or lost."""

    amount: str
    """The column that holds the sum lent."""
    margin: Positive
    """What a good loan earns over its life, as a share of its amount."""
    loss_given_default: Annotated[float, Field(gt=0, le=1)]


class ScoreScale(_Section):
    score: Positive = Scale.score
    odds: Positive = Scale.odds
    doubling: Positive = Scale.doubling

    def as_scale(self) -> Scale:
        return Scale(score=self.score, odds=self.odds, doubling=self.doubling)


class CardSettings(_Section):
    """How a scorecard is built."""

    least_bin: Annotated[float, Field(gt=0, le=0.5)] = 0.02
    """The smallest bin, as a share of the rows that have an ordinary value."""
    most_inputs: Annotated[int, Field(gt=0)] = 20
    most_correlation: Annotated[float, Field(gt=0, le=1)] = 0.85
    """The highest correlation between two inputs' weights of evidence."""


class FieldSettings(_Section):
    """What the lender knows of one column, and its cells cannot show."""

    label: str = ""
    kind: FieldKind | None = None
    codes: tuple[Finite, ...] = ()
    """Numbers that are no amounts, such as a bureau's -9."""
    min: Finite | None = None
    max: Finite | None = None
    """An application with a value below `min` or above `max` is referred."""
    empty: Literal["none", "unknown"] | None = None
    """Whether a gap means that there is none, or that nobody knows."""
    order: Names = ()
    """The column's categories, from least to most."""
    bins: tuple[Finite, ...] | tuple[Names, ...] | None = None
    """The scorecard's upper edges, or its groups of categories."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self._implied_kinds()) > 1:
            raise ValueError("give either codes, for a number, or order, for a category")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self

    @property
    def declared_kind(self) -> FieldKind | None:
        """The kind that is named, or that `codes` or `order` imply."""
        return next(iter(self._implied_kinds()), None)

    def _implied_kinds(self) -> set[FieldKind]:
        kinds: set[FieldKind] = set()
        if self.kind:
            kinds.add(self.kind)
        if self.codes:
            kinds.add("number")
        if self.order:
            kinds.add("category")
        return kinds


class ListSettings(_Section):
    """What the lender says of one list of records."""

    key: str | None = None
    """The column that joins it to the loans."""
    date: str | None = None
    """The column that says when a record came to exist."""
    as_of: str | None = None
    """The loans' column that says when each was applied for."""
    all_known: bool = False
    """Whether every record was known, as it stands, when its loan was applied for."""
    in_advance: Names | None = None
    """The dates that are set before they come, as a due date is."""
    loan_id: str | None = None
    """The column by which a loan is known, if it stands in its own history."""
    label: str = ""
    """What reasons call the records, in the plural."""
    search: Annotated[int, Field(ge=0, le=100)] = 20
    """The most inputs that are found in it."""


class VersionSettings(BaseModel):
    """The options and the training file of a run. docs/reference/settings.md describes each.

    A setting that an earlier release did not store has its default. One that only a later release
    knows is carried along, so that its versions still load.
    """

    model_config = ConfigDict(extra="allow", frozen=True)

    # The outcome, and the columns that are no inputs.
    target: str
    bad: Names = ()
    good: Names = ()
    id: str | None = None
    date: str | None = None
    weight: str | None = None
    base_rate: Share | None = None
    months: str | None = None
    horizon: Positive | None = None
    tape: TapeSettings | None = None
    """It is set only if a tape gave the outcomes. `target` and `months` then name no column."""
    earlier_tape: TapeSettings | None = None
    """A version that read no tape keeps these from the one before it, for the log's tapes."""
    benchmark: str | None = None
    reject_odds: Annotated[float, Field(ge=1, le=100)] = 2.0
    """A rejected applicant's odds of default are taken to be this many times a like borrower's."""

    # The audit.
    inputs: Names = ()
    exclude: Names = ()
    keep: Names = ()
    protected: Names = ()
    use_protected: Names = ()
    required: Names = ()
    directions: dict[str, DirectionName] = Field(default_factory=dict)
    """What more of an input may do to the risk."""
    no_directions: bool = False
    """Leave free every input that has no declared direction."""
    vocabulary: Names = ()
    """Files of words to add to the audit's own."""
    fields: dict[str, FieldSettings] = Field(default_factory=dict)
    dictionary: Names = ()
    """Tables that describe the columns. Where two describe one column, the later counts."""
    descriptions: dict[str, str] = Field(default_factory=dict)
    """What the lender's dictionaries say of each column, with a line for each description."""
    variable_labels: dict[str, str] = Field(default_factory=dict)
    """What a SAS or Stata file says of each column. It counts where no dictionary speaks."""

    # Inputs that are worked out.
    derived: dict[str, str] = Field(default_factory=dict)
    """The lender's own formulas, by name."""
    lists: dict[str, ListSettings] = Field(default_factory=dict)

    # How the file is read.
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: Names = ()
    ragged: Literal["pad", "skip"] | None = None

    # The models.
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

    # The cutoff and the score.
    cutoff: Share | None = None
    approval_rate: Share | None = None
    max_bad_rate: Share | None = None
    business: Business | None = None
    scale: ScoreScale = ScoreScale()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        rules_given = [rule for rule in CUTOFF_RULES if getattr(self, rule) is not None]
        if len(rules_given) > 1:
            raise ValueError(
                Message(
                    "give only one of ",
                    Option("cutoff"),
                    ", ",
                    Option("approval_rate"),
                    " and ",
                    Option("max_bad_rate"),
                )
            )
        # A tape's horizon may still be inherited.
        if not self.tape and (self.months is None) != (self.horizon is None):
            raise ValueError(
                Message("give ", Option("months"), " and ", Option("horizon"), " together")
            )
        return self

    @property
    def known_tape(self) -> TapeSettings | None:
        """What the lender has said of its tapes, to this version or to an earlier one."""
        return self.tape or self.earlier_tape

    @property
    def scorecard_was_chosen(self) -> bool:
        """Whether the lender gave `[scorecard]`. Only then is it stored and inherited."""
        return "scorecard" in self.model_fields_set

    def all_descriptions(self) -> dict[str, list[str]]:
        """All that the lender has said of each column. A `label` comes first."""
        described = self.variable_labels | self.descriptions
        said = {name: text.splitlines() for name, text in described.items()}
        for name, declared in self.fields.items():
            if declared.label:
                said[name] = [declared.label, *said.get(name, [])]
        return {name: texts for name, texts in said.items() if texts}

    def as_json(self) -> dict[str, Any]:
        """The settings as they are stored. None is added to those of an earlier release."""
        return self.model_dump(mode="json", exclude_unset=True)
