"""The commands under `keys`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore.errors import AccessDenied, InvalidSetting
from loanscore_app.cli import options
from loanscore_app.cli.help_pages import command_group
from loanscore_app.cli.log_access import log_of
from loanscore_app.cli.output import figure, note, say, table
from loanscore_app.cli.products import covers_all
from loanscore_app.errors import LogUnavailable

if TYPE_CHECKING:
    from loanscore_app.service.keys import Keys
    from loanscore_app.service.proposing import Holder

_LONGEST_LIFE_DAYS = 100 * 365
_LONGEST_GRACE_HOURS = 365 * 24

commands = command_group("Make, list, rotate and revoke API keys.")
Name = Annotated[str, Argument(help="The key's name, which the log records with each use of it.")]


@commands.command()
def create(
    name: Name,
    scope: Annotated[
        list[str] | None,
        Option(
            help="What the key may do: score, read, review, propose, approve, metrics or admin. "
            "Repeatable. [default: score]"
        ),
    ] = None,
    expires_in: Annotated[
        float | None,
        Option(
            min=0,
            max=_LONGEST_LIFE_DAYS,
            metavar="DAYS",
            help="The key stops working after this many days. [default: never]",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        Option(
            min=0.001, help="The most requests a second that each worker accepts from this key."
        ),
    ] = None,
    product: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Limit the key to this product. Repeatable. [default: all]"),
    ] = None,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Make a key and print it. Once any key exists, every caller needs one."""
    # The option may be repeated, and each of its values may hold several scopes.
    scopes = ",".join(scope or ["score"]).split(",")
    products = _products_of_new_key(product, models)
    secret = _keys_in(models).create(name, scopes, days=expires_in, rate=rate, products=products)
    say(secret)
    note("Copy this key now, since it cannot be shown again. Send it as: Authorization: Bearer KEY")


@commands.command()
def rotate(
    name: Name,
    grace: Annotated[
        float,
        Option(
            min=0,
            max=_LONGEST_GRACE_HOURS,
            metavar="HOURS",
            help="How long the old key still works.",
        ),
    ] = 24,
    expires_in: Annotated[
        float | None,
        Option(
            min=0,
            max=_LONGEST_LIFE_DAYS,
            metavar="DAYS",
            help="The new key stops working after this many days. [default: as the old key]",
        ),
    ] = None,
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Replace a key with a new one of the same name and scopes, and print it."""
    _require_only_for_the_product(name, models)
    secret = _keys_in(models).rotate(name, grace_hours=grace, days=expires_in)
    say(secret)
    note(f"Copy it now. The old key works for at most {grace:g} hours more.")


@commands.command("list")
def list_keys(models: options.Models = options.DEFAULT_MODELS) -> None:
    """List the stored keys."""
    from loanscore.registry.registry import Registry

    product = Registry(models).product
    keys = [key for key in _keys_in(models).stored() if covers_all() or key.covers(product)]
    columns = {
        "Name": [key.name for key in keys],
        "Scopes": [", ".join(key.scopes) for key in keys],
        "Products": [", ".join(key.products or ["all"]) for key in keys],
        "Made": [key.created_at for key in keys],
        "Expires": [key.expires_at or "" for key in keys],
        "Revoked": [key.revoked_at or "" for key in keys],
        "Rate": [figure(key.rate, "g") for key in keys],
    }
    if not any(key.products for key in keys):
        del columns["Products"]
    table("Keys", list(columns), zip(*columns.values(), strict=True), texts=len(columns) - 1)


@commands.command()
def revoke(name: Name, models: options.Models = options.DEFAULT_MODELS) -> None:
    """Stop a key from working, at once."""
    from loanscore_app.log.removals import note_revocations

    _require_only_for_the_product(name, models)
    revoked = _keys_in(models).revoke(name)
    say(f"Revoked {name}." if revoked else f"{name} was revoked already.")
    # The log keeps a record too, so that the revocation outlives the loss of keys.json.
    with closing(log_of(models, migrate=False)) as database:
        try:
            if database.exists:
                note_revocations(database, [key.digest for key in revoked])
        except LogUnavailable as error:
            note(f"The key is revoked, but the log could not record that. {error}")


def _products_of_new_key(given: list[str] | None, models: Path) -> list[str]:
    from loanscore.registry.products import named_products, product_name
    from loanscore.registry.registry import Registry

    registry = Registry(models)
    if given is None:
        return [registry.product] if registry.product else []
    names = [product_name(name) for name in ",".join(given).split(",")]
    for name in names:
        if name and name not in named_products(registry.home):
            note(f"There is no product {name} yet. The key will work for it once there is.")
    return names


def _require_only_for_the_product(name: str, models: Path) -> None:
    """A key is rotated or revoked as a whole, which somebody who names a product may not mean."""
    from loanscore.registry.products import shown_name
    from loanscore.registry.registry import Registry

    if covers_all():
        return
    product = shown_name(Registry(models).product)
    in_force = [key for key in _keys_in(models).stored() if key.name == name and not key.revoked_at]
    if any(key.products != (product,) for key in in_force):
        raise InvalidSetting(
            f"The key {name} is not for {product} alone. To change it for all of its products, "
            "leave out --product."
        )


def _keys_in(models: Path) -> "Keys":
    from loanscore.registry.registry import Registry
    from loanscore_app.service.keys import Keys

    return Keys(Registry(models))


def holder_of(models: Path, secret: str | None, by: str | None, why: str) -> "Holder":
    """Whoever has given this key to a command, if it is in force."""
    from loanscore.registry.registry import Registry
    from loanscore_app.service.proposing import Holder, key_with_secret

    if not secret:
        raise AccessDenied("This needs a key in your own name. Give --key, or set LOANSCORE_KEY.")
    registry = Registry(models)
    return Holder(registry, key_with_secret(registry, secret), by=by, why=why)
