"""What is said of a column, by its name or by a description, as the lists of words read it."""

from dataclasses import dataclass
from typing import NamedTuple

from loanscore.words.phrases import Phrases


class Reading(NamedTuple):
    """One way to read a saying, as spoken words."""

    subject: str
    rest: str = ""
    """What follows the subject in a description's main clause. A name is all subject."""

    @property
    def clause(self) -> str:
        return f"{self.subject} {self.rest}".strip()


@dataclass(frozen=True, kw_only=True)
class Saying:
    """A column's name, or one description of it."""

    text: str
    """It is as the lender wrote it."""
    readings: tuple[Reading, ...]
    is_a_description: bool = False
    is_a_question: bool = False
    """Whether it asks or states something, as "Has a telephone" does, and names no quantity."""
    owner: str = ""
    """Whose the subject is. In "age of the oldest account", it is "oldest account"."""

    @property
    def source(self) -> str:
        """What messages call it."""
        return "description" if self.is_a_description else "name"

    @property
    def clauses(self) -> list[str]:
        return [reading.clause for reading in self.readings]

    def is_about(self, phrases: Phrases) -> bool:
        """Whether one of the phrases is in the subject. It may run on, as "years at job" does."""
        return any(
            phrases.within(reading.subject)
            or (reading.rest and phrases.begin_by(len(reading.subject) + 1, reading.clause))
            for reading in self.readings
        )

    def mentions(self, phrases: Phrases) -> bool:
        """Whether one of the phrases is anywhere in the name or the main clause."""
        return phrases.within(*self.clauses)

    def goes_on_with(self, phrases: Phrases) -> bool:
        """Whether one of the phrases follows the subject."""
        return phrases.within(*(reading.rest for reading in self.readings))
