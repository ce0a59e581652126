"""Closed loans as models see them, with everything that belongs to each row."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from loanscore.arrays import Array, Floats
from loanscore.schema.fields import CategoryField
from loanscore.schema.schema import Schema
from loanscore.scoring.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Loans:
    """Every array has one entry for each loan, and `take` carries them all along."""

    schema: Schema
    X: Floats
    y: Array
    """1 for a default."""
    groups: Array
    """Loans that repeat each other or share an id have one number, and stay in one fold."""
    earnings: Floats | None = None
    """What each loan made or lost, if the lender has said how to work that out."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> "Loans":
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        taken: dict[str, Any] = {n: v[rows] for n, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, **taken)

    @cached_property
    def columns(self) -> list[int]:
        """The inputs that models may score."""
        return [at for at, name in enumerate(self.schema.names) if name != self.schema.loan_date]

    @cached_property
    def scored(self) -> Floats:
        return self.encoding.apply(self.X) if self.schema.loan_date else self.X

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.unchanged(np.array(self.columns))

    @property
    def categorical(self) -> list[bool]:
        return [isinstance(self.schema.fields[at], CategoryField) for at in self.columns]

    @property
    def directions(self) -> list[int]:
        return [self.schema.fields[at].direction for at in self.columns]
