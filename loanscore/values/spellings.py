"""The keys under which different spellings of one word, category or outcome are the same."""

import re
from collections.abc import Mapping

from loanscore.names import fold

LONGEST_VALUE = 1000
"""A longer text is neither a number nor a category."""

_JOINT = re.compile(r"(?<=[^\W_])(?:[ _]+|[-\u2013]| [-\u2013] )(?=[^\W_])")
"""A hyphen is a joint only between two words. That of `A-` or `-1` is a sign."""
_INFINITY = re.compile(r"^\+?(?P<sign>-?)(infinity|inf|\u221e)$")
_SPACE_BETWEEN_LONG_WORDS = re.compile(r"(?<=[^\W\d]{2}) (?=[^\W\d]{2})")


def word_key(text: str) -> str:
    """The form under which a word among numbers is known. Infinity has many spellings."""
    return _INFINITY.sub(r"\g<sign>inf", fold(text))


def loose_key(folded: str) -> str:
    """The form that `small business`, `small_business` and `SmallBusiness` share, once folded.

    Figures and single letters are never run together, so `1-2` is not `12`, nor is `a-1` `a1`.
    """
    return _SPACE_BETWEEN_LONG_WORDS.sub("", _JOINT.sub(" ", folded))


def by_loose_key(codes: Mapping[str, float]) -> dict[str, float]:
    """The codes under their loose keys. A key that would stand for two codes is left out."""
    codes_of_key: dict[str, set[float]] = {}
    for folded, code in codes.items():
        codes_of_key.setdefault(loose_key(folded), set()).add(code)
    return {key: found.pop() for key, found in codes_of_key.items() if len(found) == 1}


def usual_joinings(folded: str) -> list[str]:
    """The usual ways of joining the same words, for an export that can only look text up."""
    joinings = [_JOINT.sub(joint, folded) for joint in (" ", "_", "-")]
    return [*joinings, loose_key(folded)]
