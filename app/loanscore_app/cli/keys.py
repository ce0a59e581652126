"""`keys`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from loanscore_app.cli import options as o
from loanscore_app.cli.log import log_of
from loanscore_app.cli.output import figure, note, say, table
from loanscore_app.errors import LogUnavailable

if TYPE_CHECKING:
    from loanscore_app.service.keys import Keys

commands = Typer(
    help="Make, list, rotate and revoke API keys.", no_args_is_help=True, rich_markup_mode=None
)
ExpiresIn = Annotated[
    float | None, Option(min=0, max=36_500, metavar="DAYS", help="[default: never]")
]


@commands.command()
def create(
    name: str,
    scope: Annotated[
        list[str] | None,
        Option(help="score, read, review, metrics or admin. Repeatable. [default: score]"),
    ] = None,
    expires_in: ExpiresIn = None,
    rate: Annotated[
        float | None, Option(min=0.001, help="The most requests a second, in each worker.")
    ] = None,
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Print a new key. From the first one on, every caller needs a key."""
    say(
        _keys(models).create(
            name,
            [part for given in scope or ["score"] for part in given.split(",")],
            days=expires_in,
            rate=rate,
        )
    )
    note("Only its hash is stored, so copy it now. Send it as: Authorization: Bearer KEY")


@commands.command()
def rotate(
    name: str,
    grace: Annotated[
        float, Option(min=0, max=8760, metavar="HOURS", help="How long the old key still works.")
    ] = 24,
    expires_in: Annotated[
        float | None, Option(min=0, max=36_500, metavar="DAYS", help="[default: as the old one]")
    ] = None,
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Print a new key with the same name, scopes, rate and length of life."""
    say(_keys(models).rotate(name, grace_hours=grace, days=expires_in))
    note(f"Copy it now. The old key works for at most {grace:g} hours more.")


@commands.command("list")
def list_keys(models: o.Models = o.DEFAULT_MODELS) -> None:
    """List the stored keys."""
    rows = [
        (
            k.name,
            ", ".join(k.scopes),
            k.created_at,
            k.expires_at or "",
            k.revoked_at or "",
            figure(k.rate, "g"),
        )
        for k in _keys(models).stored()
    ]
    table("Keys", ("Name", "Scopes", "Made", "Expires", "Revoked", "Rate"), rows, texts=5)


@commands.command()
def revoke(name: str, models: o.Models = o.DEFAULT_MODELS) -> None:
    """Refuse a key from the next request on."""
    from loanscore_app.log.removals import note_revocations

    revoked = _keys(models).revoke(name)
    say(f"Revoked {name}." if revoked else f"{name} was revoked already.")
    # The log keeps a record too, so that the revocation outlives the loss of keys.json.
    with closing(log_of(models, migrate=False)) as database:
        try:
            if database.exists:
                note_revocations(database, [key.digest for key in revoked])
        except LogUnavailable as error:
            note(f"The key is refused, but the log has no record of that. {error}")


def _keys(models: Path) -> "Keys":
    from loanscore.registry.registry import Registry
    from loanscore_app.service.keys import Keys

    return Keys(Registry(models))
