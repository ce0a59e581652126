"""`keys`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from loanscore_app.cli import options as o
from loanscore_app.cli.output import note, say, table

if TYPE_CHECKING:
    from loanscore_app.service.keys import Keys

commands = Typer(
    help="Make, list and revoke API keys.", no_args_is_help=True, rich_markup_mode=None
)


@commands.command()
def create(
    name: str,
    scope: Annotated[
        list[str] | None, Option(help="score, read or admin. Repeatable. [default: score]")
    ] = None,
    models: o.Models = o.DEFAULT_MODELS,
) -> None:
    """Print a new key. From the first one on, every caller needs a key."""
    say(
        _keys(models).create(
            name, [part for given in scope or ["score"] for part in given.split(",")]
        )
    )
    note("Only its hash is stored, so copy it now. Send it as: Authorization: Bearer KEY")


@commands.command("list")
def list_keys(models: o.Models = o.DEFAULT_MODELS) -> None:
    """List the stored keys."""
    rows = [
        (k.name, ", ".join(k.scopes), k.created_at, k.revoked_at or "")
        for k in _keys(models).stored()
    ]
    table("Keys", ("Name", "Scopes", "Made", "Revoked"), rows, texts=4)


@commands.command()
def revoke(name: str, models: o.Models = o.DEFAULT_MODELS) -> None:
    """Refuse a key from the next request on."""
    _keys(models).revoke(name)
    say(f"Revoked {name}.")


def _keys(models: Path) -> "Keys":
    from loanscore.registry.registry import Registry
    from loanscore_app.service.keys import Keys

    return Keys(Registry(models))
