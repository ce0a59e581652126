"""The requirement that a second person approves each change to what decides.

A requirement for all products stands in the default product's registry, and so covers later ones.
Each product's own file repeats it, so that an earlier release refuses that file too, and a backup
of one product carries it.
"""

from collections.abc import Callable
from dataclasses import replace

from loanscore.errors import DamagedVersion, NotFound, ProposalRefused
from loanscore.registry.history import Author, Proposal, Requirement
from loanscore.registry.products import all_products
from loanscore.registry.registry import Promotions, Registry


def are_required(registry: Registry, current: Promotions) -> bool:
    """`current` is what this registry's own file says."""
    return bool(current.requirement) or _is_inherited(registry)


def _is_inherited(registry: Registry) -> bool:
    return bool(registry.product) and registry.home.promotions().requirement == "all products"


def with_inherited_requirement(registry: Registry, current: Promotions) -> Promotions:
    """The promotions of a product that may be newer than the requirement for all products."""
    if not _is_inherited(registry):
        return current
    return _with_requirement(current, "this product", Author(why="required for all products"))


def require(registry: Registry, what: Requirement, author: Author) -> list[str]:
    """Require approvals from now on. It returns the faults of any product that is damaged."""
    if not registry.root.is_dir():
        raise NotFound(f"There is no registry at {registry.root}. Check --models.")
    with registry.locked() as current:
        registry.write(_with_requirement(current, what, author))
        if what == "this product":
            return []
        return _change_named_products(
            registry, lambda own: _with_requirement(own, "this product", author)
        )


def _with_requirement(current: Promotions, what: Requirement, author: Author) -> Promotions:
    if current.requirement in (what, "all products"):
        return current
    return replace(current, requirement=what).with_change("require approvals", None, author)


def requirement_to_end(registry: Registry, current: Promotions) -> Requirement:
    """The requirement that a proposal in this registry could end."""
    if _is_inherited(registry):
        raise ProposalRefused(
            "Approvals are required for all products, and can only be ended for them all. So "
            "name no product: run `loanscore approvals end`, or send it to POST /proposals."
        )
    if not current.requirement:
        raise ProposalRefused("Approvals are not required here, so there is nothing to end.")
    return current.requirement


def end(registry: Registry, current: Promotions, author: Author, proposal: Proposal) -> list[str]:
    """Carry out an approved proposal, and return any faults. The caller holds the lock."""

    def without_requirement(own: Promotions) -> Promotions:
        if not own.requirement:
            return own
        ended = replace(own, requirement=None)
        return ended.with_change("end approvals", None, author, proposal=proposal)

    if requirement_to_end(registry, current) != proposal["change"]["ends"]:
        raise ProposalRefused(
            f"The requirement has been widened since {proposal['id']} was proposed. Propose again."
        )
    registry.write(without_requirement(current))
    if current.requirement == "this product":
        return []
    return _change_named_products(registry, without_requirement)


def _change_named_products(home: Registry, change: Callable[[Promotions], Promotions]) -> list[str]:
    """One product that is damaged stops no other, so its fault is only returned."""
    faults = []
    for product in all_products(home)[1:]:
        try:
            with product.locked() as own:
                product.write(change(own))
        except DamagedVersion as error:
            faults.append(f"The product {product.product} was left as it is. {error}")
    return faults
