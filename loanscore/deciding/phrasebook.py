"""The code and the sentence of each reason, and which inputs share one."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Array
from loanscore.deciding.value_kinds import Kind
from loanscore.errors import InvalidSetting
from loanscore.names import fold, match_names
from loanscore.schema.schema import Schema
from loanscore.version.wording import (
    VALUE,
    Wording,
    default_wording,
    lenders_own,
    plain_sentence,
    spoken_name,
)

NOTHING = -1
"""It fills the unused places in arrays of positions."""
_NO_WORDING = Wording()


class Reason(TypedDict):
    code: str
    text: str
    features: list[str]


class _Entry(NamedTuple):
    """An entry under `[reasons]`, with only what the lender has written in it."""

    name: str
    wording: Wording


class Phrasebook:
    """A *factor* is what one reason stands for.

    It is the inputs that the lender has put in one group, or whose values have one sentence. So no
    sentence can come twice.
    """

    def __init__(self, schema: Schema, *layers: Mapping[str, Wording]) -> None:
        """Later layers of wording override earlier ones, input by input."""
        self.schema = schema
        self._defaults = [default_wording(field).sentences() for field in schema.fields]
        self._entries = [_Entry(name, _NO_WORDING) for name in schema.names]
        """The entry that words each input."""
        for layer in layers:
            self._override(layer)
        self._code_prefixes = _distinct_code_prefixes(dict(self._entries))

        self._sentence_numbers: dict[str, int] = {}
        self.sentence_of = self._numbered_sentences()
        """Each sentence's number, in the shape (inputs, kinds). A kind may have NOTHING."""
        self.factor_of = self._numbered_factors()
        """Each factor's number, in the same shape."""

    def _override(self, layer: Mapping[str, Wording]) -> None:
        names = self.schema.names
        singles = [item for item in layer.items() if not item[1].inputs]
        groups = [item for item in layer.items() if item[1].inputs]
        group_of_input: dict[str, str] = {}
        # Groups come last, so that they win over their members' own entries.
        for name, wording in (*singles, *groups):
            for member in match_names(wording.inputs or [name], names).values():
                if wording.inputs and group_of_input.setdefault(member, name) != name:
                    raise InvalidSetting(
                        f"reasons: {member} is in both {group_of_input[member]} and {name}. "
                        "Keep one."
                    )
                column = names.index(member)
                own = (
                    wording if wording.inputs else lenders_own(wording, self.schema.fields[column])
                )
                if own != _NO_WORDING:
                    self._entries[column] = _Entry(name, own)

    def reason(self, columns: Sequence[int], kind: Kind) -> Reason:
        """Word a factor. Its most harmful input comes first, and has this kind of value.

        The text may still hold the placeholder for that value.
        """
        if kind is Kind.UNDATED:
            columns = [self._loan_date, *columns]
        name = self._entries[self._speaker(columns[0], kind)].name
        return {
            "code": f"{self._code_prefixes[name]}_{_spoken_kind(kind).name}",
            "text": self._sentence(columns[0], kind) or "",
            "features": [self.schema.names[column] for column in dict.fromkeys(columns)],
        }

    def plain_sentence(self, column: int) -> str:
        """The sentence that states an input's label and its value."""
        field = self.schema.fields[column]
        return plain_sentence(field.wording.label or spoken_name(field.name))

    def sentence_number(self, text: str) -> int:
        """The number of any text. Texts that a reader would take for the same have one number."""
        key = fold(text).rstrip(".")
        return self._sentence_numbers.setdefault(key, len(self._sentence_numbers))

    def undescribed(self) -> list[str]:
        """The inputs, and the fields of records, of which reasons know nothing but the name."""
        names: list[str] = []
        for field, entry in zip(self.schema.fields, self._entries, strict=True):
            if not entry.wording.sentences():
                names += field.wording.bare_names if field.wording.is_described else [field.name]
        return list(dict.fromkeys(names))

    def rests_on_a_name(self, reason: Reason) -> bool:
        """Whether a reason's sentence is made from the bare name of an undescribed input."""
        if not reason["features"] or reason["features"][0] not in self.schema.names:
            return False
        column = self.schema.names.index(reason["features"][0])
        text = reason["text"]
        wording = self.schema.fields[column].wording
        if wording.is_described and not wording.bare_names:
            return False
        own_sentences = self._entries[column].wording.sentences().values()
        is_the_lenders = any(_could_give(sentence, text) for sentence in own_sentences)
        return _could_give(self.plain_sentence(column), text) and not is_the_lenders

    @property
    def _loan_date(self) -> int:
        return self.schema.names.index(self.schema.loan_date or "")

    def _speaker(self, column: int, kind: Kind) -> int:
        """The input whose entry words a value. For want of the loan's date, it is that date."""
        return self._loan_date if kind is Kind.UNDATED else column

    def _sentence(self, column: int, kind: Kind) -> str | None:
        """None if the input can have no value of this kind."""
        if kind is Kind.UNDATED and not self._is_counted_from_the_loan_date(column):
            return None
        speaker = self._speaker(column, kind)
        key = _spoken_kind(kind).name.lower()
        if key not in self._defaults[speaker]:
            return None
        own: str | None = getattr(self._entries[speaker].wording, key)
        return own or self._defaults[speaker][key]

    def _is_counted_from_the_loan_date(self, column: int) -> bool:
        return bool(self.schema.loan_date) and self.schema.fields[column].kind == "date"

    def _numbered_sentences(self) -> Array:
        numbers = np.full((len(self._entries), len(Kind)), NOTHING, np.int32)
        for column in range(len(numbers)):
            for kind in Kind:
                if sentence := self._sentence(column, kind):
                    numbers[column, kind] = self.sentence_number(sentence)
        return numbers

    def _numbered_factors(self) -> Array:
        """Begin with a factor for each sentence, and then join those of each of the groups."""
        factors = self.sentence_of.copy()
        columns_of_group: dict[str, list[int]] = {}
        for column, entry in enumerate(self._entries):
            if entry.wording.inputs:
                columns_of_group.setdefault(entry.name, []).append(column)
        for columns in columns_of_group.values():
            own_kinds = factors[columns, : Kind.UNDATED]
            joined = own_kinds[own_kinds != NOTHING]
            factors[np.isin(factors, joined)] = joined.min()
        return factors


def _could_give(sentence: str, text: str) -> bool:
    """Whether a text is this sentence, with some value in the place of any placeholder."""
    pattern = ".*".join(map(re.escape, sentence.split(VALUE)))
    return re.fullmatch(pattern, text, re.DOTALL) is not None


def _spoken_kind(kind: Kind) -> Kind:
    return Kind.MISSING if kind is Kind.UNDATED else kind


def _distinct_code_prefixes(entries: Mapping[str, Wording]) -> dict[str, str]:
    """The start of each entry's codes. Names that would give the same one are numbered."""
    prefixes: dict[str, str] = {}
    for name, wording in entries.items():
        plain = re.sub(r"\W+", "_", name).strip("_").upper() or "INPUT"
        prefix, number = plain, 1
        while prefix in prefixes.values():
            number += 1
            prefix = f"{plain}_{number}"
        prefixes[name] = wording.code or prefix
    return prefixes
