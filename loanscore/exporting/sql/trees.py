"""The steps that take a model's inputs through its trees, to the log-odds of default.

Each number is first turned into its rank among that input's thresholds, so that every threshold is
written only once. For input 3, the value is in the column `x3`, and the rank is in two columns: in
`low3` a gap ranks below every value, and in `high3` it ranks above.
"""

from functools import cache

from loanscore.exporting.sql.syntax import Dialect, Step, When, as_double, case, exact, real, sum_of
from loanscore.exporting.unpacked import Among, Node, Split, Test, Unpacked, leaves_of
from loanscore.schema.fields import CategoryField
from loanscore.scoring.calibration import MARGIN

_RANK_OF_A_GAP = "-1"


def tree_steps(model: Unpacked, dialect: Dialect) -> list[Step]:
    """Steps from the columns `x0`, `x1` and so on, to the column `odds`."""
    low_ranks: Step = {}
    both_ranks: Step = {}
    for column in model.columns:
        value = f"x{column}"
        if isinstance(model.fields[column], CategoryField):
            low_ranks[value] = value
            both_ranks[value] = value
            continue
        thresholds = model.thresholds(column)
        low = f"low{column}"
        low_ranks[low] = _rank(value, thresholds, dialect)
        both_ranks[low] = low
        both_ranks[f"high{column}"] = case([When(f"{low} < 0", str(len(thresholds)))], low)
    return [low_ranks, both_ranks, {"total": _sum_of_trees(model)}, {"odds": _log_odds(model)}]


def _rank(value: str, thresholds: list[float], dialect: Dialect) -> str:
    """The number of thresholds that a value exceeds."""
    branches = [When(f"{value} IS NULL", _RANK_OF_A_GAP)]
    for rank, threshold in enumerate(thresholds):
        branches.append(When(f"{value} <= {exact(threshold, dialect)}", str(rank)))
    return case(branches, otherwise=str(len(thresholds)))


def _sum_of_trees(model: Unpacked) -> str:
    rank_of = {
        column: {threshold: rank for rank, threshold in enumerate(model.thresholds(column))}
        for column in model.columns
    }

    @cache
    def condition(test: Test, *, passes: bool) -> str:
        if isinstance(test, Among):
            operator = "IN" if passes else "NOT IN"
            codes = ", ".join(map(str, test.listed_codes))
            return f"x{test.column} {operator} ({codes})"
        ranks = "low" if test.gap_passes else "high"
        operator = "<=" if passes else ">"
        return f"{ranks}{test.column} {operator} {rank_of[test.column][test.value]}"

    def tree(node: Node) -> str:
        # Only the smaller side of each split is nested, so that no tree is too deep for a parser.
        branches = []
        while isinstance(node, Split):
            if leaves_of(node.passed) <= leaves_of(node.failed):
                branches.append(When(condition(node.test, passes=True), tree(node.passed)))
                node = node.failed
            else:
                branches.append(When(condition(node.test, passes=False), tree(node.failed)))
                node = node.passed
        return case(branches, otherwise=real(node))

    return as_double(sum_of([tree(root) for root in model.trees]))


def _log_odds(model: Unpacked) -> str:
    """The model's calibration, applied to the column `total`."""
    curve = model.decider.model.calibration
    log_odds = f"{real(curve.intercept)} + {real(curve.slope)} * total"
    if curve.low or curve.high:
        log_odds += f" + {real(curve.low)} * ln(total + {real(MARGIN)})"
        log_odds += f" - {real(curve.high)} * ln(1 - total + {real(MARGIN)})"
    return log_odds
