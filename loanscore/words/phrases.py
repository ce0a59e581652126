"""Lists of phrases, and the plain form in which a name or a value is compared with them."""

import re
import unicodedata
from functools import cached_property
from typing import Annotated

from pydantic import PlainValidator

from loanscore.names import words

UNSPACED_LETTERS = "\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af"
"""Thai, Japanese, Chinese and Korean, in whose compounds a word has no space around it."""
_UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]")

# Unicode does not take these letters apart into a base and an accent. The last two are Arabic
# letters that Persian writes in another form.
_PLAIN_LETTERS = str.maketrans("\u0142\u0111\u0131\u00f8\u064a\u0643", "ldio\u06cc\u06a9")
_LONGEST_TEXT = 400
_MATCHES_NOTHING = "(?!)"


def spoken(text: str) -> str:
    """Turn a name or a value into lower-case words without accents."""
    unaccented = _unaccented(text[:_LONGEST_TEXT])
    return " ".join(words(unaccented)).translate(_PLAIN_LETTERS)


def _unaccented(text: str) -> str:
    parts = unicodedata.normalize("NFKD", text)
    letters = [part for part in parts if not unicodedata.category(part).startswith("M")]
    return unicodedata.normalize("NFC", "".join(letters))


class Phrases:
    """Phrases that were written as one text, with commas between them.

    `*` stands for any letters, or alone for up to three words. `#` stands for a number. `^` and `$`
    tie a phrase to the start and to the end of the text.
    """

    def __init__(self, listed: str) -> None:
        if not isinstance(listed, str):
            raise ValueError("give phrases as one text, with commas between them")
        self.phrases = [phrase.strip() for phrase in listed.split(",") if phrase.strip()]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        patterns = [_phrase_pattern(phrase) for phrase in self.phrases]
        return re.compile("|".join(patterns) or _MATCHES_NOTHING)

    def within(self, *texts: str) -> bool:
        """Whether any of the spoken texts holds one of the phrases."""
        return any(self._pattern.search(text) for text in texts)

    def begin_by(self, position: int, text: str) -> bool:
        """Whether a spoken text holds one of the phrases, beginning no later than this position."""
        found = self._pattern.search(text)
        return found is not None and found.start() <= position

    def equal(self, text: str) -> bool:
        """Whether the whole of a spoken text is one of the phrases."""
        return self._pattern.fullmatch(text) is not None


def _phrase_pattern(phrase: str) -> str:
    pattern = "".join(_word_pattern(word) for word in phrase.strip("^$").split())
    pattern = pattern.removesuffix(" ?")
    edge = "" if _UNSPACED.search(phrase) else r"\b"
    start = "^" if phrase.startswith("^") else edge
    end = "$" if phrase.endswith("$") else edge
    return start + pattern + end


def _word_pattern(word: str) -> str:
    """The space after a word is optional, since names often run words together."""
    if word == "*":
        return r"(?:\w+ ){0,3}"
    if word == "#":
        return r"\d+ ?"
    pieces = [spoken(piece.lower()).replace(" ", " ?") for piece in word.split("*")]
    return r"\w*".join(pieces) + " ?"


Listed = Annotated[Phrases, PlainValidator(Phrases)]
"""A member of a pydantic model that is given as one text of phrases."""
