"""The trade's sentences for reasons, which an input gets only where they are surely true of it."""

import tomllib
from functools import cache, cached_property
from importlib.resources import files

from pydantic import BaseModel, ConfigDict

from loanscore.schema.fields import CategoryField, Field, NumberField
from loanscore.words.phrases import Listed, Phrases, spoken
from loanscore.words.vocabulary import Vocabulary


class _SureInput(BaseModel):
    """One meaning, with the only words that a name for it may have."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    names: Listed
    qualifiers: Listed
    counts: bool = False
    """Whether the input counts events, so that its values must begin at zero."""
    high: str | None = None
    low: str | None = None


class _SureInputs(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    qualifiers: Listed
    inputs: dict[str, _SureInput]

    @cached_property
    def _names_without_common_words(self) -> dict[str, Phrases]:
        return {
            meaning: Phrases(", ".join(map(self._without_common_words, entry.names.phrases)))
            for meaning, entry in self.inputs.items()
        }

    def is_sure(self, meaning: str, reading: str) -> bool:
        """Whether a spoken name is one of the meaning's, with nothing but qualifiers around it."""
        names = self._names_without_common_words[meaning]
        qualifiers = self.inputs[meaning].qualifiers
        words = self._without_common_words(reading).split()
        return any(
            names.equal(" ".join(words[start:end]))
            and _is_made_of(qualifiers, words[:start])
            and _is_made_of(qualifiers, words[end:])
            for start in range(len(words))
            for end in range(start + 1, len(words) + 1)
        )

    def _without_common_words(self, text: str) -> str:
        words = spoken(text).split()
        kept = [word for word in words if not word.isdigit() and not self.qualifiers.equal(word)]
        return " ".join(kept)


def _is_made_of(phrases: Phrases, words: list[str]) -> bool:
    """Whether the words are some of the phrases, one after another."""
    ends_of_phrases = [0]
    for end in range(1, len(words) + 1):
        if any(phrases.equal(" ".join(words[start:end])) for start in ends_of_phrases):
            ends_of_phrases.append(end)
    return ends_of_phrases[-1] == len(words)


@cache
def _sure_inputs() -> _SureInputs:
    text = (files("loanscore.words") / "sentences.toml").read_text("utf-8")
    return _SureInputs.model_validate(tomllib.loads(text))


def sure_sentences(field: Field, vocabulary: Vocabulary) -> dict[str, str]:
    """The trade's sentences for a field, by kind of value. It has none unless its meaning is sure.

    The lender's descriptions are judged in place of the name. Each is judged whole, since a later
    clause such as "of the guarantor" may change everything.
    """
    if isinstance(field, CategoryField):
        return {}
    *descriptions, name = vocabulary.sayings(field.name)
    sayings = descriptions or [name]
    sure_inputs = _sure_inputs()
    for meaning, entry in sure_inputs.inputs.items():
        is_sure = all(
            any(
                sure_inputs.is_sure(meaning, reading)
                for reading in vocabulary.readings(saying.text)
            )
            for saying in sayings
        )
        if is_sure and (_begins_at_zero(field) or not entry.counts):
            sentences = {"high": entry.high, "low": entry.low}
            return {kind: text for kind, text in sentences.items() if text}
    return {}


def _begins_at_zero(field: Field) -> bool:
    return isinstance(field, NumberField) and field.seen.low == 0
