"""Five million rows of tape load in flat memory, while the service goes on deciding."""

import subprocess

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pytest

from tests.app.loan_book import SAFE, lending_registry
from tests.books import small_book
from tests.running import COMMAND, InstalledServer, environment

pytestmark = pytest.mark.long
LOANS, MONTHS = 200_000, 25
MIB = 1 << 20


def write_tape(path, names, months):
    """One month follows another, so each loan's rows lie far apart. It counts the defaults."""
    random = np.random.default_rng(0)
    default_age = np.where(random.random(len(names)) < 0.1, random.integers(3, 25, len(names)), 99)
    with path.open("wb") as file:
        for age in range(months):
            columns = {
                "id": names,
                "as_of": np.full(len(names), age),
                "amount": np.full(len(names), 5000),
                "balance": random.uniform(0, 5000, len(names)).round(2),
                "days_past_due": np.where(age >= default_age, 90, 0),
            }
            options = pyarrow.csv.WriteOptions(include_header=age == 0)
            pyarrow.csv.write_csv(pa.table(columns), file, options)
    return int((default_age <= 12).sum())


def load_while_deciding(server, tape):
    """Gives the most memory that the command took, and the status of each answer meanwhile."""
    most_memory, statuses = 0, []
    command = [*COMMAND, "loans", "load", tape]
    with psutil.Popen(command, env=environment(**server.settings), stdout=subprocess.PIPE) as load:
        while load.poll() is None:
            most_memory = max(most_memory, load.memory_info().rss)
            statuses.append(server.post("/predict", json=SAFE).status_code)
        assert load.returncode == 0
    return most_memory, statuses


def test_five_million_rows_load_in_flat_memory(small_registry, new_log, tmp_path):
    models = lending_registry(small_registry, tmp_path)
    # The ids are in no order, so that loans which sort together were decided far apart.
    names = np.char.add("L", np.random.default_rng(1).permutation(LOANS).astype(str))
    applications = small_book(LOANS).assign(id=names, **SAFE).to_parquet()
    with InstalledServer(models, database_url=new_log()) as server:
        parquet = {"Content-Type": "application/parquet"}
        assert server.post("/predict/batch", content=applications, headers=parquet).is_success

        write_tape(tmp_path / "short.csv", names[: LOANS // 5], MONTHS)
        for_a_million, _ = load_while_deciding(server, tmp_path / "short.csv")
        defaults = write_tape(tmp_path / "long.csv", names, MONTHS)
        for_five_million, statuses = load_while_deciding(server, tmp_path / "long.csv")
        book = server.get("/monitoring").json()["book"]

    print(f"Peak memory: {for_a_million // MIB} MiB, and then {for_five_million // MIB} MiB.")
    assert (book["loans"], book["amount"], book["defaults"]) == (LOANS, 5000 * LOANS, defaults)
    assert len(statuses) > 1000
    assert set(statuses) == {200}
    assert for_five_million < min(for_a_million + 100 * MIB, 800 * MIB)
