"""`backtest`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore_app.cli import log
from loanscore_app.cli import options as o
from loanscore_app.cli.output import figure, note_left_out, say, say_json, table

if TYPE_CHECKING:
    from loanscore.offline.backtest import Backtest, Share, Side


@o.shared_options
def backtest(
    strategy: Annotated[Path, Argument(metavar="FILE", help="The strategy.")],
    reading: o.Reading,
    applications: Annotated[
        Path | None, Argument(metavar="[TABLE]", help="[default: the log]")
    ] = None,
    target: Annotated[str | None, Option(metavar="COL", help="The table's outcome.")] = None,
    version: Annotated[str | None, Option(help="Try it with another version.")] = None,
    model: o.Model = None,
    since: log.Since = None,
    until: log.Until = None,
    models: o.Models = o.DEFAULT_MODELS,
    json: o.Json = False,
) -> None:
    """Run a strategy on past applications, beside the live one."""
    from loanscore.offline.backtest import backtest as run
    from loanscore.registry.loading import load_from_registry
    from loanscore_app.log.lookup import between
    from loanscore_app.log.past import past_in_log
    from loanscore_training.data.sources import read_loans
    from loanscore_training.evaluation.past_table import past_in

    loaded = load_from_registry(models)
    live, loaded = loaded.decider(), load_from_registry(models, name=version) if version else loaded
    proposed = loaded.decider(model, loaded.strategy_in(strategy, model, o.is_protected))
    if applications:
        options = replace(reading.options(), expected=tuple(proposed.schema.names))
        sheet = read_loans(applications, options)
        note_left_out(sheet)
        past = past_in(sheet, live, proposed, target)
    else:
        with log.opened(models) as database:
            past = past_in_log(database, between(database, *log.span(since, until)), live, proposed)
            log.note_own(database, "backtest", what=str(strategy), count=len(past.known.y))
    (say_json if json else _show)(run(live, proposed, past))


def _rates(share: "Share") -> tuple[str, str, str]:
    predicted, observed = (
        figure(share["predicted_rate"], ".1%"),
        figure(share["default_rate"], ".1%"),
    )
    return f"{share['count']:,}", predicted, f"{observed} of {share['outcomes']:,}"


def _figures(side: "Side") -> list[str]:
    money = (side["lent"], side["expected_loss"], side["expected_profit"], side["profit"])
    shares = (f"{side['shares'][name]:.1%}" for name in ("approve", "refer", "decline"))
    return [
        side["strategy"],
        *shares,
        *_rates(side["approved"])[1:],
        *(figure(m, ",.0f") for m in money),
    ]


def _show(result: "Backtest") -> None:
    live, proposed, rates = result["live"], result["proposed"], ("Predicted", "Defaulted")
    names = ["Strategy", "Approved", "Referred", "Declined", "Predicted to default", "Defaulted"]
    names += ["Lent", "Expected loss", "Expected profit", "Profit, where known"]
    table(
        f"On {result['rows']:,} applications",
        ("", "Live", "Proposed"),
        zip(names, _figures(live), _figures(proposed), strict=True),
    )
    steps = [
        (step["code"], step["then"], f"{step['first']:,}", f"{step['alone']:,}", *_rates(step))
        for step in proposed["waterfall"]
    ]
    table(
        "What each step catches",
        ("Step", "Then", "First", "Alone", "In all", *rates),
        steps,
        texts=2,
    )
    swaps = [("In", *_rates(result["swapped_in"])), ("Out", *_rates(result["swapped_out"]))]
    table("Approvals that are swapped", ("", "Count", *rates), swaps)
    if grades := [(grade["grade"], *_rates(grade)) for grade in proposed["grades"]]:
        table("Approvals by grade", ("Grade", "Count", *rates), grades)
    if groups := [
        (g["column"], g["group"], f"{g['count']:,}", f"{g['live']:.1%}", f"{g['proposed']:.1%}")
        for g in result["groups"]
    ]:
        table("Approval rates", ("Column", "Group", "Count", "Live", "Proposed"), groups, texts=2)
    if result["unreadable_rows"]:
        say(f"\n{result['unreadable_rows']:,} rows could not be read, and are left out.")
    say("\n" + "\n".join(result["notes"]))
