"""What a registry holds, read from its manifests without loading a model."""

from pathlib import Path

from typing_extensions import TypedDict

from loanscore.errors import DamagedVersion
from loanscore.registry import approvals
from loanscore.registry.history import Change, StoredDeployment
from loanscore.registry.live_tests import ListedTest, listed_test
from loanscore.registry.manifest import read_manifest
from loanscore.registry.registry import Promotions, Registry


class ListedVersion(TypedDict, total=False):
    """A version that cannot be read has an `error`, and nothing that follows it here."""

    version: str
    live: bool
    error: str
    trained_at: str
    table: str
    training_rows: int
    champion: str
    auc: float
    """The champion's."""
    models: list[str]
    aucs: dict[str, float]
    simulated: bool
    recalibrated_on: str | None
    recalibrated_from: str | None
    """The version of which it is a recalibration."""
    cutoffs: dict[str, float]
    """Each model's own, which is in force where a promotion gives none."""


class Catalogue(TypedDict):
    live: StoredDeployment | None
    shadow: StoredDeployment | None
    test: ListedTest | None
    """The test on live traffic that is running."""
    tests: list[ListedTest]
    """Every test, oldest first."""
    versions: list[ListedVersion]
    history: list[Change]
    approvals_required: bool


def catalogue(registry: Registry) -> Catalogue:
    promotions = registry.promotions()
    live, shadow = promotions.live, promotions.shadow
    return {
        "live": live.as_json() if live else None,
        "shadow": shadow.as_json() if shadow else None,
        "test": listed_test(promotions.test) if promotions.test else None,
        "tests": [listed_test(test) for test in promotions.tests],
        "versions": [
            _listed(registry.root / name, live=bool(live and live.version == name))
            for name in registry.names()
        ],
        "history": list(promotions.history),
        "approvals_required": _needs_approvals(registry, promotions),
    }


def _needs_approvals(registry: Registry, promotions: Promotions) -> bool:
    try:
        return approvals.are_required(registry, promotions)
    except DamagedVersion:
        # The default product's file is damaged. Nothing can be promoted until it is restored.
        return True


def _listed(folder: Path, *, live: bool) -> ListedVersion:
    try:
        manifest = read_manifest(folder)
    except DamagedVersion as error:
        return {"version": folder.name, "live": live, "error": str(error)}
    summary, champion = manifest["record"], manifest["champion"]
    recalibration = summary.get("recalibration") or {}
    return {
        "version": folder.name,
        "live": live,
        "trained_at": summary["trained_at"],
        "table": summary["data"]["file"],
        "training_rows": summary["training_rows"],
        "champion": champion,
        "auc": summary["models"][champion]["auc"],
        "models": list(summary["models"]),
        "aucs": {name: figures["auc"] for name, figures in summary["models"].items()},
        "simulated": summary["simulated"],
        "recalibrated_on": recalibration.get("source"),
        "recalibrated_from": recalibration.get("of_version"),
        "cutoffs": {name: model["cutoff"] for name, model in manifest["models"].items()},
    }
