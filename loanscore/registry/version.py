"""What one training run produces."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from loanscore.deciding.reasons import Wording
from loanscore.deciding.screen import Policy
from loanscore.errors import NotFound, quoted
from loanscore.registry.baseline import Baseline
from loanscore.schema.schema import Schema
from loanscore.scoring.model import Model


@dataclass(frozen=True, eq=False)
class Version:
    name: str
    schema: Schema
    policy: Policy
    models: Mapping[str, Model]
    champion: str
    baseline: Baseline
    wording: Mapping[str, Wording]
    record: Mapping[str, Any]
    """How it was made and how it tested, as `train --json` prints it."""

    @property
    def simulated(self) -> bool:
        return bool(self.record["simulated"])

    def model(self, name: str) -> Model:
        if name not in self.models:
            raise NotFound(
                f"Version {self.name} has no model {quoted(name)}. "
                f"Choose one of: {', '.join(self.models)}."
            )
        return self.models[name]

    def metrics(self) -> dict[str, Any]:
        return {"version": self.name, "champion": self.champion, "models": self.record["models"]}
