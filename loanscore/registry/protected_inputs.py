"""Inputs that were found to be protected only after a version had been trained on them.

The words that tell so belong to training. So `train` and `audit` record what they find in the
registry, and the service reads it there.
"""

from loanscore.config import read_config, validated
from loanscore.names import match_names
from loanscore.registry.registry import Registry
from loanscore.version.summary import TrainingSummary


def recorded(registry: Registry) -> dict[str, str]:
    """Why each recorded input is protected, by the input's name."""
    path = registry.protected_file
    if not path.exists():
        return {}
    return validated(dict[str, str], read_config(path), str(path))


def scored_without_leave(found: dict[str, str], summary: TrainingSummary) -> dict[str, str]:
    """Those of these inputs that a version scores without `use_protected`, under its own names."""
    return {
        name: found[recorded_name]
        for recorded_name, name in match_names(list(found), summary.inputs).items()
        if name not in summary.settings.use_protected
    }


def alarms(found: dict[str, str], summary: TrainingSummary) -> dict[str, str]:
    """An alarm's text for each of these inputs that a live version scores without leave."""
    return {
        name: (
            f"The live version scores {name}, which is protected. {why} "
            "Promote a version that was trained with that description, and so withholds it."
        )
        for name, why in scored_without_leave(found, summary).items()
    }
