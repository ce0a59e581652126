"""How the commands show promotions and proposals."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from loanscore_app.cli import options
from loanscore_app.cli.backtesting import show_backtest
from loanscore_app.cli.output import say, say_json, table, wrapped

if TYPE_CHECKING:
    from loanscore.registry.deployment import Deployment
    from loanscore.registry.evidence import Evidence
    from loanscore.registry.history import Proposal, Signature
    from loanscore.registry.planning import Promoted
    from loanscore.registry.proposals import Proposed
    from loanscore_app.service.proposing import ShownProposal


def announce(promoted: "Promoted") -> None:
    say(f"Live: {described(promoted.live)}.")
    if test := promoted.test:
        say(f"Test {test.id}: {described(test.deployment)}.")
        say(f"It decides {100 * test.share:g}% of the applications that have an id.")
    for line in promoted.notes:
        say(line)


def described(deployment: "Deployment") -> str:
    model = f"{deployment.version}, model {deployment.model}"
    strategy = deployment.strategy
    if not strategy:
        return f"{model}, at the cutoff that it was trained with"
    at_cutoff = f"{model}, at the chosen cutoff of {strategy.cutoff:g}"
    return at_cutoff if strategy.bare else f"{at_cutoff}, under strategy {strategy.id}"


def who(signature: "Signature") -> str:
    """The name that was given and, where they are other names, the key and the login."""
    by = signature["by"]
    names = {"key": signature.get("key"), "login": signature.get("login")}
    others = [f"{kind} {name}" for kind, name in names.items() if name and name != by]
    return f"{by} ({', '.join(others)})" if others else by


def announce_proposal(proposed: "Proposed", models: Path, *, as_json: bool) -> None:
    from loanscore.registry.registry import Registry
    from loanscore_app.service.proposing import shown_as_new

    proposal = shown_as_new(Registry(models), proposed.proposal)
    if as_json:
        say_json(proposal)
        return
    show_proposal(proposal, models)
    say()
    say("You had proposed that already." if proposed.is_repeat else "Nothing has changed yet.")
    command = f"loanscore approvals approve {proposal['id']} --key KEY"
    say(f"Next, somebody else runs: {command}{options.naming_the_registry(models)}")


def what_it_does(proposal: "Proposal", models: Path) -> str:
    from loanscore.registry.products import named_products
    from loanscore.registry.registry import Registry

    change = proposal["change"]
    deployment = change["deployment"]
    if not deployment:
        ends_for_many = change["ends"] == "all products" and named_products(Registry(models))
        return "stop requiring approvals" + (" for all products" if ends_for_many else "")
    if change["action"] == "end test":
        return "end the test on live traffic"
    what = f"{deployment['version']}, model {deployment['model']}"
    if deployment["cutoff"]:
        what += f", cutoff {deployment['cutoff']:g}"
    if "strategy" in deployment:
        what += f", strategy {deployment['strategy']}"
    if change["share"]:
        return f"test {what}, on {100 * change['share']:g}% of applications"
    return f"promote {what}"


def show_proposal(proposal: "ShownProposal", models: Path) -> None:
    say(f"Proposal {proposal['id']}: {what_it_does(proposal, models)}.")
    _show_signature("Proposed", proposal)
    if settled := proposal["settled"]:
        has_lapsed = proposal["state"] == "lapsed"
        act = "Lapsed through a change" if has_lapsed else proposal["state"].capitalize()
        _show_signature(act, settled)
    if not proposal["evidence"]:
        say("Its evidence is missing or damaged. Restore it from a backup.")
    elif proposal["change"]["deployment"]:
        _show_evidence(proposal["evidence"])


def _show_signature(act: str, signature: "Signature") -> None:
    # A reason is kept to one line, so that it cannot pass for a part of the evidence.
    line = f"{act} by {who(signature)} at {signature['at']}."
    if signature["why"]:
        line += f" Why: {signature['why']}"
    say(" ".join(line.split()))


def _show_evidence(evidence: "Evidence") -> None:
    rows = [
        (one["what"], _as_text(one["live"]), _as_text(one["proposed"]))
        for one in evidence["differences"]
    ]
    if rows:
        table("What would change", ("Setting", "Live", "Proposed"), rows, texts=3)
    if evidence["backtest"]:
        show_backtest(evidence["backtest"])
    else:
        say(f"\nThere is no back-test. {evidence['why_no_backtest']}")
    _show_list("The report's worries", evidence["worries"])
    say(f"\nUndescribed inputs: {', '.join(evidence['undescribed']) or 'none'}")
    if evidence["notes"]:
        _show_list("Once it is approved", evidence["notes"])


def _show_list(title: str, sentences: list[str]) -> None:
    say(f"\n{title}")
    for sentence in sentences or ["None."]:
        say(wrapped(sentence, indent="- ", hanging="  "))


def _as_text(setting: object) -> str:
    if setting is None:
        return ""
    if isinstance(setting, float):
        return f"{setting:.10g}"
    return setting if isinstance(setting, str) else json.dumps(setting, ensure_ascii=False)
