"""Keyed and logged decisions, beside hand-written code that does that work too."""

import json
import shutil
from pathlib import Path
from typing import Any

from benchmarks import servers
from benchmarks.lenders import for_peers
from benchmarks.servers import NEW_ID, Contender, in_turns
from benchmarks.service import applications
from benchmarks.setting import Workload, report, workload
from benchmarks.strategies import AMOUNTS, strategy_file
from loanscore.registry.promotion import promote
from loanscore.registry.registry import Registry
from tests.lenders import add_product
from tests.running import Postgres

_PLAIN = "/predict?reasons=false"
_PRODUCTS = [f"product-{number}" for number in range(20)]
_ROUNDS = 5


def _beside(rate: float, other: float) -> str:
    return f"{rate:,.0f} ({rate / other:.2f}\u00d7)"


def main() -> None:
    postgres = Postgres(max(Path("/usr/lib/postgresql").glob("*/bin")))
    postgres.start()

    def rates(table: str, connections: int) -> list[object]:
        work = workload(table, directions=True)
        folder, encoded = for_peers(work)
        sent = applications(work)
        theirs = json.loads(encoded[:500].assign(id=NEW_ID).to_json(orient="records"))
        on_postgres = {"LOANSCORE_DATABASE_URL": postgres.new_database()}
        their_url = postgres.new_database()
        contenders = [
            (servers.by_hand(folder), "/decide", theirs),
            (servers.ours(work.models), _PLAIN, sent),
            (servers.ours(work.models, strategy=strategy_file(table, work)), "/predict", sent),
            (servers.by_hand(folder, database_url=their_url), "/decide", theirs),
            (servers.ours(work.models, **on_postgres), _PLAIN, sent),
        ]
        peer, plain, whole, peer_on_postgres, plain_on_postgres = _rates(contenders, connections)
        on_sqlite = [peer, _beside(plain, peer), _beside(whole, peer)]
        return [
            table,
            connections,
            *on_sqlite,
            peer_on_postgres,
            _beside(plain_on_postgres, peer_on_postgres),
        ]

    headings = (
        "Table",
        "Connections",
        "By hand, SQLite",
        "loanscore",
        "With reasons and a strategy",
        "By hand, PostgreSQL",
        "loanscore",
    )
    try:
        rows = (rates(table, connections) for connections in (32, 1) for table in AMOUNTS)
        report("Keyed requests a second, one core", headings, rows)
    finally:
        postgres.crash()
        shutil.rmtree(postgres.folder)


def _rates(
    contenders: list[tuple[Any, str, list[dict[str, Any]]]], connections: int
) -> list[float]:
    keyed = {place: Contender(*one, keyed=True) for place, one in enumerate(contenders)}
    return [speed.rate for speed in in_turns(keyed, connections, _ROUNDS).values()]


def products() -> None:
    work = workload("taiwan", directions=True)
    rows = (_products_and_a_test(work, connections) for connections in (32, 1))
    headings = (
        "Connections",
        "One product",
        "One of twenty",
        "All twenty by turns",
        "A test on half",
    )
    report("Keyed requests a second, one core", headings, rows)


def _products_and_a_test(work: Workload, connections: int) -> list[object]:
    def add_products(models: Path) -> None:
        for name in _PRODUCTS:
            add_product(models, name, work.models)

    def start_a_test(models: Path) -> None:
        promote(Registry(models), None, cutoff=0.3, share=0.5)

    sent = applications(work)
    paths = [f"/products/{name}{_PLAIN}" for name in _PRODUCTS]
    contenders = [
        (servers.ours(work.models), _PLAIN, sent),
        (servers.ours(work.models, prepare=add_products), paths[0], sent),
        (servers.ours(work.models, prepare=add_products), " ".join(paths), sent),
        (servers.ours(work.models, prepare=start_a_test), _PLAIN, sent),
    ]
    alone, *others = _rates(contenders, connections)
    return [connections, alone, *(_beside(rate, alone) for rate in others)]
