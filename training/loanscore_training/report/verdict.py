"""What a credit committee should worry about, in sentences."""

import math
from collections.abc import Iterator, Mapping

from loanscore.statistics import mean
from loanscore.version.summary import ModelSummary
from loanscore.version.version import Version
from loanscore_training.fitting.run import Run
from loanscore_training.report.behaviour import Agreement
from loanscore_training.report.fairness import FOUR_FIFTHS, STRONG, Fairness


def strength(auc: float) -> str:
    for least, word in ((0.85, "very strong"), (0.75, "strong"), (0.65, "moderate")):
        if auc >= least:
            return word
    return "weak"


def rejection(champion: ModelSummary) -> str | None:
    if champion.auc_interval[0] <= 0.5:
        return "The test cannot tell the champion from chance. Do not lend on it."
    return None


def worries(
    run: Run, version: Version, groups: list[Fairness], agreements: Mapping[str, Agreement]
) -> list[str]:
    return [
        *_of_the_model(run, version, agreements[run.champion]),
        *_of_fairness(groups),
        *_of_the_data(run),
    ]


def _of_the_model(run: Run, version: Version, agreement: Agreement) -> Iterator[str]:
    summary, y = version.summary, run.test.loans.y
    figures, rate = summary.models[run.champion], summary.test_default_rate
    if summary.rejection:
        yield summary.rejection
    if summary.gaming and summary.gaming.by_emptying >= 0.03:
        yield f"Emptying one field wins approval for {summary.gaming.by_emptying:.1%} of declines."
    if summary.gaming and summary.gaming.by_worsening:
        yield (
            f"More debt, or another worse figure, wins approval for "
            f"{summary.gaming.by_worsening:.1%} of declines."
        )
    if not version.models[run.champion].bound:
        yield "The champion is not bound by the inputs' directions, so a worse figure can help."
    if (rival := summary.benchmark) and rival.champion_auc < rival.auc:
        yield (
            f"It ranks the test rows worse than {rival.column} does: an AUC of "
            f"{rival.champion_auc:.3f} against {rival.auc:.3f} (p = {rival.p_value:.2g})."
        )
    if y.sum() < 100:
        yield f"The test rows hold only {y.sum()} defaults, so every figure here is rough."
    miss = mean(run.probabilities[run.champion] - y, run.test.loans.weight)
    if abs(miss.value) > max(0.1 * rate, 2 * miss.error):
        yield (
            f"It predicted that {figures.mean_probability:.1%} of the test rows would default, "
            f"and {rate:.1%} did."
        )
    if summary.referred_share > 0.02:
        yield f"It refers {summary.referred_share:.1%} of the test rows to an underwriter."
    if summary.cutoff_is_stand_in:
        yield "Nobody has chosen the cutoff. It is a statistical stand-in: see Business impact."
    if agreement.share is not None and agreement.share < 0.95:
        yield (
            "A decline's first reason is the same under a second sample only "
            f"{agreement.share:.0%} of the time."
        )


def _of_fairness(columns: list[Fairness]) -> Iterator[str]:
    for column in columns:
        worst = min(column.measured, key=column.ratio, default=None)
        if worst and column.ratio(worst) < FOUR_FIFTHS:
            yield (
                f"By {column.column}, the group \u201c{worst.label}\u201d is approved at "
                f"{math.floor(100 * column.ratio(worst))}% of the best group's rate, "
                "below the four-fifths mark."
            )
        for name, power in column.stand_ins:
            if power >= STRONG:
                yield (
                    f"{name} is a strong stand-in for the protected {column.column} (AUC "
                    f"{power:.2f})."
                )


def _of_the_data(run: Run) -> Iterator[str]:
    for finding in run.audit.overridden:
        yield f"{finding.column} is used against the audit's finding. {finding.why}"
    if warned := list(dict.fromkeys(finding.column for finding in run.audit.warnings)):
        yield f"The audit has warnings, given under Data and audit, about: {', '.join(warned)}."
    if not run.book.settings.date:
        yield (
            "The test rows are not later than the training rows, so the figures do not show "
            "how it ages."
        )
