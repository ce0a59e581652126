"""Open a version as the registry would serve it: with the promoted model, cutoff and wording."""

from dataclasses import dataclass
from pathlib import Path

from loanscore.deciding.decider import Decider
from loanscore.deciding.reasons import Wording, read_wording
from loanscore.registry.manifest import is_version
from loanscore.registry.registry import Live, Registry
from loanscore.registry.storage import load_version
from loanscore.registry.version import Version


@dataclass(frozen=True)
class Opened:
    version: Version
    live: Live | None
    wording: dict[str, Wording]

    def decider(self, model: str | None = None, cutoff: float | None = None) -> Decider:
        if self.live and self.live.version == self.version.name:
            model, cutoff = model or self.live.model, cutoff or self.live.cutoff
        return Decider(self.version, model=model, cutoff=cutoff, wording=self.wording)


def open_version(path: Path, *, name: str | None = None, config: Path | None = None) -> Opened:
    """`path` is a registry, of which `name` or else the live version is taken, or a version."""
    if is_version(path):
        return Opened(load_version(path), None, current_wording(Registry(path.parent), config))
    registry = Registry(path)
    version = load_version(registry.folder(name or registry.live().version))
    return Opened(version, registry.state().live, current_wording(registry, config))


def current_wording(registry: Registry, config: Path | None) -> dict[str, Wording]:
    if config or registry.config_file.exists():
        return read_wording(config or registry.config_file)
    return {}
