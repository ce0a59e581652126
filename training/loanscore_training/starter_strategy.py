"""Give the lender a strategy to edit, with grades whose default rates rise and really differ."""

from itertools import pairwise
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import tomli_w
from scipy.stats import fisher_exact

from loanscore.arrays import Array, Floats
from loanscore.registry.registry import STOCK_NOTICE, Registry
from loanscore.schema.schema import Schema
from loanscore_training.audit.derived.measures import written_name
from loanscore_training.fitting.run import Run

_MOST_GRADES = 7
_SIGNIFICANT = 0.01
_AMOUNT = '# amount = "loan_amount"       # limits, offers and the expected loss need its name\n'
_PREAMBLE = """\
# A starter strategy, which is not live. Edit it, and then:
#   {backtest}
#   {promote}

{settings}# review_from = 0.1            # refer from this probability up
{amount}\
# term = "term"                # with the grades' rates, answers gain the payment and the profit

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


def offer_strategy(registry: Registry, run: Run, version: str) -> Path:
    """Write a strategy under a name that is free, and a template for notices if there is none."""
    text = _opening(registry, run, version) + _about_derived_inputs(run.audit.schema) + _grades(run)
    with registry.lock():
        if not registry.notice_file.exists():
            with registry.replacing(registry.notice_file) as file:
                file.write(STOCK_NOTICE.read_bytes())
        path = registry.root / "strategy.toml"
        if path.exists():
            path = path.with_stem(f"strategy-{version}")
        with registry.replacing(path) as file:
            file.write(text.encode())
    return path


def _opening(registry: Registry, run: Run, version: str) -> str:
    settings: dict[str, object] = {"cutoff": run.strategy.cutoff}
    if business := run.book.settings.business:
        settings["amount"] = business.amount
        settings["loss_given_default"] = business.loss_given_default
    return _PREAMBLE.format(
        backtest=registry.command("backtest THIS_FILE TABLE"),
        promote=registry.command(f"promote {version} --strategy THIS_FILE"),
        settings=tomli_w.dumps(settings),
        amount="" if business else _AMOUNT,
    )


def _about_derived_inputs(schema: Schema) -> str:
    text = ""
    if schema.derived:
        text += (
            "# A rule may name a derived input. An offer works those out anew for each amount.\n"
        )
    if schema.lists:
        example = f"count({written_name(schema.lists[0].name)}) > 10"
        text += f'# A rule may reduce a list, as in "{example}".\n'
    return text


def _grades(run: Run) -> str:
    """The grades as TOML, each with a comment on how its past loans did."""
    out_of_fold = run.contenders[run.champion].out_of_fold
    loans = out_of_fold.loans
    cutoff = run.strategy.cutoff
    edges = grade_edges(out_of_fold.probability, loans.y, cutoff)
    grade_of_loan = np.searchsorted(edges, out_of_fold.probability, side="right")

    text = ""
    for grade, edge in enumerate(edges):
        in_grade = grade_of_loan == grade
        default_rate = loans.mean(loans.y, in_grade)
        below = edge if edge < cutoff else 1.0
        text += f"\n[[grades]]  # {default_rate:.1%} of {in_grade.sum():,} loans defaulted\n"
        text += tomli_w.dumps({"name": ascii_uppercase[grade], "below": below})
    return text + "# The last grade runs on, so that it still applies if you raise the cutoff.\n"


def grade_edges(probability: Floats, y: Array, cutoff: float) -> list[float]:
    """Each grade's `below`. Neighbours merge until each is significantly worse than the last."""
    edges = _even_edges(probability, cutoff)
    while len(edges) > 1:
        counts = _outcomes_by_grade(probability, y, edges)
        p_values = [
            fisher_exact([better, worse], "greater").pvalue for better, worse in pairwise(counts)
        ]
        if max(p_values) < _SIGNIFICANT:
            break
        del edges[int(np.argmax(p_values))]
    return edges


def _even_edges(probability: Floats, cutoff: float) -> list[float]:
    """Round edges that part the approved loans into grades of about one size."""
    approved = probability[probability < cutoff]
    if not len(approved):
        return [cutoff]
    quantiles = np.quantile(approved, np.arange(1, _MOST_GRADES) / _MOST_GRADES)
    rounded = {float(f"{quantile:.2g}") for quantile in quantiles}
    return [*sorted(edge for edge in rounded if 0 < edge < cutoff), cutoff]


def _outcomes_by_grade(probability: Floats, y: Array, edges: list[float]) -> list[Array]:
    """Each grade's count of good loans, and its count of defaults."""
    grade_of_loan = np.searchsorted(edges, probability, side="right")
    return [np.bincount(y[grade_of_loan == grade], minlength=2) for grade in range(len(edges))]
