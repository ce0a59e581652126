"""The commands `versions`, `promote`, `rollback` and `shadow`."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import InvalidSetting, LoanscoreError
from loanscore_app.cli import options
from loanscore_app.cli.keys import holder_of
from loanscore_app.cli.log_access import log_of
from loanscore_app.cli.output import figure, note, say, say_json, table
from loanscore_app.cli.promoting_output import announce, announce_proposal, described, who

if TYPE_CHECKING:
    from loanscore.deciding.decider import Decider
    from loanscore.offline.backtest import Backtest
    from loanscore.registry.catalogue import Catalogue
    from loanscore.registry.history import Change


def versions(models: options.Models = options.DEFAULT_MODELS, json: options.Json = False) -> None:
    """List the versions, what is live, and every change to that."""
    from loanscore.registry.catalogue import catalogue
    from loanscore.registry.registry import Registry

    known = catalogue(Registry(models))
    if json:
        say_json(known)
    elif not known["versions"]:
        command = f"loanscore train TABLE --target COLUMN{options.naming_the_registry(models)}"
        advice = Registry(models).advice_to_name_a_product()
        say(advice or f"{models} holds no version. Run: {command}")
    else:
        _show_versions(known)
        _show_tests(known)
        _show_changes(known)


def promote(
    version: options.VersionOrLive = None,
    model: options.Model = None,
    strategy: options.StrategyFile = None,
    cutoff: options.Cutoff = None,
    share: Annotated[
        float | None,
        Option(help="Only test it, by letting it decide this share of applications, such as 0.1."),
    ] = None,
    accept_new_inputs: Annotated[
        bool,
        Option(
            "--accept-new-inputs",
            "--yes",
            "-y",
            help="Go ahead even if callers must send new fields, or the version drops a setting.",
        ),
    ] = False,
    key: options.Key = None,
    by: options.By = None,
    why: options.Why = "",
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Put a version or a strategy live. Running services follow within a second or so.

    Where approvals are required, it only proposes the change.
    """
    from loanscore.registry import promotion
    from loanscore.registry.history import Author
    from loanscore.registry.live_tests import listed_test
    from loanscore.registry.proposals import Proposed
    from loanscore.registry.registry import Registry

    if not (version or model or strategy or cutoff is not None):
        raise InvalidSetting("Give a version, --strategy, --cutoff or --model.")
    author = holder_of(models, key, by, why).author("propose") if key else Author(by=by, why=why)
    result = promotion.promote(
        Registry(models),
        version,
        model=model,
        cutoff=cutoff,
        strategy_file=strategy,
        share=share,
        accept_new_inputs=accept_new_inputs,
        author=author,
        backtester=partial(_backtest_on_the_log, models, f"{author.key} (command)"),
    )
    if isinstance(result, Proposed):
        announce_proposal(result, models, as_json=json)
    elif json:
        test = listed_test(result.test) if result.test else None
        live = result.live.as_json()
        say_json({"proposal": None, "live": live, "test": test, "notes": result.notes})
    else:
        announce(result)


def rollback(
    key: options.Key = None,
    by: options.By = None,
    why: options.Why = "",
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Undo the last promotion. If a test is running, only end that. It needs no approval."""
    from loanscore.registry import promotion
    from loanscore.registry.history import Author
    from loanscore.registry.registry import Registry

    registry = Registry(models)
    author = Author(by=by, why=why, key=_name_if_valid(models, key) if key else None)
    announce(promotion.rollback(registry, author))


def shadow(
    version: Annotated[str | None, Argument(help="A version's name, or `latest`.")] = None,
    model: options.Model = None,
    strategy: options.StrategyFile = None,
    off: Annotated[bool, Option("--off", help="Stop shadowing.")] = False,
    by: options.By = None,
    why: options.Why = "",
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Score live traffic with a second version or strategy too. /monitoring compares them."""
    from loanscore.registry import promotion
    from loanscore.registry.history import Author
    from loanscore.registry.registry import Registry

    starts_one = bool(version or strategy)
    if (starts_one and off) or not (starts_one or off):
        raise InvalidSetting("Give either a version or --strategy to run in the shadow, or --off.")
    deployment = promotion.set_shadow(
        Registry(models),
        version,
        model=model,
        strategy_file=strategy,
        author=Author(by=by, why=why),
    )
    say(f"Shadow: {described(deployment)}." if deployment else "No shadow is running.")


def _name_if_valid(models: Path, secret: str) -> str | None:
    """A rollback may be urgent, so a bad key does not stop it."""
    from loanscore.registry.registry import Registry
    from loanscore_app.service.proposing import key_with_secret

    try:
        return key_with_secret(Registry(models), secret).name
    except LoanscoreError as error:
        note(f"Only your login will be recorded. {error}")
        return None


def _backtest_on_the_log(
    models: Path, reader: str, live: "Decider", proposed: "Decider"
) -> "Backtest":
    """The log is opened only here, so that a promotion that needs no approval never touches it."""
    from loanscore_app.service.proposing import backtest_on_the_log
    from loanscore_app.settings import service_settings

    with closing(log_of(models)) as database:
        return backtest_on_the_log(
            database, live, proposed, settings=service_settings(), who=reader
        )


def _show_versions(known: "Catalogue") -> None:
    live = known["live"]
    in_shadow = known["shadow"]
    in_test = known["test"]["deployment"] if known["test"] else None
    rows = []
    # A damaged version has an `error`, and lacks the other keys.
    for version in known["versions"]:
        name = version["version"]
        if live and live["version"] == name:
            role = "live"
            model = live["model"]
        elif in_test and in_test["version"] == name:
            role = "test"
            model = in_test["model"]
        elif in_shadow and in_shadow["version"] == name:
            role = "shadow"
            model = in_shadow["model"]
        else:
            role = ""
            model = version.get("champion", "")
        tables = filter(None, [version.get("table"), version.get("recalibrated_on")])
        source = version.get("error") or ", recalibrated on ".join(tables)
        auc = version.get("aucs", {}).get(model)
        rows.append((name, role, source, model, figure(auc, ".3f")))
    table("Versions", ("Version", "Role", "Table", "Model", "Test AUC"), rows, texts=4)


def _show_tests(known: "Catalogue") -> None:
    rows = []
    for test in known["tests"]:
        tried = test["deployment"]
        when = (test["started_at"], test["ended_at"] or "running")
        what = (tried["version"], tried["model"], tried.get("strategy", ""))
        figures = (figure(tried["cutoff"], ".3f"), f"{100 * test['share']:g}%")
        rows.append((test["id"], *when, *what, *figures))
    if rows:
        headings = ("Test", "Started", "Ended", "Version", "Model", "Strategy", "Cutoff", "Share")
        table("Tests on live traffic", headings, rows, texts=6)


def _show_changes(known: "Catalogue") -> None:
    rows = []
    for change in known["history"]:
        subject = (change["version"] or "", change["model"] or "", change.get("strategy", ""))
        act = (change["at"], _who_changed(change), change["action"])
        rows.append((*act, *subject, change["why"], figure(change["cutoff"], ".3f")))
    headings = ("When", "Who", "What", "Version", "Model", "Strategy", "Why", "Cutoff")
    table("Changes", headings, rows, texts=7)


def _who_changed(change: "Change") -> str:
    if "proposal" not in change:
        return who(change)
    return f"{who(change)}, approving {change['proposal']} of {change['proposed_by']}"
