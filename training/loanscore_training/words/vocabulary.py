"""The words by which columns are known, from the TOML files here and any of the lender's own."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from loanscore.config import read_config, validated
from loanscore_training.words.debts import DebtWords, with_signs_as_words
from loanscore_training.words.phrases import Listed, Phrases, spoken

_STOCK_FILES = ("protected.toml", "leaks.toml", "trade.toml", "debts.toml")
_NO_PHRASES = Phrases("")
_VOWELS = set("aeiou")
_SHORTEST_SHORTENED = 3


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


class Vocabulary(BaseModel):
    """The TOML files in this folder say what each list is for."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # From protected.toml.
    fillers: Listed
    things: Listed
    persons: Listed
    attributes: dict[str, Attribute]

    # From leaks.toml.
    history: Listed
    not_history: Listed
    known_in_advance: Listed
    common_starts: Listed
    afterwards: dict[str, Entry]
    lenders_own: Entry

    # From trade.toml.
    shortened: Listed
    never: Listed
    measures: Listed
    turning: Listed
    not_turning: Listed
    loan_dates: dict[str, Entry]
    abbreviations: dict[str, str]
    inputs: dict[str, KnownInput]

    # From debts.toml.
    debts: DebtWords

    def readings(self, name: str) -> tuple[str, str]:
        """A name's words as they stand, and with its abbreviations written out."""
        said = spoken(name)
        written_out = " ".join(self._written_out(word) for word in said.split())
        return said, written_out

    def names(self, entry: Entry, name: str) -> bool:
        """Whether a column's name is one of the entry's."""
        readings = self.readings(name)
        if entry.unless.within(*readings):
            return False
        if entry.names.within(*readings):
            return True
        return any(entry.whole_names.equal(self._without_fillers(text)) for text in readings)

    def meaning_of(self, name: str) -> str | None:
        """The key of the first of `inputs` that a name matches, such as "income"."""
        readings = self.readings(name)
        if self.turning.within(*readings) and not self.not_turning.within(*readings):
            return None
        matching = {key: entry for key, entry in self.inputs.items() if self.names(entry, name)}
        for key, entry in matching.items():
            if entry.beside and not matching.keys() & entry.beside:
                continue
            if entry.debt and self._has_a_debt_underneath(name):
                return None
            return key
        return None

    def known_input(self, name: str) -> KnownInput | None:
        """What the trade knows of an input with this name, if anything."""
        meaning = self.meaning_of(name)
        return None if meaning is None else self.inputs[meaning]

    def names_a_debt(self, name: str) -> bool:
        """Whether a name is surely the amount asked for, a debt, or a ratio with one on top."""
        readings = self.readings(with_signs_as_words(name))
        return any(self.debts.is_on_top(reading) for reading in readings)

    def _has_a_debt_underneath(self, name: str) -> bool:
        readings = self.readings(with_signs_as_words(name))
        return any(self.debts.is_underneath(reading) for reading in readings)

    def _written_out(self, word: str) -> str:
        """Write out an abbreviation, or a word with its vowels left out, such as `pymnt`."""
        if word in self.abbreviations:
            return self.abbreviations[word]
        if len(word) < _SHORTEST_SHORTENED or _VOWELS.intersection(word[1:]):
            return word
        same_letters_in_order = re.compile(".*".join(word))
        for whole_word in self.shortened.phrases:
            if same_letters_in_order.match(whole_word):
                return whole_word
        return word

    def _without_fillers(self, text: str) -> str:
        words = [
            word for word in text.split() if not word.isdigit() and not self.fillers.equal(word)
        ]
        return " ".join(words)


_LISTS_OF_PHRASES = {
    key
    for model in (Vocabulary, Attribute, DebtWords)
    for key, member in model.model_fields.items()
    if member.annotation is Phrases
}
"""The keys under which the lender's words add to the stock ones. Under others they replace them."""


def load_vocabulary(own: Sequence[str] = ()) -> Vocabulary:
    """`own` are the paths of the lender's files. Their lists add to the built-in ones."""
    if not own:
        return _built_in()
    merged = _stock()
    for path in own:
        merged = _merged_tables(merged, read_config(Path(path)))
    return validated(Vocabulary, merged, ", ".join(own))


@cache
def _built_in() -> Vocabulary:
    return Vocabulary.model_validate(_stock())


def _stock() -> dict[str, Any]:
    folder = files("loanscore_training.words")
    stock: dict[str, Any] = {}
    for name in _STOCK_FILES:
        stock |= tomllib.loads((folder / name).read_text("utf-8"))
    return stock


def _merged_tables(stock: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    return stock | {key: _merged_values(key, stock.get(key), value) for key, value in own.items()}


def _merged_values(key: str, stock: Any, own: Any) -> Any:
    if isinstance(own, dict):
        return _merged_tables(stock if isinstance(stock, dict) else {}, own)
    # The lender may give phrases as a list. Only `beside` is really one.
    if isinstance(own, list) and key != "beside":
        own = ", ".join(str(phrase) for phrase in own)
    if stock and key in _LISTS_OF_PHRASES:
        return f"{stock}, {own}"
    return own
