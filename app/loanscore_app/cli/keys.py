"""The commands under `keys`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from loanscore_app.cli import options
from loanscore_app.cli.help_pages import command_group
from loanscore_app.cli.log import log_of
from loanscore_app.cli.output import figure, note, say, table
from loanscore_app.errors import LogUnavailable

if TYPE_CHECKING:
    from loanscore_app.service.keys import Keys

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
            help="What the key may do: score, read, review, metrics or admin. Repeatable. "
            "[default: score]"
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
    models: options.Models = options.DEFAULT_MODELS,
) -> None:
    """Make a key and print it. Once any key exists, every caller needs one."""
    # The option may be repeated, and each of its values may hold several scopes.
    scopes = ",".join(scope or ["score"]).split(",")
    secret = _keys_in(models).create(name, scopes, days=expires_in, rate=rate)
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
    secret = _keys_in(models).rotate(name, grace_hours=grace, days=expires_in)
    say(secret)
    note(f"Copy it now. The old key works for at most {grace:g} hours more.")


@commands.command("list")
def list_keys(models: options.Models = options.DEFAULT_MODELS) -> None:
    """List the stored keys."""
    rows = [
        (
            key.name,
            ", ".join(key.scopes),
            key.created_at,
            key.expires_at or "",
            key.revoked_at or "",
            figure(key.rate, "g"),
        )
        for key in _keys_in(models).stored()
    ]
    table("Keys", ("Name", "Scopes", "Made", "Expires", "Revoked", "Rate"), rows, texts=5)


@commands.command()
def revoke(name: Name, models: options.Models = options.DEFAULT_MODELS) -> None:
    """Stop a key from working, at once."""
    from loanscore_app.log.removals import note_revocations

    revoked = _keys_in(models).revoke(name)
    say(f"Revoked {name}." if revoked else f"{name} was revoked already.")
    # The log keeps a record too, so that the revocation outlives the loss of keys.json.
    with closing(log_of(models, migrate=False)) as database:
        try:
            if database.exists:
                note_revocations(database, [key.digest for key in revoked])
        except LogUnavailable as error:
            note(f"The key is revoked, but the log could not record that. {error}")


def _keys_in(models: Path) -> "Keys":
    from loanscore.registry.registry import Registry
    from loanscore_app.service.keys import Keys

    return Keys(Registry(models))
