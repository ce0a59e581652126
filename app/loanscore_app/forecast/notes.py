"""Say what a forecast's figures rest on."""

from collections.abc import Mapping

from loanscore.tape.histories import EARLY_ARREARS_DAYS
from loanscore_app.forecast.figures import LossGivenDefault
from loanscore_app.forecast.open_loans import LEAST_MONTHS_LEFT, Apart
from loanscore_app.forecast.outlooks import ChosenOutlook
from loanscore_app.forecast.sums import Count, Gap, Sums, total_of

NO_OPEN_LOANS = "The log has no open loan. Load your tape with `loanscore loans load`."
NO_PATH = "With no path for the economy, it is assumed to be like that of the training years."
AN_ESTIMATE = (
    "This is an estimate, and no provision. Nothing is discounted, payments are level, and a loss "
    "is counted in the month of its default."
)
_ON_GAPS = {
    Gap.TERM: (
        "have no term. The version's usual term is assumed, with at least "
        f"{LEAST_MONTHS_LEFT} months left to run"
    ),
    Gap.RATE: "have no rate. Their balances are assumed to fall in a straight line",
    Gap.BALANCE: "have no balance on the tape. It is assumed that every payment was made",
    Gap.BALANCE_AND_AMOUNT: (
        "have neither a balance nor an amount. Their defaults are counted, and their losses are not"
    ),
    Gap.LATEST_MONTH: "were last shown in another month than the rest. Each goes on from that row",
}
_ON_SOURCES = {
    "strategy": "as the live strategy says",
    "training": "as [business] said in training",
    "tape": "as on the tape, since the live strategy has no loss_given_default",
}
_LEAST_SHARE_TOLD = 0.0005


def on_losses(losses: LossGivenDefault) -> list[str]:
    if losses["source"] is None:
        return [
            "For losses, give the strategy a loss_given_default, or the tape a column of losses."
        ]
    source = _ON_SOURCES[losses["source"]]
    assumed = f"A default is assumed to lose {losses['assumed']:.1%} of its balance, {source}."
    if losses["observed"] is None:
        return [f"{assumed} The tape shows no loss to compare that with."]
    return [
        f"{assumed} On the tape, {losses['observed_loans']:,} closed defaults lost "
        f"{losses['observed']:.1%}."
    ]


def on_loans(sums: Sums, outlooks: Mapping[str, ChosenOutlook]) -> list[str]:
    notes = [
        f"{_named(count)} were decided by version {version}. {' '.join(stand_ins)}"
        for version, count in sorted(sums.of_version.items())
        if (stand_ins := outlooks[version].stand_ins)
    ]
    notes += [
        f"{_named(count)} {_ON_GAPS[gap]}." for gap, count in sums.gaps.items() if count.loans
    ]
    if sums.in_arrears.loans:
        notes.append(
            f"{_named(sums.in_arrears)} are {EARLY_ARREARS_DAYS} days or more past due. They are "
            "forecast like any others, so the forecast is too low if arrears are above the usual."
        )
    if sums.apart[Apart.DROPPED].loans:
        notes.append(
            f"{_named(sums.apart[Apart.DROPPED])} have dropped off the tape, and are not forecast. "
            "Load their latest rows, or the rows that closed them."
        )
    return notes + _on_what_was_not_seen(sums)


def _on_what_was_not_seen(sums: Sums) -> list[str]:
    all_defaults, _, _ = total_of(sums.cells.values()).by_month.sum(axis=1)
    unseen = {
        "at ages that training did not see. The curve is assumed to go on as it ended": (
            sums.defaults_at_unseen_ages
        ),
        "where the economy is beyond all that training saw. Its effect is extended": (
            sums.defaults_in_an_unseen_economy
        ),
    }
    return [
        f"Of the lifetime defaults, {defaults / all_defaults:.1%} come {where}."
        for where, defaults in unseen.items()
        if defaults > _LEAST_SHARE_TOLD * all_defaults
    ]


def _named(count: Count) -> str:
    return f"Of the open loans, {count.loans:,} (owing {count.balance:,.0f})"
