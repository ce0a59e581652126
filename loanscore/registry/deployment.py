"""A version, one of its models and a strategy, which together answer applications."""

from dataclasses import dataclass, field

from loanscore.registry.history import StoredDeployment
from loanscore.strategy.strategy import Strategy


@dataclass(frozen=True)
class Deployment:
    """What answers applications, live or in the shadow."""

    version: str
    model: str
    strategy: Strategy | None = None
    """The lender's own choice. With None, the model keeps the cutoff of its training."""
    pinned: bool = field(default=False, compare=False)
    """For a shadow: whether the strategy was given to it, and so does not follow the live one."""

    @property
    def stored_strategy(self) -> Strategy | None:
        """The strategy, if it needs a file of its own. A plain cutoff stands in registry.json."""
        strategy = self.strategy
        if strategy and (self.pinned or strategy != Strategy(strategy.cutoff)):
            return strategy
        return None

    def as_json(self) -> StoredDeployment:
        cutoff = self.strategy.cutoff if self.strategy else None
        stored = StoredDeployment(version=self.version, model=self.model, cutoff=cutoff)
        if self.stored_strategy:
            stored["strategy"] = self.stored_strategy.id
        return stored
