"""What rules, grades and offers cost."""

from pathlib import Path

import numpy as np
import tomli_w

from benchmarks import servers
from benchmarks.servers import Contender, in_turns
from benchmarks.service import applications, large_csv
from benchmarks.setting import COMMAND, WORK, Workload, report, whole_process, workload
from loanscore.registry.loading import load_from_registry
from loanscore.schema.fields import NumberField

AMOUNTS = {"taiwan": "LIMIT_BAL", "hmeq": "LOAN", "lending_club": "loan_amnt"}


def strategy_file(table: str, work: Workload, *, offers: bool = False) -> Path:
    """Twenty rules of two conditions, which seldom fire, and five grades with limits."""
    decider, amount = load_from_registry(work.models).decider(), AMOUNTS[table]
    fields = decider.schema.fields
    numbers = [at for at, field in enumerate(fields) if isinstance(field, NumberField)]

    def above(turn: int, share: float) -> str:
        at = numbers[turn % len(numbers)]
        return f"`{fields[at].name}` > {np.nanquantile(work.X[:, at], share):.6g}"

    most = float(np.nanquantile(work.X[:, decider.schema.names.index(amount)], 0.98))
    content: dict[str, object] = {
        "amount": amount,
        "loss_given_default": 0.6,
        "rules": [
            {
                "code": f"R{n}",
                "when": f"{above(n, 0.99)} and {above(3 * n + 1, 0.7)}",
                "then": "refer" if n % 2 else "decline",
                "text": "A rule",
            }
            for n in range(20)
        ],
        "grades": [
            {
                "name": name,
                # Dividing first makes the last grade end exactly at the cutoff, with no rounding.
                "below": decider.strategy.cutoff * ((n + 1) / 5),
                "rate": 0.05 + n / 50,
                "limit": f"min({most * (1.4 - n / 10)}, 2 * `{amount}`)",
            }
            for n, name in enumerate("ABCDE")
        ],
    }
    if offers:
        content["offer"] = {"least": 1000, "step": 100, "unchanged": decider.schema.names}
    (file := WORK / f"{table}-strategy{'-offers' * offers}.toml").write_text(tomli_w.dumps(content))
    return file


def main() -> None:
    rates, times = [], []
    for table in AMOUNTS:
        work = workload(table)
        files = None, strategy_file(table, work), strategy_file(table, work, offers=True)
        sent, path = applications(work), "/predict?reasons=false"
        contenders = {
            f: Contender(servers.ours(work.models, strategy=f), path, sent) for f in files
        }
        bare, ruled, offering = (speed.rate for speed in in_turns(contenders, 32, 9).values())
        rates.append([table, bare, ruled, ruled / bare, offering, offering / bare])
        (million := WORK / "million.csv").write_bytes(large_csv(work, 1_000_000))
        tested = whole_process(COMMAND, "backtest", files[1], million, "--models", work.models)
        times.append([table, *tested])
    headings = ("Table", "A bare cutoff", "20 rules and 5 grades", "Ratio", "And offers", "Ratio")
    report("/predict?reasons=false, requests a second", headings, rates)
    report("backtest, a million rows of CSV", ("Table", "Seconds", "Peak MB"), times)
