"""The commands under `approvals`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from loanscore.errors import DamagedVersion, NotFound
from loanscore_app.cli import options
from loanscore_app.cli.help_pages import command_group
from loanscore_app.cli.keys import holder_of
from loanscore_app.cli.output import finish, note, say, say_json, table
from loanscore_app.cli.products import covers_all
from loanscore_app.cli.promoting_output import (
    announce,
    announce_proposal,
    show_proposal,
    what_it_does,
    who,
)

if TYPE_CHECKING:
    from loanscore.registry.proposals import Settled
    from loanscore.registry.registry import Registry

commands = command_group("Have a second person approve each change to what is live.")
ProposalId = Annotated[str, Argument(metavar="ID", help="The proposal's id, such as p-1a2b3c4d.")]


@commands.command()
def require(
    by: options.By = None, why: options.Why = "", models: options.Models = options.DEFAULT_MODELS
) -> None:
    """From now on, have `promote` only propose."""
    from loanscore.registry import approvals
    from loanscore.registry.history import Author
    from loanscore.registry.products import all_products
    from loanscore.registry.registry import Registry

    registry = Registry(models)
    author = Author(by=by, why=why)
    faults = approvals.require(registry, "all products" if covers_all() else "this product", author)
    covered = all_products(registry) if covers_all() else [registry]
    for_which = " for all products, and for any later one" if len(covered) > 1 else ""
    say(f"Approvals are required{for_which}. `promote` now only proposes.")
    say("A rollback needs no approval, and can go back to what was live before this.")
    for product in covered:
        # The default product of a lender with several may be unused.
        if product.names() or len(covered) == 1:
            _warn_if_nobody_could_approve(product)
    finish(faults)


@commands.command()
def end(
    key: options.Key = None,
    by: options.By = None,
    why: options.Why = "",
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Propose to require approvals no longer."""
    from loanscore.registry import proposals
    from loanscore.registry.registry import Registry

    holder = holder_of(models, key, by, why)
    draft = proposals.drafted_end(Registry(models), holder.author("propose"))
    announce_proposal(holder.submit(draft), models, as_json=json)


@commands.command("list")
def list_proposals(
    models: options.Models = options.DEFAULT_MODELS, json: options.Json = False
) -> None:
    """List the proposals, oldest first."""
    from loanscore.registry import approvals
    from loanscore.registry.products import named_products
    from loanscore.registry.registry import Registry
    from loanscore_app.service.proposing import listed

    registry = Registry(models)
    proposals = listed(registry)
    if json:
        say_json(proposals)
        return
    is_required = approvals.are_required(registry, registry.promotions())
    say("Approvals are required." if is_required else "Approvals are not required.")
    rows = [
        (one["id"], one["state"], one["at"], who(one), what_it_does(one, models), one["why"])
        for one in proposals
    ]
    if rows:
        table("Proposals", ("Id", "State", "When", "Who", "What", "Why"), rows, texts=6)
    else:
        has_others = covers_all() and named_products(registry)
        say(f"Nothing has been proposed{' for the default product' if has_others else ''}.")
    if covers_all():
        _note_other_products(registry)


@commands.command()
def show(
    proposal_id: ProposalId,
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Show what a proposal would change, and its evidence."""
    from loanscore.registry.proposals import find
    from loanscore.registry.registry import Registry
    from loanscore_app.service.proposing import shown

    models = _folder_with(proposal_id, models)
    registry = Registry(models)
    proposal = shown(registry, find(registry, registry.promotions(), proposal_id))
    if json:
        say_json(proposal)
    else:
        show_proposal(proposal, models)


@commands.command()
def approve(
    proposal_id: ProposalId,
    key: options.Key = None,
    by: options.By = None,
    why: options.Why = "",
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Put somebody else's proposal into force."""
    models = _folder_with(proposal_id, models)
    _report(holder_of(models, key, by, why).approve(proposal_id), models, as_json=json)


@commands.command()
def reject(
    proposal_id: ProposalId,
    key: options.Key = None,
    by: options.By = None,
    why: options.Why = "",
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Turn a proposal down."""
    models = _folder_with(proposal_id, models)
    _report(holder_of(models, key, by, why).reject(proposal_id), models, as_json=json)


@commands.command()
def withdraw(
    proposal_id: ProposalId,
    key: options.Key = None,
    by: options.By = None,
    why: options.Why = "",
    models: options.Models = options.DEFAULT_MODELS,
    json: options.Json = False,
) -> None:
    """Take back a proposal of your own."""
    models = _folder_with(proposal_id, models)
    _report(holder_of(models, key, by, why).withdraw(proposal_id), models, as_json=json)


def _folder_with(proposal_id: str, models: Path) -> Path:
    """The registry of the product that has a proposal, so that its id alone is enough."""
    from loanscore.registry.products import all_products
    from loanscore.registry.proposals import find
    from loanscore.registry.registry import Registry

    for product in all_products(Registry(models)) if covers_all() else ():
        with suppress(NotFound, DamagedVersion):
            find(product, product.promotions(), proposal_id)
            return product.root
    return models


def _report(settled: "Settled", models: Path, *, as_json: bool) -> None:
    from loanscore.registry.registry import Registry
    from loanscore_app.service.proposing import shown

    proposal = settled.proposal
    if as_json:
        say_json(shown(Registry(models), proposal))
    elif settled.is_repeat:
        say(f"You had {proposal['state']} {proposal['id']} already, so nothing has changed.")
    else:
        say(f"{proposal['state'].capitalize()} {proposal['id']}.")
        if settled.promoted:
            announce(settled.promoted)
        elif proposal["state"] == "approved":
            say("Approvals are no longer required.")
    finish(settled.faults)


def _warn_if_nobody_could_approve(registry: "Registry") -> None:
    from loanscore_app.service.proposing import has_two_people

    if has_two_people(registry):
        return
    to_what = f" to {registry.product}" if registry.product else ""
    command = "loanscore keys create NAME --scope propose --scope approve"
    note(
        f"Warning: no two keys could propose and approve a change{to_what}, so none can be made "
        f"yet. For each of two people, run: {command}{options.naming_the_registry(registry.root)}"
    )


def _note_other_products(home: "Registry") -> None:
    from loanscore.registry.products import all_products

    for product in all_products(home)[1:]:
        try:
            is_waiting = any(one["state"] == "open" for one in product.promotions().proposals)
        except DamagedVersion as error:
            note(str(error))
            continue
        if is_waiting:
            command = f"loanscore approvals list{options.naming_the_registry(product.root)}"
            say(f"Something is open for {product.product}. See: {command}")
