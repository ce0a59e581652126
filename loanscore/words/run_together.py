"""Part the words of a name that has no spaces, such as `TRABEXTRANJERO` or `PRIORRECOVERIES`.

A short word turns up by chance inside longer ones, as "age" does in "coverage". So a name is parted
only around a long word that the lists know, or beside one that often begins or ends a name.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from loanscore.words.phrases import Phrases, spoken

_SHORTEST_INSIDE = 7
_SHORTEST_AT_AN_END = 4
_SHORTEST_REST = 3
_LONGEST_PARTED = 40


@dataclass(frozen=True, kw_only=True)
class Lexicon:
    words: frozenset[str]
    stems: frozenset[str]
    """The starts of words, which the lists give as `extranjer*`."""
    ends: frozenset[str]
    """The words that often begin or end a name, such as `cust` and `code`."""

    @classmethod
    def of(cls, lists: Iterable[Phrases], *, ends: Iterable[Phrases]) -> "Lexicon":
        written = {word for phrases in lists for word in _words_in(phrases)}
        end_words = {spoken(word) for phrases in ends for word in _words_in(phrases)}
        return cls(
            words=frozenset(spoken(word) for word in written if not word.endswith("*")),
            stems=frozenset(spoken(word) for word in written if word.endswith("*")),
            ends=frozenset(word for word in end_words if len(word) >= _SHORTEST_AT_AN_END),
        )

    def parted(self, word: str) -> list[str]:
        """The words that are run together in one, or else the word itself."""
        if word in self.words or len(word) > _LONGEST_PARTED:
            return [word]
        for length in range(len(word), _SHORTEST_AT_AN_END - 1, -1):
            for start in range(len(word) - length + 1):
                if parts := self._parted_around(word, start, start + length):
                    return parts
        return [word]

    def _parted_around(self, word: str, start: int, end: int) -> list[str] | None:
        before, inner, after = word[:start], word[start:end], word[end:]
        if not _could_be_a_word(before):
            return None
        is_long = len(inner) >= _SHORTEST_INSIDE
        if is_long and inner in self.stems:
            return [*self._parts_of(before), inner + after]
        is_at_an_end = inner in self.ends and not (before and after)
        if (is_at_an_end or (is_long and inner in self.words)) and _could_be_a_word(after):
            return [*self._parts_of(before), inner, *self._parts_of(after)]
        return None

    def _parts_of(self, rest: str) -> list[str]:
        return self.parted(rest) if rest else []


def _could_be_a_word(rest: str) -> bool:
    """One or two letters are more likely a prefix or an ending, as in "resettlement"."""
    return rest in ("", "id") or len(rest) >= _SHORTEST_REST


def _words_in(phrases: Phrases) -> list[str]:
    return " ".join(phrases.phrases).split()
