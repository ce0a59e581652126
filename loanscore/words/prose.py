"""Find what a description is about, so that it can be judged by the same words as a name.

"Median income in the applicant's postcode, from the census" mentions a postcode, but its *subject*
is "median income". The subject begins the *main clause*, which ends here at the comma. The words
that withhold a column must begin in the subject. Those that qualify them may be anywhere in the
main clause.
"""

import re
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from loanscore.version.wording import spoken_name
from loanscore.words.debts import with_signs_as_words
from loanscore.words.phrases import Listed, Phrases, spoken

_END_OF_SENTENCE = re.compile(r"(?P<word>[\w.]*)[.!?](?= (?P<next>\w))|[。\uff1f\uff01]")
_ABBREVIATIONS = set(
    spoken("no nr num avg max min amt tot bal acc acct approx incl excl vs est co sec").split()
    + spoken("app pct dept prev curr int emp mo mos yr yrs mr mrs ms st ca bzw anz mtl").split()
)
_IN_BRACKETS = re.compile(r" ?[(\[\uff08][^()\[\]]*[)\]\uff09]")
_END_OF_CLAUSE = re.compile(r"[,;:\uff0c\uff1b\uff1a] ?(?!\d{3})| [-\u2013\u2014] ")
_CODE_AND_MEANING = re.compile(r"\b\w{1,8} ?= ?([^\W\d][^,;=()]*?)(?=[,;.()]|$| \w{1,8} ?=)")
_POSSESSIVE = re.compile(r"['\u2019]s\b")
_LONGEST_WHOLE_LABEL = 100
_BARE_LEGEND = re.compile(r"\w+ ?=")
_FULL_STOPS = " .!?。\uff1f\uff01"


def first_sentence(description: str) -> str:
    """The first sentence, without its full stop. The stop after an abbreviation ends none."""
    text = " ".join(description.split())
    for stop in _END_OF_SENTENCE.finditer(text):
        before = text[: stop.start() + len(stop["word"] or "")]
        is_in_brackets = before.count("(") > before.count(")")
        if not is_in_brackets and _ends_a_sentence(stop):
            return before
    return text.rstrip(_FULL_STOPS)


def _ends_a_sentence(stop: re.Match[str]) -> bool:
    if stop["next"] is None:
        return True
    word = stop["word"].casefold()
    is_abbreviated = word in _ABBREVIATIONS or "." in word or (len(word) == 1 and word.isalpha())
    return not is_abbreviated and not stop["next"].islower()


def label_of(name: str, description: str) -> str:
    """What reasons call a described column.

    Any clause may change the meaning, and an applicant needs a legend to read a code. So only a
    long description is cut, and only to its first sentence.
    """
    label = " ".join(description.split()).rstrip(_FULL_STOPS)
    if len(label) > _LONGEST_WHOLE_LABEL and not meanings_of_codes(label):
        label = first_sentence(description)
    # A legend such as "1 = rented, 2 = owned" does not say what it is a legend of.
    return f"{spoken_name(name)} ({label})" if _BARE_LEGEND.match(label) else label


def meanings_of_codes(description: str) -> list[str]:
    """The words that a legend such as "1 = male, 2 = female" gives for a column's codes."""
    return [meaning.strip() for meaning in _CODE_AND_MEANING.findall(description)]


class Clause(NamedTuple):
    """A description's main clause, as spoken words without articles."""

    subject: list[str]
    rest: list[str]
    is_a_question: bool
    """Whether it asks or states something, as "Has a telephone" does, and names no quantity."""


class Grammar(BaseModel):
    """The small words of prose. prose.toml says what each list is for."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    articles: Listed
    of: Listed
    counts: Listed
    prepositions: Listed
    conjunctions: Listed
    verbs: Listed
    times: Listed
    empty: Listed

    def main_clause(self, description: str, persons: Phrases) -> Clause:
        """The first clause that says something. `persons` are the words for the applicant."""
        sentence = first_sentence(description)
        without_asides = _POSSESSIVE.sub(" s", _IN_BRACKETS.sub("", sentence) or sentence)
        words: list[str] = []
        for part in _END_OF_CLAUSE.split(without_asides):
            words += spoken(with_signs_as_words(part)).split()
            # In "Applicant: sex", the first part says nothing yet.
            if self._say_something(words, persons):
                break
        return self._parsed(self._without_possessors(words, persons), persons)

    def without_lead_in(self, subject: str, persons: Phrases) -> str:
        """Turn "1 for applicants who are married" into "married"."""
        words = subject.split()
        while words and not self._say_something(words[:1], persons):
            del words[0]
        return " ".join(words)

    def _parsed(self, words: list[str], persons: Phrases) -> Clause:
        subject: list[str] = []
        rest: list[str] = []
        is_a_question = False
        for word in words:
            if self.articles.equal(word):
                continue
            has_begun = self._say_something(subject, persons)
            if has_begun and self.conjunctions.equal(word):
                break
            ends_the_subject = has_begun and not is_a_question and self.prepositions.equal(word)
            if rest or ends_the_subject:
                rest.append(word)
                continue
            subject.append(word)
            is_a_question |= self.verbs.equal(word)
        return Clause(subject, rest, is_a_question)

    def _say_something(self, words: list[str], persons: Phrases) -> bool:
        small_words = (self.articles, self.of, self.prepositions, self.conjunctions, self.verbs)
        lists = (*small_words, self.times, self.empty, persons)

        def is_empty(word: str) -> bool:
            is_a_plural_of_persons = persons.equal(word.removesuffix("s"))
            is_listed = any(phrases.equal(word) for phrases in lists)
            return word.isdigit() or is_listed or is_a_plural_of_persons

        return not all(map(is_empty, words))

    def _without_possessors(self, words: list[str], persons: Phrases) -> list[str]:
        """Turn "age of the applicant's car" into "age of the car"."""
        kept: list[str] = []
        for word in words:
            if word != "s":
                kept.append(word)
                continue
            named = [earlier for earlier in kept if not self.articles.equal(earlier)]
            stands_alone = len(named) == 1 or (len(named) > 1 and self.of.equal(named[-2]))
            if stands_alone and persons.equal(kept[-1]):
                kept.pop()
        return kept

    def owners(self, subject: list[str]) -> list[list[str]]:
        """Split "age of car of client" at each "of". Each part belongs to the next."""
        parts: list[list[str]] = [[]]
        for word in subject:
            if self.of.equal(word):
                parts.append([])
            else:
                parts[-1].append(word)
        return [part for part in parts if part]
