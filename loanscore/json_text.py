"""Parse JSON, without letting the last of two equal keys silently win."""

import json
from collections import Counter
from typing import Any

import jiter


class RepeatedKeys(dict[str, Any]):
    """An object that has some key twice, and so cannot be taken for an application."""

    repeated: list[str]


def parse_json(text: bytes) -> Any:
    """Raises ValueError. NaN and 1e999 are let through, so that their field can be named."""
    text = text.removeprefix(b"\xef\xbb\xbf")
    try:
        return jiter.from_json(text, catch_duplicate_keys=True)
    except ValueError:
        jiter.from_json(text)  # Any other fault is raised here.
        return json.loads(text, object_pairs_hook=_marked)


def _marked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(plain := dict(pairs)) == len(pairs):
        return plain
    marked = RepeatedKeys(plain)
    marked.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return marked
