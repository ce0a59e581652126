"""Run the named benchmarks, or all of them, and print Markdown tables."""

import os
import subprocess
import sys

from benchmarks import (
    accuracy,
    features,
    gaming,
    growth,
    interfaces,
    json_batch,
    keyed,
    large_lists,
    lenders,
    list_speed,
    lists,
    reasons,
    searching,
    service,
    shortcuts,
    strategies,
    whole_day,
)
from benchmarks.setting import HERE, WORK, peer_programs


def kernels() -> None:
    python = peer_programs("kernels") / "python"
    roots = {"PYTHONPATH": os.pathsep.join(str(HERE.parent / root) for root in ("app", "training"))}
    command = [python, "-W", "ignore", "-m", "benchmarks.kernels"]
    subprocess.run(command, cwd=HERE.parent, env=os.environ | roots, check=True)


PARTS = {
    "kernels": kernels,
    "keyed": keyed.main,
    "products": keyed.products,
    "singles": service.singles,
    "requests": lenders.requests,
    "explaining": lenders.explaining,
    "large": lenders.large_batches,
    "json-batch": json_batch.main,
    "batches": service.batches,
    "strategies": strategies.main,
    "interfaces": interfaces.every_model,
    "features": features.main,
    "whole-day": whole_day.main,
    "commands": interfaces.commands,
    "log": growth.log,
    "upkeep": growth.upkeep,
    "grids": searching.grids,
    "train": searching.whole_run,
    "tables": growth.tables,
    "reasons": reasons.main,
    "gaming": gaming.main,
    "accuracy": accuracy.main,
    "autogluon": accuracy.autogluon,
    "lists": lists.main,
    "list-speed": list_speed.main,
    "large-lists": large_lists.main,
    "shortcuts": shortcuts.main,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PARTS.keys():
        sys.exit(f"Choose from: {' '.join(PARTS)}")
    WORK.mkdir(exist_ok=True)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
