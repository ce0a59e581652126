"""Load a version as it would be served: with the promoted model, strategy and wording."""

from dataclasses import dataclass
from pathlib import Path

from loanscore.deciding.decider import Decider
from loanscore.deciding.reasons import Wording, read_wording
from loanscore.deciding.strategy import Strategy
from loanscore.deciding.strategy_file import read_strategy
from loanscore.registry.manifest import is_version
from loanscore.registry.registry import Deployment, Registry
from loanscore.registry.storage import load_version
from loanscore.registry.strategy_fit import IsProtected, require_fit
from loanscore.registry.version import Version


@dataclass(frozen=True)
class LoadedVersion:
    version: Version
    live: Deployment | None
    wording: dict[str, Wording]

    def decider(self, model: str | None = None, strategy: Strategy | None = None) -> Decider:
        if self.live and self.live.version == self.version.name:
            model, strategy = model or self.live.model, strategy or self.live.strategy
        return Decider(self.version, model=model, strategy=strategy, wording=self.wording)

    def strategy_in(
        self, file: Path, model: str | None = None, is_protected: IsProtected | None = None
    ) -> Strategy:
        """A lender's file, checked against this version."""
        strategy = read_strategy(file, self.version.scale, self.decider(model).strategy.cutoff)
        require_fit(strategy, self.version, str(file), is_protected)
        return strategy


def load_from_registry(
    path: Path, *, name: str | None = None, config: Path | None = None
) -> LoadedVersion:
    """`path` is a registry, of which `name` or else the live version is taken, or a version."""
    if is_version(path):
        return LoadedVersion(
            load_version(path), None, current_wording(Registry(path.parent), config)
        )
    registry = Registry(path)
    version = load_version(registry.folder(name or registry.live().version))
    return LoadedVersion(version, registry.promotions().live, current_wording(registry, config))


def current_wording(registry: Registry, config: Path | None) -> dict[str, Wording]:
    if config or registry.config_file.exists():
        return read_wording(config or registry.config_file)
    return {}
