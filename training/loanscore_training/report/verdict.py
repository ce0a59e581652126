"""What a credit committee should worry about, in sentences."""

import math
from collections.abc import Iterator, Mapping

from loanscore.statistics import mean
from loanscore.version.figures import ModelSummary
from loanscore.version.version import Version
from loanscore_training.fitting.run import Run
from loanscore_training.report.behaviour import Agreement
from loanscore_training.report.fairness import STRONG, Fairness

_LEAST_AUC_OF_STRENGTH = {"very strong": 0.85, "strong": 0.75, "moderate": 0.65}
_AUC_OF_CHANCE = 0.5
_WORRYING_SHARE_WON_BY_EMPTYING = 0.03
_WORRYING_SHARE_REFERRED = 0.02
_LEAST_TEST_DEFAULTS = 100
_LEAST_AGREEMENT = 0.95
_MATERIAL_MISS = 0.1
"""A predicted default rate that is off by less than this share of the true rate is no worry."""
_ERRORS_BEYOND_CHANCE = 2


def strength(auc: float) -> str:
    """A word for how well a model with this AUC ranks risk."""
    for word, least_auc in _LEAST_AUC_OF_STRENGTH.items():
        if auc >= least_auc:
            return word
    return "weak"


def rejection(champion: ModelSummary) -> str | None:
    """Why nobody should lend on this champion, or None if there is no such reason."""
    lowest_auc, _ = champion.auc_interval
    if lowest_auc <= _AUC_OF_CHANCE:
        return "The test cannot tell the champion from chance. Do not lend on it."
    return None


def worries(
    run: Run, version: Version, fairness: list[Fairness], agreements: Mapping[str, Agreement]
) -> list[str]:
    rejected = version.summary.rejection
    return [
        *([rejected] if rejected else []),
        *_about_common_sense(version),
        *_about_accuracy(run, version),
        *_about_lists(version),
        *_about_decisions(version, agreements[run.champion]),
        *_about_fairness(fairness),
        *_about_the_data(run),
    ]


def _about_common_sense(version: Version) -> Iterator[str]:
    gaming = version.summary.gaming
    if gaming and gaming.by_emptying >= _WORRYING_SHARE_WON_BY_EMPTYING:
        yield f"Emptying one field wins approval for {gaming.by_emptying:.1%} of declines."
    if gaming and gaming.by_worsening:
        yield (
            "More debt, or another worse figure, wins approval for "
            f"{gaming.by_worsening:.1%} of declines."
        )
    if not version.models[version.champion].bound:
        yield "The champion is not bound by the inputs' directions, so a worse figure can help."


def _about_accuracy(run: Run, version: Version) -> Iterator[str]:
    summary = version.summary
    test = run.test.loans

    rival = summary.benchmark
    if rival and rival.champion_auc < rival.auc:
        yield (
            f"It ranks the test rows worse than {rival.column} does: an AUC of "
            f"{rival.champion_auc:.3f} against {rival.auc:.3f} (p = {rival.p_value:.2g})."
        )

    defaults = test.y.sum()
    if defaults < _LEAST_TEST_DEFAULTS:
        yield f"The test rows hold only {defaults} defaults, so every figure here is rough."

    predicted = summary.models[run.champion].mean_probability
    observed = summary.test_default_rate
    miss = mean(run.probabilities[run.champion] - test.y, test.weight)
    is_material = abs(miss.value) > _MATERIAL_MISS * observed
    is_beyond_chance = abs(miss.value) > _ERRORS_BEYOND_CHANCE * miss.error
    if is_material and is_beyond_chance:
        yield (
            f"It predicted that {predicted:.1%} of the test rows would default, "
            f"and {observed:.1%} did."
        )


def _about_lists(version: Version) -> Iterator[str]:
    gain = version.summary.lists_gain
    if gain and gain.interval[0] <= 0:
        yield "The test rows do not show that the lists help, yet callers will have to send them."
    for records in version.summary.lists:
        if not records.inputs:
            yield f"No input comes from the list {records.name}, so the model does not use it."


def _about_decisions(version: Version, agreement: Agreement) -> Iterator[str]:
    summary = version.summary
    if summary.referred_share > _WORRYING_SHARE_REFERRED:
        yield f"It refers {summary.referred_share:.1%} of the test rows to an underwriter."
    if summary.cutoff_is_stand_in:
        yield "Nobody has chosen the cutoff. It is a statistical stand-in: see Business impact."
    if agreement.share is not None and agreement.share < _LEAST_AGREEMENT:
        yield (
            "A decline's first reason is the same under a second sample only "
            f"{agreement.share:.0%} of the time."
        )


def _about_fairness(columns: list[Fairness]) -> Iterator[str]:
    for column in columns:
        worst = min(column.measured, key=column.ratio, default=None)
        if worst and column.falls_short(worst):
            # It is rounded down, so that a ratio under the mark is never printed as 80%.
            percent = math.floor(100 * column.ratio(worst))
            yield (
                f"By {column.column}, the group \u201c{worst.label}\u201d is approved at "
                f"{percent}% of the best group's rate, below the four-fifths mark."
            )
        for stand_in in column.stand_ins:
            if stand_in.auc >= STRONG:
                yield (
                    f"{stand_in.input} is a strong proxy for the protected {column.column} (AUC "
                    f"{stand_in.auc:.2f})."
                )


def _about_the_data(run: Run) -> Iterator[str]:
    for finding in run.audit.overridden:
        yield f"{finding.column} is used against the audit's finding. {finding.why}"
    if run.audit.undescribed:
        yield (
            "These inputs are undescribed, so the audit could judge them only by their values, "
            f"and reasons can only name them: {', '.join(run.audit.undescribed)}."
        )
    if run.audit.warnings:
        columns = dict.fromkeys(warning.column for warning in run.audit.warnings)
        yield f"The audit has warnings, given under Data and audit, about: {', '.join(columns)}."
    if not run.book.settings.date:
        yield (
            "The test rows are not later than the training rows, so the figures do not show "
            "how it ages."
        )
