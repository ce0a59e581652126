"""The words by which columns are known, from the TOML files here and any of the lender's own."""

import re
import tomllib
import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, PlainValidator

from loanscore.config import read_config, validated
from loanscore.names import words

_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")
"""Thai, Japanese, Chinese and Korean, in whose compounds a word has no space around it."""
_PLAIN_LETTERS = str.maketrans("\u0142\u0111\u0131\u00f8\u064a\u0643", "ldio\u06cc\u06a9")


def _unaccented(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text)
    bare = "".join(part for part in parts if unicodedata.category(part)[0] != "M")
    return unicodedata.normalize("NFC", bare)


def spoken(text: str) -> str:
    """A name or a value as lower-case words without accents."""
    return " ".join(words(_unaccented(text[:200]))).translate(_PLAIN_LETTERS)


class Phrases:
    """`*` stands for any letters, or alone for up to three words. `#` stands for a number."""

    def __init__(self, listed: str) -> None:
        if not isinstance(listed, str):
            raise ValueError("give phrases as one text, with commas between them")
        self.phrases = [phrase.strip() for phrase in listed.split(",") if phrase.strip()]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(_as_pattern, self.phrases)) or "(?!)")

    def within(self, *texts: str) -> bool:
        return any(map(self._pattern.search, texts))

    def equal(self, text: str) -> bool:
        return bool(self._pattern.fullmatch(text))


def _as_pattern(phrase: str) -> str:
    parts = []
    for word in phrase.split():
        pieces = [spoken(piece.lower()).replace(" ", " ?") for piece in word.split("*")]
        parts.append({"*": r"(?:\w+ ){0,3}", "#": r"\d+ ?"}.get(word) or r"\w*".join(pieces) + " ?")
    pattern = "".join(parts).removesuffix(" ?")
    return pattern if _UNSPACED.search(phrase) else rf"\b{pattern}\b"


Listed = Annotated[Phrases, PlainValidator(Phrases)]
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
    not_debts: Listed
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
        return next(found, (None, None))

    def names_a_debt(self, name: str) -> bool:
        known = self.known_input(name)[1]
        return bool(known and known.debt) and not self.not_debts.within(*self.readings(name))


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
        (folder / f"{name}.toml").read_text("utf-8") for name in ("protected", "leaks", "trade")
    ]
    return {key: value for text in texts for key, value in tomllib.loads(text).items()}


def _merged(stock: Any, own: Any, key: str = "") -> Any:
    if isinstance(own, list) and key != "beside":
        own = ", ".join(map(str, own))
    if isinstance(own, dict):
        stock = stock if isinstance(stock, dict) else {}
        return stock | {name: _merged(stock.get(name), value, name) for name, value in own.items()}
    field = (Vocabulary.model_fields | Attribute.model_fields).get(key)
    return f"{stock}, {own}" if stock and field and field.annotation is Phrases else own
