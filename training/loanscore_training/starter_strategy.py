"""Give the lender a strategy to edit, with grades whose default rates rise and really differ."""

from pathlib import Path
from string import ascii_uppercase

import numpy as np
import tomli_w
from scipy.stats import fisher_exact

from loanscore.arrays import Array, Floats
from loanscore.registry.registry import STOCK_NOTICE, Registry
from loanscore_training.fitting.run import Run

_MOST_GRADES = 7
_SIGNIFICANT = 0.01
_PREAMBLE = """\
# A starter strategy, which is not live. Edit it, and then:
#   loanscore backtest THIS_FILE TABLE
#   loanscore promote {version} --strategy THIS_FILE

{settings}# review_from = 0.1            # refer from this probability up
# amount = "loan_amount"       # limits, offers and the expected loss need its name

# The names in these examples stand for your own columns.
# [[rules]]
# code = "R01"
# when = "bankruptcies > 0 or loan_amount / income > 5"
# then = "decline"             # or "refer"
# text = "Excessive obligations in relation to income"

# [offer]
# least = 1000
# step = 100

# A grade may have a `rate`, such as 0.079, and a `limit`, such as "min(50000, income / 2)".
"""


def grade_edges(probability: Floats, y: Array, cutoff: float) -> list[float]:
    """Each grade's `below`. Neighbours merge until each is significantly worse than the last."""
    passed = probability[probability < cutoff]
    marks = np.quantile(passed, np.arange(1, _MOST_GRADES) / _MOST_GRADES) if len(passed) else ()
    edges = sorted(
        {edge for mark in marks if 0 < (edge := float(f"{mark:.2g}")) < cutoff} | {cutoff}
    )
    while len(edges) > 1:
        counts = _counts(probability, y, edges)
        alike = [
            fisher_exact(counts[at : at + 2], "greater").pvalue for at in range(len(edges) - 1)
        ]
        if max(alike) < _SIGNIFICANT:
            break
        del edges[int(np.argmax(alike))]
    return edges


def _counts(probability: Floats, y: Array, edges: list[float]) -> Array:
    """Good loans and defaults, by grade."""
    cells = 2 * np.searchsorted(edges, probability, side="right") + y
    return np.bincount(cells, minlength=2 * len(edges) + 2).reshape(-1, 2)[:-1]


def offer_strategy(registry: Registry, run: Run, version: str) -> Path:
    """Write it under a name that is free, and a template for notices if there is none."""
    scored, cutoff = run.contenders[run.champion].out_of_fold, run.strategy.cutoff
    settings: dict[str, object] = {"cutoff": cutoff}
    if business := run.book.settings.business:
        settings |= business.model_dump(include={"amount", "loss_given_default"})
    text = _PREAMBLE.format(version=version, settings=tomli_w.dumps(settings))
    edges = grade_edges(scored.probability, scored.loans.y, cutoff)
    grades = np.searchsorted(edges, scored.probability, side="right")
    for at, (name, below) in enumerate(zip(ascii_uppercase, edges, strict=False)):
        rate, loans = scored.loans.mean(scored.loans.y, grades == at), (grades == at).sum()
        text += f"\n[[grades]]  # {rate:.1%} of {loans:,} loans defaulted\n"
        text += tomli_w.dumps({"name": name, "below": below if below < cutoff else 1.0})
    text += "# The last grade runs on, so that it still applies if you raise the cutoff.\n"
    with registry.lock():
        if not registry.notice_file.exists():
            with registry.replacing(registry.notice_file) as file:
                file.write(STOCK_NOTICE.read_bytes())
        if (path := registry.root / "strategy.toml").exists():
            path = path.with_stem(f"strategy-{version}")
        with registry.replacing(path) as file:
            file.write(text.encode())
    return path
