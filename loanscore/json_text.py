"""Parse JSON, without letting the last of two equal keys silently win."""

import codecs
import json
from collections import Counter
from typing import Any

import jiter
import numpy as np

_CELLS_IN_A_CONTAINER = 4
_BYTES_COUNTED_AT_ONCE = 1 << 19


class RepeatedKeys(dict[str, Any]):
    """An object that has some key twice, and so cannot be taken for an application."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        counts = Counter(key for key, _ in pairs)
        self.repeated = [key for key, count in counts.items() if count > 1]


def parse_json(text: bytes) -> Any:
    """Parse JSON, or raise ValueError. NaN and 1e999 pass, so that their field can be named."""
    text = text.removeprefix(codecs.BOM_UTF8)
    try:
        return jiter.from_json(text, catch_duplicate_keys=True)
    except ValueError:
        # This raises any fault but a repeated key. Only the slower parser can mark those.
        jiter.from_json(text)
        return json.loads(text, object_pairs_hook=_object_of)


def estimate_cells(text: bytes) -> int:
    """Size JSON up from its punctuation, since parsing it takes many times its size."""
    characters = np.frombuffer(text, np.uint8)
    commas = containers = 0
    for start in range(0, len(text), _BYTES_COUNTED_AT_ONCE):
        piece = characters[start : start + _BYTES_COUNTED_AT_ONCE]
        commas += int(np.count_nonzero(piece == ord(",")))
        containers += int(np.count_nonzero((piece == ord("{")) | (piece == ord("["))))
    return max(commas, _CELLS_IN_A_CONTAINER * containers)


def _object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    plain = dict(pairs)
    return plain if len(plain) == len(pairs) else RepeatedKeys(pairs)
