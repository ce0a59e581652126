"""What a registry holds, from its manifests alone."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from loanscore.errors import DamagedVersion
from loanscore.registry.manifest import read_manifest
from loanscore.registry.registry import Registry


def catalogue(registry: Registry) -> dict[str, Any]:
    state = registry.state()
    live = state.live.version if state.live else None
    return {
        "live": state.live and asdict(state.live),
        "shadow": state.shadow and asdict(state.shadow),
        "versions": [
            {"version": name, "live": name == live, **_summary(registry.root / name)}
            for name in registry.names()
        ],
        "history": [asdict(change) for change in state.history],
    }


def _summary(folder: Path) -> dict[str, Any]:
    try:
        manifest = read_manifest(folder)
    except DamagedVersion as error:
        return {"error": str(error)}
    record, champion = manifest["record"], manifest["champion"]
    return {
        "trained_at": record["trained_at"],
        "table": record["data"]["file"],
        "training_rows": record["training_rows"],
        "champion": champion,
        "auc": record["models"][champion]["auc"],
        "models": list(record["models"]),
        "simulated": record["simulated"],
    }
