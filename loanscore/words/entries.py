"""The kinds of entry that the TOML files of words hold."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from loanscore.words.phrases import Listed, Phrases

_NO_PHRASES = Phrases("")


class Entry(BaseModel):
    """The names of one kind of column."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    what: str = "something that the lender has listed"
    """What such a column holds, for messages."""
    names: Listed = _NO_PHRASES
    """A name matches if it holds one of these."""
    whole_names: Listed = _NO_PHRASES
    """A name also matches if it is one of these, once its fillers and numbers are dropped."""
    unless: Listed = _NO_PHRASES
    """A name that holds one of these never matches."""


class Attribute(Entry):
    """A protected attribute, which can be known by its values too."""

    values: Listed = _NO_PHRASES
    least: int = 2
    """How many different values must match. With 1, their share of the rows does not matter."""


class KnownInput(Entry):
    """What the trade knows of a common input."""

    beside: tuple[str, ...] = ()
    """The keys of other inputs. If there are any, a name must match one of them too."""
    direction: Literal["raises", "lowers"] | None = None
    debt: bool = False
    """Whether the input is a debt, so that a name with the debt underneath does not match."""
    positive: bool = False
    """Whether zero is no credible value."""

    # The sentences of reasons, for each way in which the input can harm.
    high: str | None = None
    low: str | None = None
    missing: str | None = None
    special: str | None = None


class RecordWords(BaseModel):
    """The words for the fields and categories of a list's records."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    in_advance: Listed
    changing: Listed
    updated: Listed
    opening: Listed
    fixed: Listed
    owed: Listed
    plain: Listed
    protected: Listed
    unless: Listed
