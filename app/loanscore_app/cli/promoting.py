"""`versions`, `promote`, `rollback` and `shadow`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import InvalidSetting
from loanscore_app.cli import options as o
from loanscore_app.cli.output import figure, say, say_json, table

if TYPE_CHECKING:
    from loanscore.registry.registry import Deployment

By = Annotated[str | None, Option(metavar="NAME", help="Who approved this. [default: your login]")]
Why = Annotated[str, Option("--why", "--reason", help="Why, for the record.")]


def versions(models: o.Models = o.DEFAULT_MODELS, json: o.Json = False) -> None:
    """List the versions, what is live, and every change to that."""
    from loanscore.registry.catalogue import catalogue
    from loanscore.registry.registry import Registry

    known = catalogue(Registry(models))
    if json:
        say_json(known)
    elif not known["versions"]:
        say(f"{models} holds no version. Run: loanscore train TABLE --target COLUMN")
    else:
        deployed = (("shadow", known["shadow"]), ("live", known["live"]))
        roles = {d["version"]: (role, d["model"]) for role, d in deployed if d}
        rows = []
        for v in known["versions"]:
            role, model = roles.get(v["version"], ("", v.get("champion", "")))
            auc = figure(v.get("aucs", {}).get(model), ".3f")
            source = ", recalibrated on ".join(
                filter(None, [v.get("table"), v.get("recalibrated_on")])
            )
            rows.append((v["version"], role, v.get("error") or source, model, auc))
        table("Versions", ("Version", "Role", "Table", "Model", "Test AUC"), rows, texts=4)
        keys = ("at", "by", "action", "version", "model", "strategy", "why")
        changes = [
            (*(str(change.get(key) or "") for key in keys), figure(change["cutoff"], ".3f"))
            for change in known["history"]
        ]
        table(
            "Changes",
            ("When", "Who", "What", "Version", "Model", "Strategy", "Why", "Cutoff"),
            changes,
            texts=7,
        )


def promote(
    version: Annotated[str | None, Argument(help="[default: the live one]")] = None,
    model: o.Model = None,
    strategy: o.StrategyFile = None,
    cutoff: Annotated[float | None, Option(help="Decline from this probability up.")] = None,
    accept_new_inputs: Annotated[
        bool,
        Option(
            "--accept-new-inputs", "--yes", "-y", help="Accept new inputs, and dropped settings."
        ),
    ] = False,
    by: By = None,
    why: Why = "",
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Put a version or a strategy live. Running services follow within a second or so."""
    from loanscore.registry import promotion
    from loanscore.registry.registry import Registry

    if not (version or model or strategy or cutoff is not None):
        raise InvalidSetting("Give a version, --strategy, --cutoff or --model.")
    promoted = promotion.promote(
        Registry(models),
        version,
        model=model,
        cutoff=cutoff,
        strategy_file=strategy,
        is_protected=o.is_protected,
        accept_new_inputs=accept_new_inputs,
        by=by,
        why=why,
    )
    _announce(*promoted)


def rollback(by: By = None, why: Why = "", models: o.Models = o.DEFAULT_MODELS) -> None:
    """Undo the last promotion."""
    from loanscore.registry import promotion
    from loanscore.registry.registry import Registry

    _announce(*promotion.rollback(Registry(models), by=by, why=why))


def shadow(
    version: Annotated[str | None, Argument()] = None,
    model: o.Model = None,
    strategy: o.StrategyFile = None,
    off: Annotated[bool, Option("--off", help="Stop shadowing.")] = False,
    by: By = None,
    why: Why = "",
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Score live traffic with a second version or strategy too. /monitoring compares them."""
    from loanscore.registry import promotion
    from loanscore.registry.registry import Registry

    if off == bool(version or strategy):
        raise InvalidSetting("Give either a version or --strategy to run in the shadow, or --off.")
    chosen = promotion.set_shadow(
        Registry(models),
        version,
        model=model,
        strategy_file=strategy,
        is_protected=o.is_protected,
        by=by,
        why=why,
    )
    say(f"Shadow: {_described(chosen)}." if chosen else "No shadow is running.")


def _announce(live: "Deployment", notes: list[str]) -> None:
    say("\n".join([f"Live: {_described(live)}.", *notes]))


def _described(live: "Deployment") -> str:
    cutoff = (
        f"the chosen cutoff of {live.strategy.cutoff:g}"
        if live.strategy
        else "the cutoff that it was trained with"
    )
    more = (
        f", under strategy {live.strategy.id}" if live.strategy and not live.strategy.bare else ""
    )
    return f"{live.version}, model {live.model}, at {cutoff}{more}"
