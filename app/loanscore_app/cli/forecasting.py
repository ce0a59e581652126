"""The command `forecast`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import log_access, options
from loanscore_app.cli.option_groups import Reading, with_option_groups
from loanscore_app.cli.output import figure, note, say, say_json, table, wrapped

if TYPE_CHECKING:
    from loanscore.lifetime.scenario import Scenario
    from loanscore_app.forecast.figures import Expected, Forecast, Part

_MONTHS_SHOWN = 12
_PART_HEADINGS = (
    *("Loans", "Balance"),
    *("Defaults, 12 months", "Loss, 12 months"),
    *("Defaults, life", "Loss, life", "Assumed"),
)
_APART = {
    "in_default": "In default, and not written off",
    "cured": "Defaulted earlier, and not past due now",
    "dropped": "Dropped off the tape",
    "past_term": "Past their term",
}


@with_option_groups
def forecast(
    reading: Reading,
    scenario: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A table of dates with the economy's series, or with a column named multiple. "
            "Or one multiple of the hazard, such as 1.5.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", help="Write a row for each month, grade and vintage to this table."),
    ] = None,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Forecast the open loans' defaults and losses, for twelve months and for life."""
    from loanscore.registry.loading import load_from_registry
    from loanscore.registry.registry import Registry
    from loanscore.tables.writing import write_table
    from loanscore_app.forecast.forecast import project
    from loanscore_app.served_models import ServedModels

    if out and scenario and out.resolve() == Path(scenario).resolve():
        raise InvalidSetting(f"{out} is the scenario. Write the forecast to another file.")
    live = load_from_registry(models).decider()
    with log_access.opened(models) as database:
        projection = project(
            database,
            live=live,
            version_of=ServedModels(Registry(models), None).version,
            scenario_after=partial(_scenario, scenario, reading),
        )
        result = projection.summary()
        what = result["scenario"] or "no scenario"
        log_access.note_own(database, "forecast", what=what, count=result["open_loans"])
    if out:
        write_table(projection.table(), out)
    if json:
        say_json(result)
        return
    _show(result)
    if out:
        note(f"Wrote each month, grade and vintage to {out}.")


def _scenario(given: str | None, reading: Reading, as_of: int) -> "Scenario":
    from loanscore.lifetime.scenario import Scenario, constant_multiple, read_scenario

    if given is None:
        return Scenario()
    try:
        multiple = float(given)
    except ValueError:
        return read_scenario(Path(given), reading.options(), as_of=as_of)
    return constant_multiple(multiple)


def _show(result: "Forecast") -> None:
    if result["open_loans"]:
        under = f", under {result['scenario']}" if result["scenario"] else ""
        say(f"Open loans at the end of {result['as_of']}: {result['open_loans']:,}{under}.")
        _show_expected(result)
        _show_apart(result)
        say()
    for sentence in result["notes"]:
        say(wrapped(sentence))


def _show_expected(result: "Forecast") -> None:
    grades = [(part["grade"] or "None", *_of_part(part)) for part in result["by_grade"]]
    has_grades = any(part["grade"] for part in result["by_grade"])
    rows = [*(grades if has_grades else ()), ("All", *_of_part(result))]
    table("Expected defaults and losses", ("Grade", *_PART_HEADINGS), rows)
    if not result["loans"]:
        return
    vintages = [(part["vintage"], *_of_part(part)) for part in result["by_vintage"]]
    table("By vintage", ("Vintage", *_PART_HEADINGS), vintages)
    months = [
        (month["month"], *_defaults_and_loss(month), f"{month['assumed_share']:.0%}")
        for month in result["by_month"][:_MONTHS_SHOWN]
    ]
    table("The next twelve months", ("Month", "Defaults", "Loss", "Assumed"), months)


def _show_apart(result: "Forecast") -> None:
    rows = [
        (
            label,
            f"{exposure['loans']:,}",
            f"{exposure['balance']:,.0f}",
            figure(exposure["loss_if_all_default"], ",.0f"),
        )
        for why, label in _APART.items()
        if (exposure := result["apart"][why])["loans"]
    ]
    if rows:
        headings = ("Which", "Loans", "Balance", "Loss if all default")
        table("Open loans that are not in the figures above", headings, rows)


def _of_part(part: "Part") -> tuple[str, ...]:
    return (
        f"{part['loans']:,}",
        f"{part['balance']:,.0f}",
        *_defaults_and_loss(part["twelve_months"]),
        *_defaults_and_loss(part["lifetime"]),
        f"{part['lifetime']['assumed_share']:.0%}",
    )


def _defaults_and_loss(expected: "Expected") -> tuple[str, str]:
    return f"{expected['defaults']:,.1f}", figure(expected["loss"], ",.0f")
