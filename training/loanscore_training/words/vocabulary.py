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

_NONE = Phrases("")


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    what: str = "something that the lender has listed"
    names: Listed = _NONE
    """A name matches if it holds one of these."""
    whole_names: Listed = _NONE
    """Or if it is one of these, but for `fillers`."""
    unless: Listed = _NONE


class Attribute(Entry):
    values: Listed = _NONE
    least: int = 2
    """How many different values must match. With 1, their share of the rows does not matter."""


class KnownInput(Entry):
    beside: tuple[str, ...] = ()
    """Other inputs, one of whose names the name must hold too."""
    direction: Literal["raises", "lowers"] | None = None
    debt: bool = False
    """Whether it is the amount asked for, something owed, or a ratio with one of those on top."""
    positive: bool = False
    """Whether zero is no credible value."""
    high: str | None = None
    low: str | None = None
    missing: str | None = None
    special: str | None = None


class Vocabulary(BaseModel):
    """The TOML files in this folder say what each list is for."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    fillers: Listed
    things: Listed
    persons: Listed
    attributes: dict[str, Attribute]
    history: Listed
    not_history: Listed
    known_in_advance: Listed
    common_starts: Listed
    afterwards: dict[str, Entry]
    lenders_own: Entry
    shortened: Listed
    never: Listed
    measures: Listed
    turning: Listed
    not_turning: Listed
    debts: DebtWords
    loan_dates: dict[str, Entry]
    abbreviations: dict[str, str]
    inputs: dict[str, KnownInput]

    def readings(self, name: str) -> tuple[str, str]:
        """A name's words as they stand, and with its abbreviations written out."""
        said = spoken(name)
        return said, " ".join(map(self._written_out, said.split()))

    def _written_out(self, word: str) -> str:
        if word in self.abbreviations:
            return self.abbreviations[word]
        if len(word) >= 3 and not set(word[1:]) & set("aeiou"):
            letters = re.compile(".*".join(word))
            return next((long for long in self.shortened.phrases if letters.match(long)), word)
        return word

    def names(self, entry: Entry, name: str) -> bool:
        """Whether a column's name is one of the entry's."""
        readings = self.readings(name)
        cores = [
            " ".join(w for w in text.split() if not (self.fillers.equal(w) or w.isdigit()))
            for text in readings
        ]
        found = entry.names.within(*readings) or any(map(entry.whole_names.equal, cores))
        return found and not entry.unless.within(*readings)

    def known_input(self, name: str) -> tuple[str, KnownInput] | tuple[None, None]:
        readings = self.readings(name)
        if self.turning.within(*readings) and not self.not_turning.within(*readings):
            return None, None
        matched = {key: entry for key, entry in self.inputs.items() if self.names(entry, name)}
        found = (
            (key, entry)
            for key, entry in matched.items()
            if not entry.beside or matched.keys() & entry.beside
        )
        for key, entry in found:
            if entry.debt and self._has_a_debt_underneath(name):
                break
            return key, entry
        return None, None

    def names_a_debt(self, name: str) -> bool:
        """Whether a name is surely the amount asked for, a debt, or a ratio with one on top."""
        readings = self.readings(with_signs_as_words(name))
        return any(self.debts.is_on_top(reading) for reading in readings)

    def _has_a_debt_underneath(self, name: str) -> bool:
        readings = self.readings(with_signs_as_words(name))
        return any(self.debts.is_underneath(reading) for reading in readings)


def load_vocabulary(own: Sequence[str] = ()) -> Vocabulary:
    """`own` are the lender's files. Their lists add to the built-in ones."""
    if not own:
        return _built_in()
    merged = _stock()
    for path in own:
        merged = _merged(merged, read_config(Path(path)))
    return validated(Vocabulary, merged, ", ".join(own))


@cache
def _built_in() -> Vocabulary:
    return Vocabulary.model_validate(_stock())


def _stock() -> dict[str, Any]:
    folder = files("loanscore_training.words")
    texts = [
        (folder / f"{name}.toml").read_text("utf-8")
        for name in ("protected", "leaks", "trade", "debts")
    ]
    return {key: value for text in texts for key, value in tomllib.loads(text).items()}


def _merged(stock: Any, own: Any, key: str = "") -> Any:
    if isinstance(own, list) and key != "beside":
        own = ", ".join(map(str, own))
    if isinstance(own, dict):
        stock = stock if isinstance(stock, dict) else {}
        return stock | {name: _merged(stock.get(name), value, name) for name, value in own.items()}
    field = (Vocabulary.model_fields | Attribute.model_fields | DebtWords.model_fields).get(key)
    return f"{stock}, {own}" if stock and field and field.annotation is Phrases else own
