"""The commands `versions`, `promote`, `rollback` and `shadow`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options
from loanscore_app.cli.output import figure, say, say_json, table

if TYPE_CHECKING:
    from loanscore.registry.catalogue import Catalogue
    from loanscore.registry.promotion import Promoted
    from loanscore.registry.registry import Deployment

By = Annotated[str | None, Option(metavar="NAME", help="Who approved this. [default: your login]")]
Why = Annotated[str, Option("--why", "--reason", help="Your reason, which is kept in the history.")]

_HEADINGS_OF_A_CHANGE = {
    "at": "When",
    "by": "Who",
    "action": "What",
    "version": "Version",
    "model": "Model",
    "strategy": "Strategy",
    "why": "Why",
}


def versions(models: options.Models = options.DEFAULT_MODELS, json: options.Json = False) -> None:
    """List the versions, what is live, and every change to that."""
    from loanscore.registry.catalogue import catalogue
    from loanscore.registry.registry import Registry

    known = catalogue(Registry(models))
    if json:
        say_json(known)
    elif not known["versions"]:
        say(f"{models} holds no version. Run: loanscore train TABLE --target COLUMN")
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
    by: By = None,
    why: Why = "",
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Put a version or a strategy live. Running services follow within a second or so."""
    from loanscore.registry import promotion
    from loanscore.registry.registry import Registry

    if not (version or model or strategy or cutoff is not None):
        raise InvalidSetting("Give a version, --strategy, --cutoff or --model.")
    promoted = promotion.promote(
        Registry(models),
        options.version_named(version, models),
        model=model,
        cutoff=cutoff,
        strategy_file=strategy,
        share=share,
        accept_new_inputs=accept_new_inputs,
        by=by,
        why=why,
    )
    _announce(promoted)


def rollback(by: By = None, why: Why = "", models: options.Models = options.DEFAULT_MODELS) -> None:
    """Undo the last promotion. If a test is running, only end that."""
    from loanscore.registry import promotion
    from loanscore.registry.registry import Registry

    _announce(promotion.rollback(Registry(models), by=by, why=why))


def shadow(
    version: Annotated[str | None, Argument(help="A version's name, or `latest`.")] = None,
    model: options.Model = None,
    strategy: options.StrategyFile = None,
    off: Annotated[bool, Option("--off", help="Stop shadowing.")] = False,
    by: By = None,
    why: Why = "",
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Score live traffic with a second version or strategy too. /monitoring compares them."""
    from loanscore.registry import promotion
    from loanscore.registry.registry import Registry

    starts_one = bool(version or strategy)
    if (starts_one and off) or not (starts_one or off):
        raise InvalidSetting("Give either a version or --strategy to run in the shadow, or --off.")
    deployment = promotion.set_shadow(
        Registry(models),
        options.version_named(version, models),
        model=model,
        strategy_file=strategy,
        by=by,
        why=why,
    )
    say(f"Shadow: {_described(deployment)}." if deployment else "No shadow is running.")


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
        texts = [str(change.get(key) or "") for key in _HEADINGS_OF_A_CHANGE]
        rows.append([*texts, figure(change["cutoff"], ".3f")])
    headings = [*_HEADINGS_OF_A_CHANGE.values(), "Cutoff"]
    table("Changes", headings, rows, texts=len(_HEADINGS_OF_A_CHANGE))


def _announce(promoted: "Promoted") -> None:
    say(f"Live: {_described(promoted.live)}.")
    if test := promoted.test:
        say(f"Test {test.id}: {_described(test.deployment)}.")
        say(f"It decides {100 * test.share:g}% of the applications that have an id.")
    for line in promoted.notes:
        say(line)


def _described(deployment: "Deployment") -> str:
    model = f"{deployment.version}, model {deployment.model}"
    strategy = deployment.strategy
    if not strategy:
        return f"{model}, at the cutoff that it was trained with"
    at_cutoff = f"{model}, at the chosen cutoff of {strategy.cutoff:g}"
    return at_cutoff if strategy.bare else f"{at_cutoff}, under strategy {strategy.id}"
