"""Which inputs share a reason, and the code and the sentence of each reason."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from loanscore.arrays import Floats
from loanscore.errors import InvalidSetting
from loanscore.names import match_names
from loanscore.schema.schema import Schema
from loanscore.version.wording import Wording, default_wording, is_edited


class Reason(TypedDict):
    code: str
    text: str
    features: list[str]


class _Entry(NamedTuple):
    """An entry under `[reasons]`. Inputs whose entries have one name are one *factor*."""

    name: str
    wording: Wording


class Phrasebook:
    def __init__(self, schema: Schema, *layers: Mapping[str, Wording]) -> None:
        """Later layers of wording override earlier ones, input by input."""
        self._schema = schema
        self._defaults = [default_wording(field) for field in schema.fields]
        self._entries = [_Entry(*pair) for pair in zip(schema.names, self._defaults, strict=True)]
        """The entry that words each input."""
        for layer in layers:
            self._override(layer)

        columns_by_name: dict[str, list[int]] = {}
        for column, entry in enumerate(self._entries):
            columns_by_name.setdefault(entry.name, []).append(column)
        self.factors = [tuple(columns) for columns in columns_by_name.values()]
        """Each factor's inputs. A factor gives one reason, for which their points are added up."""
        self._columns_by_factor = np.concatenate(self.factors)
        self._factor_starts = np.cumsum([0, *map(len, self.factors[:-1])])
        self._code_prefixes = _distinct_code_prefixes(dict(self._entries))

    def _override(self, layer: Mapping[str, Wording]) -> None:
        names = self._schema.names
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
                if is_edited(wording, self._schema.fields[column]):
                    self._entries[column] = _Entry(name, wording)

    def undescribed(self) -> list[str]:
        """The inputs whose reasons rest on nothing but a column's name."""
        return [
            field.name
            for field, entry, default in zip(
                self._schema.fields, self._entries, self._defaults, strict=True
            )
            if entry.wording is default and not field.wording.is_described
        ]

    def costs(self, points: Floats) -> Floats:
        """The points that each factor lost, in the shape (rows, factors).

        A factor none of whose inputs has any points costs minus infinity, and so ranks last.
        """
        by_factor = points.take(self._columns_by_factor, axis=1)
        totals = np.add.reduceat(by_factor, self._factor_starts, axis=1)
        has_points = np.logical_or.reduceat(by_factor != 0, self._factor_starts, axis=1)
        return np.asarray(np.where(has_points, -totals, -np.inf))

    def reason(self, columns: tuple[int, ...], kind: str) -> Reason:
        """Word a factor. Its most harmful input comes first, and has this kind of value."""
        worst = columns[0]
        name, wording = self._entries[worst]
        return {
            "code": f"{self._code_prefixes[name]}_{kind.upper()}",
            "text": getattr(wording, kind) or getattr(self._defaults[worst], kind),
            "features": [self._schema.names[column] for column in columns],
        }


def _distinct_code_prefixes(entries: Mapping[str, Wording]) -> dict[str, str]:
    """The start of each factor's codes. Names that would give the same one are numbered."""
    prefixes: dict[str, str] = {}
    for name, wording in entries.items():
        plain = re.sub(r"\W+", "_", name).strip("_").upper() or "INPUT"
        prefix, number = plain, 1
        while prefix in prefixes.values():
            number += 1
            prefix = f"{plain}_{number}"
        prefixes[name] = wording.code or prefix
    return prefixes
