"""Judge a column by the words that are known.

A column is known by its name and by any descriptions. Both are `Saying`s, and are judged alike.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

from pydantic import BaseModel, ConfigDict, PrivateAttr

from loanscore.words.debts import DebtWords, with_signs_as_words
from loanscore.words.entries import Attribute, Entry, KnownInput, RecordWords
from loanscore.words.phrases import Listed, Phrases, spoken
from loanscore.words.prose import Grammar
from loanscore.words.run_together import Lexicon
from loanscore.words.sayings import Reading, Saying

_VOWELS = set("aeiou")
_SHORTEST_SHORTENED = 3


class Vocabulary(BaseModel):
    """The TOML files in this folder say what each list is for."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    # From protected.toml.
    fillers: Listed
    things: Listed
    persons: Listed
    people: Listed
    checks: Listed
    attributes: dict[str, Attribute]

    # From leaks.toml.
    history: Listed
    not_history: Listed
    elsewhere: Listed
    known_in_advance: Listed
    common_starts: Listed
    afterwards: dict[str, Entry]
    this_loan: Entry
    trouble: Listed
    lenders_own: Entry
    amount_granted: Entry
    after_approval: Entry

    # From trade.toml.
    shortened: Listed
    never: Listed
    measures: Listed
    turning: Listed
    not_turning: Listed
    loans: Listed
    loan_dates: dict[str, Entry]
    abbreviations: dict[str, str]
    inputs: dict[str, KnownInput]

    # From debts.toml.
    debts: DebtWords

    # From columns.toml.
    money: Listed
    identifiers: dict[str, Entry]

    # From lists.toml.
    records: RecordWords

    # From prose.toml.
    grammar: Grammar

    _descriptions: Mapping[str, Sequence[str]] = PrivateAttr(default_factory=dict)
    _sayings: dict[str, tuple[Saying, ...]] = PrivateAttr(default_factory=dict)
    _meanings: dict[str, str | None] = PrivateAttr(default_factory=dict)

    def with_descriptions(self, descriptions: Mapping[str, Sequence[str]]) -> Self:
        """The same words, which now judge each of these columns by its descriptions too."""
        if not descriptions and not self._descriptions:
            return self
        described = self.model_copy()
        described._descriptions = descriptions
        described._sayings = {}
        described._meanings = {}
        return described

    def sayings(self, name: str) -> tuple[Saying, ...]:
        """All that is said of a column: its descriptions, and last its name."""
        if name not in self._sayings:
            descriptions = map(self._of_description, self._descriptions.get(name, ()))
            own = Saying(text=name, readings=tuple(map(Reading, self.readings(name))))
            self._sayings[name] = (*descriptions, own)
        return self._sayings[name]

    def readings(self, text: str) -> tuple[str, ...]:
        """A text's words as they stand, with abbreviations written out, and with words parted."""
        return tuple(dict.fromkeys(self._three_readings(spoken(text).split())))

    def matches(self, entry: Entry, saying: Saying) -> bool:
        """Whether a name or a description is one of the entry's."""
        if saying.mentions(entry.unless):
            return False
        if saying.is_about(entry.names):
            return True
        return any(entry.whole_names.equal(self._without_fillers(text)) for text in saying.clauses)

    def saying_that_names(self, entry: Entry, name: str) -> Saying | None:
        """The column's name if that is one of the entry's, or else a description that is."""
        name_first = reversed(self.sayings(name))
        return next((saying for saying in name_first if self.matches(entry, saying)), None)

    def names(self, entry: Entry, name: str) -> bool:
        """Whether a column is one of the entry's, by its name or by its description."""
        return self.saying_that_names(entry, name) is not None

    def is_about(self, phrases: Phrases, name: str) -> bool:
        """Whether one of the phrases is in a column's name, or in its description's subject."""
        return any(saying.is_about(phrases) for saying in self.sayings(name))

    def meaning_of(self, name: str) -> str | None:
        """The key of the first of `inputs` that a column matches, such as "income".

        A description outranks the name, even if it only says that the name misleads.
        """
        if name not in self._meanings:
            self._meanings[name] = self._find_meaning(name)
        return self._meanings[name]

    def _find_meaning(self, name: str) -> str | None:
        ruled_out: set[str] = set()
        for saying in self.sayings(name):
            meaning = self._meaning_in(saying)
            if meaning and meaning not in ruled_out:
                return meaning
            ruled_out.update(self._meanings_denied_by(saying))
        return None

    def known_input(self, name: str) -> KnownInput | None:
        """What the trade knows of an input with this name, if anything."""
        meaning = self.meaning_of(name)
        return None if meaning is None else self.inputs[meaning]

    def names_a_debt(self, name: str) -> bool:
        """Whether a column is surely the amount asked for, a debt, or a ratio with one on top."""
        for saying in self.sayings(name):
            if any(map(self.debts.is_on_top, self._with_signs(saying))):
                return True
            meaning = self._meaning_in(saying)
            if meaning and self.inputs[meaning].direction == "lowers":
                return False
        return False

    def _meaning_in(self, saying: Saying) -> str | None:
        if saying.mentions(self.turning) and not saying.mentions(self.not_turning):
            return None
        matching = {key: entry for key, entry in self.inputs.items() if self.matches(entry, saying)}
        for key, entry in matching.items():
            if entry.beside and not matching.keys() & entry.beside:
                continue
            if entry.debt and any(map(self.debts.is_underneath, self._with_signs(saying))):
                return None
            # "Has been bankrupt" is a bankruptcy, but "Is paid a salary" is no income.
            is_an_event = entry.direction == "raises" and not entry.debt
            return key if is_an_event or not saying.is_a_question else None
        return None

    def _meanings_denied_by(self, saying: Saying) -> list[str]:
        """The inputs whose word it qualifies, as "Source of income" does that of an income."""
        return [
            key
            for key, entry in self.inputs.items()
            if saying.is_about(entry.names) and saying.is_about(entry.unless)
        ]

    def _with_signs(self, saying: Saying) -> Sequence[str]:
        """Its readings, with any `/` as a word. A description's have that already."""
        if saying.is_a_description:
            return saying.clauses
        return self.readings(with_signs_as_words(saying.text))

    def _of_description(self, description: str) -> Saying:
        clause = self.grammar.main_clause(description, self.anyone)
        parts = self.grammar.owners(clause.subject)
        # Names put the owner first, so "amount of the loan" is also read as "loan amount".
        owner_first = [word for part in reversed(parts) for word in part]
        if self.grammar.counts.within(" ".join(clause.subject)):
            owner_first = clause.subject
        rests = self._three_readings(clause.rest)
        readings = [
            Reading(subject, rest)
            for words in (clause.subject, owner_first)
            for subject, rest in zip(self._three_readings(words), rests, strict=True)
        ]
        return Saying(
            text=description,
            readings=tuple(dict.fromkeys(readings)),
            is_a_description=True,
            is_a_question=clause.is_a_question,
            owner=" ".join(parts[1]) if len(parts) > 1 else "",
        )

    def _three_readings(self, words: list[str]) -> tuple[str, str, str]:
        parted = [part for word in words for part in self._lexicon.parted(word)]
        return (
            " ".join(words),
            " ".join(map(self._written_out, words)),
            " ".join(map(self._written_out, parted)),
        )

    @cached_property
    def anyone(self) -> Phrases:
        """All the words by which a description may speak of a person."""
        return Phrases(", ".join([*self.persons.phrases, *self.people.phrases]))

    @cached_property
    def _lexicon(self) -> Lexicon:
        # The words for records must not change how the names of other columns are parted.
        of_columns = {name: part for name, part in dict(self).items() if name != "records"}
        return Lexicon.of(_lists_in(of_columns), ends=(self.fillers, self.anyone))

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


def _lists_in(part: object) -> Iterator[Phrases]:
    """Every list of phrases in the vocabulary, or in a part of it."""
    if isinstance(part, Phrases):
        yield part
    elif isinstance(part, BaseModel | dict):
        for member in dict(part).values():
            yield from _lists_in(member)
