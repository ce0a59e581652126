"""The command `backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore_app.cli import log_access, options
from loanscore_app.cli.option_groups import Reading, Tape, with_option_groups
from loanscore_app.cli.output import figure, say, say_json, table
from loanscore_app.cli.past_tables import (
    read_past_table,
    refuse_files_for_the_log,
    refuse_times_for_a_table,
    with_outcomes_on,
)
from loanscore_app.log.ids import time_span

if TYPE_CHECKING:
    from loanscore.offline.backtest import Backtest, Share, Side

_RATE_HEADINGS = ("Predicted", "Defaulted")


@with_option_groups
def backtest(
    strategy: Annotated[Path, Argument(metavar="FILE", help="The strategy file to try.")],
    tape: Tape,
    reading: Reading,
    applications: options.TableOrLog = None,
    lists: options.Lists = None,
    target: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="The column that says how each loan ended. [default: as in training]",
        ),
    ] = None,
    version: Annotated[
        str | None, Option(help="Try the strategy with this version, and not the live one.")
    ] = None,
    model: options.Model = None,
    since: options.Since = None,
    until: options.Until = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Run a strategy on past applications, beside the live one."""
    from loanscore.offline.backtest import backtest as run_backtest
    from loanscore.registry.loading import load_from_registry
    from loanscore_app.log.lookup import between
    from loanscore_app.log.past import past_in_log
    from loanscore_app.settings import service_settings
    from loanscore_training.evaluation.past_table import past_in

    loaded = load_from_registry(models)
    live = loaded.decider()
    if version:
        loaded = load_from_registry(models, name=version)
    proposed_strategy = loaded.strategy_in(strategy, model)
    proposed = loaded.decider(model, proposed_strategy)

    if applications:
        refuse_times_for_a_table(since, until)
        sheet = read_past_table(applications, lists, reading, [live.schema, proposed.schema])
        # A strategy decides on what was asked for.
        sheet = with_outcomes_on(tape, sheet, [proposed.version], reading, models, as_lent=False)
        past = past_in(sheet, live, proposed, target)
    else:
        refuse_files_for_the_log(lists, tape.history)
        horizon_days = service_settings().horizon(proposed.version.summary.horizon_days)
        with log_access.opened(models) as database:
            start, end = time_span(since, until)
            found = between(database, start, end)
            past = past_in_log(database, found, live, proposed, horizon_days=horizon_days)
            log_access.note_own(database, "backtest", what=str(strategy), count=len(past.known.y))

    result = run_backtest(live, proposed, past)
    if json:
        say_json(result)
    else:
        show_backtest(result)


def show_backtest(result: "Backtest") -> None:
    _show_both_sides(result)
    _show_waterfall(result["proposed"])
    _show_swaps(result)
    _show_grades(result["proposed"])
    _show_cutoffs(result["proposed"])
    _show_groups(result)
    if result["unreadable_rows"]:
        say(f"\n{result['unreadable_rows']:,} rows could not be read, and are left out.")
    say()
    say("\n".join(result["notes"]))


def _show_both_sides(result: "Backtest") -> None:
    live = _figures_of(result["live"])
    proposed = _figures_of(result["proposed"])
    if live["Offers"] == proposed["Offers"] == figure(None, ","):
        del live["Offers"]
    rows = [(name, live[name], proposed[name]) for name in live]
    table(f"On {result['rows']:,} applications", ("Figure", "Live", "Proposed"), rows)


def _figures_of(side: "Side") -> dict[str, str]:
    shares = side["shares"]
    predicted, defaulted = _default_rates(side["approved"])
    return {
        "Strategy": side["strategy"],
        "Approved": f"{shares['approve']:.1%}",
        "Referred": f"{shares['refer']:.1%}",
        "Declined": f"{shares['decline']:.1%}",
        "Predicted to default": predicted,
        "Defaulted": defaulted,
        "Offers": figure(side.get("offers"), ","),
        "Lent": figure(side["lent"], ",.0f"),
        "Expected loss": figure(side["expected_loss"], ",.0f"),
        "Expected profit": figure(side["expected_profit"], ",.0f"),
        "Profit, where known": figure(side["profit"], ",.0f"),
    }


def _show_waterfall(side: "Side") -> None:
    rows = [
        (
            step["code"],
            step["then"],
            f"{step['first']:,}",
            f"{step['alone']:,}",
            *_count_and_rates(step),
        )
        for step in side["waterfall"]
    ]
    headings = ("Step", "Then", "First", "Alone", "In all", *_RATE_HEADINGS)
    table(
        "What each step catches (First: it decided them. Alone: no other step caught them)",
        headings,
        rows,
        texts=2,
    )


def _show_swaps(result: "Backtest") -> None:
    rows = [
        ("In", *_count_and_rates(result["swapped_in"])),
        ("Out", *_count_and_rates(result["swapped_out"])),
    ]
    table(
        "Approvals that the proposed strategy adds (In) and takes away (Out)",
        ("Swap", "Count", *_RATE_HEADINGS),
        rows,
    )


def _show_grades(side: "Side") -> None:
    has_prices = any(grade.get("break_even_rate") is not None for grade in side["grades"])
    rows = []
    for grade in side["grades"]:
        rates = (grade["rate"], grade["break_even_rate"]) if has_prices else ()
        rows.append((grade["grade"], *_count_and_rates(grade), *(figure(r, ".1%") for r in rates)))
    if rows:
        prices = ("Rate", "Break-even rate") if has_prices else ()
        table("Approvals by grade", ("Grade", "Count", *_RATE_HEADINGS, *prices), rows)


def _show_cutoffs(side: "Side") -> None:
    rows = [
        (
            f"{line['cutoff']:.4g}{' *' if line['is_best'] else ''}",
            f"{line['approval_rate']:.1%}",
            figure(line["expected_profit"], ",.0f"),
            figure(line["profit"], ",.0f"),
        )
        for line in side.get("cutoffs", ())
    ]
    if rows:
        table(
            "Profit at each cutoff, with no review band or offers (* is expected to earn the most)",
            ("Cutoff", "Approved", "Expected profit", "Profit, where known"),
            rows,
        )


def _show_groups(result: "Backtest") -> None:
    rows = [
        (
            group["column"],
            group["group"],
            f"{group['count']:,}",
            f"{group['live']:.1%}",
            f"{group['proposed']:.1%}",
        )
        for group in result["groups"]
    ]
    if rows:
        table("Approval rates", ("Column", "Group", "Count", "Live", "Proposed"), rows, texts=2)


def _count_and_rates(share: "Share") -> tuple[str, str, str]:
    return f"{share['count']:,}", *_default_rates(share)


def _default_rates(share: "Share") -> tuple[str, str]:
    """Give the cells that stand under `_RATE_HEADINGS`."""
    predicted = figure(share["predicted_rate"], ".1%")
    observed = figure(share["default_rate"], ".1%")
    return predicted, f"{observed} of {share['outcomes']:,}" if share["outcomes"] else "-"
