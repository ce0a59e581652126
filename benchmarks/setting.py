"""What the benchmarks share: tables, trained models, peers' environments and timing."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loanscore.arrays import Floats
from loanscore.registry.promotion import adopt_first
from loanscore.registry.registry import Registry
from loanscore.registry.storage import save_version
from loanscore.tables.reading import read_table
from loanscore.tables.sheet import Sheet
from loanscore_training.data.sources import Sources
from loanscore_training.pipeline import train
from loanscore_training.recipes.bound_columns import BoundColumns
from loanscore_training.settings import Settings

HERE = Path(__file__).parent
WORK = HERE / ".work"
PUBLIC = Path(os.environ.get("PUBLIC_TABLES", HERE.parent.parent / "shared" / "data")) / "credit"
COMMAND = str(Path(sys.executable).with_name("loanscore"))
TABLES = {
    "german": ("german.csv", "creditability"),
    "hmeq": ("hmeq.csv", "BAD"),
    "taiwan": ("taiwan.csv.gz", "default.payment.next.month"),
    "lending_club": ("lending_club_applications.csv.gz", "loan_status"),
    "loan_default": ("loan_default.csv.gz", "Status"),
}


def public_table(name: str, **settings: Any) -> tuple[Sheet, Settings]:
    file, target = TABLES[name]
    chosen = Settings(target=target, **settings)
    return read_table(PUBLIC / file, chosen.read_options), chosen


@dataclass(frozen=True)
class Workload:
    """A run on a public table. With no directions, peers take the very same columns as ours."""

    models: Path
    libraries: dict[str, Any]
    """Each model as its own library holds it: a pipeline, a booster or a ranked forest."""
    blend: dict[str, float]
    X: Floats
    frame: Any
    """The test rows, parsed and as a data frame."""
    boosters_X: Floats
    """The same, with the extra columns that boosters with directions are grown on."""


def workload(name: str, *, directions: bool = False) -> Workload:
    folder = WORK / (name + "-directed" * directions)
    if not (folder / "workload.pickle").exists():
        sheet, settings = public_table(name, no_directions=not directions)
        trained, registry = train(Sources(sheet), settings), Registry(folder / "models")
        run, version = trained.run, trained.version
        registry.create()
        save_version(version, registry, lambda path: None)
        adopt_first(registry, version)
        libraries = {key: fit.pipeline or fit.library for key, fit in run.fitted.items()}
        frame = run.test.sheet.table.select(version.schema.names).to_pandas()
        grown_on = BoundColumns(run.search.study.loans, bound=directions).of(run.test.loans)
        blend = run.search.best["blend"].params
        made = Workload(registry.root, libraries, blend, run.test.loans.X, frame, grown_on)
        (folder / "workload.pickle").write_bytes(pickle.dumps(made))
    loaded: Workload = pickle.loads((folder / "workload.pickle").read_bytes())
    return loaded


def peer_programs(name: str) -> Path:
    """The `bin` folder of a peer's own environment, which is made on first use."""
    folder, requirements = HERE / ".envs" / name, HERE / "requirements" / f"{name}.txt"
    done = folder / "installed"
    if not done.exists() or done.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", "-r", requirements], check=True)
        done.write_text(requirements.read_text())
    return folder / "bin"


def seconds(work: Callable[[], object], budget: float = 0.4) -> float:
    """The median time of a call after the first, or of the first if that alone takes seconds."""
    times: list[float] = []
    while (len(times) < 2 or sum(times[1:]) < budget) and sum(times) < 2:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    times = sorted(times[1:] or times)
    return times[len(times) // 2]


def whole_process(*command: object) -> tuple[float, float]:
    """Seconds, and peak megabytes. A small parent starts it, since a child inherits a peak."""
    script = (
        "import resource, subprocess as s, sys, time; t = time.perf_counter(); "
        "s.run(sys.argv[1:], check=True, stdout=s.DEVNULL, stderr=s.DEVNULL); "
        "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    taken, peak = subprocess.check_output(
        [sys.executable, "-c", script, *map(str, command)]
    ).split()
    return float(taken), float(peak) / 1000


def report(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, printed row by row as the rows are measured."""
    print(f"\n### {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_shown, row))} |", flush=True)


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
    return str(cell)
