"""Load a version as it would be served: with the promoted model, strategy and wording."""

from dataclasses import dataclass
from pathlib import Path

from loanscore.deciding.decider import Decider
from loanscore.registry.deployment import Deployment
from loanscore.registry.manifest import is_version
from loanscore.registry.registry import Registry
from loanscore.registry.storage import load_version
from loanscore.strategy.reading import WrittenStrategy, read_strategy
from loanscore.strategy.strategy import Strategy
from loanscore.strategy.suitability import require_fit
from loanscore.version.version import Version
from loanscore.version.wording import Wording, read_wording


@dataclass(frozen=True)
class LoadedVersion:
    version: Version
    live: Deployment | None
    """What the registry has live, which may be another version."""
    wording: dict[str, Wording]

    @property
    def _own_deployment(self) -> Deployment | None:
        return self.live if self.live and self.live.version == self.version.name else None

    @property
    def served_model(self) -> str:
        """The promoted model if this version is live, and otherwise its champion."""
        deployment = self._own_deployment
        return deployment.model if deployment else self.version.champion

    def decider(self, model: str | None = None, strategy: Strategy | None = None) -> Decider:
        """What is not given is as it would be served."""
        deployment = self._own_deployment
        return Decider(
            self.version,
            model=model or self.served_model,
            strategy=strategy or (deployment.strategy if deployment else None),
            wording=self.wording,
        )

    def strategy_in(self, file: Path, model: str | None = None) -> Strategy:
        """Read a lender's strategy file, and check it against this version."""
        cutoff_in_force = self.decider(model).strategy.cutoff
        strategy = read_strategy(WrittenStrategy.in_file(file), self.version.scale, cutoff_in_force)
        require_fit(strategy, self.version, str(file))
        return strategy


def load_from_registry(
    path: Path, *, name: str | None = None, config: Path | None = None
) -> LoadedVersion:
    """`path` is a version's folder or a registry, in which `name` defaults to the live version."""
    if is_version(path):
        wording = current_wording(Registry(path.parent), config)
        return LoadedVersion(load_version(path), live=None, wording=wording)
    registry = Registry(path)
    version = load_version(registry.folder(registry.version_named(name)))
    wording = current_wording(registry, config)
    return LoadedVersion(version, live=registry.promotions().live, wording=wording)


def current_wording(registry: Registry, config: Path | None) -> dict[str, Wording]:
    """The wording in `config`, or else in the registry's own config file."""
    if config or registry.config_file.exists():
        return read_wording(config or registry.config_file)
    return {}
