"""What the audit withheld, dropped or warns of, each with its evidence."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["leak", "protected", "identifier", "unusable", "excluded", "warning"]


@dataclass(frozen=True)
class Finding:
    column: str
    kind: Kind
    why: str


@dataclass(frozen=True)
class DroppedRows:
    count: int
    why: str
