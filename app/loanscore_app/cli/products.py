"""The option `--product`, which every command that has a registry takes.

A command never sees the option. It is given the product's own registry as its `models`.
"""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from loanscore_app.cli import options
from loanscore_app.cli.output import figure, note, say_json, table

_Command = Callable[..., None]
_Product = Annotated[
    str | None,
    Option(metavar="NAME", help="The product to work on, if you have more than one."),
]
_MAY_MAKE_A_PRODUCT = ("train", "restore")
_MAY_PRECEDE_A_PRODUCT = ("audit", "compare", "alternatives")
"""These commands look at a table, which a lender may do before it trains the product."""
_was_given: ContextVar[bool] = ContextVar("was_given", default=False)


def covers_all() -> bool:
    """Whether the command that is running was given no product, so that it may work on them all."""
    return not _was_given.get()


def with_product(command: _Command) -> _Command:
    """Give a command the option, unless it has no registry or takes products in its own way."""
    parameters = inspect.signature(command, eval_str=True).parameters
    has_a_registry = "models" in parameters and parameters["models"].annotation == options.Models
    if not has_a_registry or "product" in parameters:
        return command

    @wraps(command)
    def run(*, context: Context, product: str | None, **given: Any) -> None:
        from loanscore.registry.registry import Registry

        if product is not None:
            given["models"] = _folder_of(given["models"], product, command.__name__)
        is_named = bool(Registry(given["models"]).product)
        _was_given.set(is_named or product is not None)
        # LOANSCORE_CONFIG holds the default product's wording, which is no other product's.
        source = context.get_parameter_source("config")
        if is_named and source and source.name == "ENVIRONMENT":
            given["config"] = None
        command(**given)

    keyword = inspect.Parameter.KEYWORD_ONLY
    keywords = [
        inspect.Parameter("context", keyword, annotation=Context),
        *(parameter.replace(kind=keyword) for parameter in parameters.values()),
        inspect.Parameter("product", keyword, annotation=_Product, default=None),
    ]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return run


def _folder_of(models: Path, product: str, command: str) -> Path:
    from loanscore.registry import products
    from loanscore.registry.registry import PRODUCTS, Registry

    home = Registry(models).home
    name = products.product_name(product)
    known = products.named_products(home)
    if name and name not in known:
        if command in _MAY_PRECEDE_A_PRODUCT:
            return home.root / PRODUCTS / name
        if command in _MAY_MAKE_A_PRODUCT:
            others = f" The others are: {', '.join(known)}." if known else ""
            note(f"{name} is a new product in {home.root}.{others}")
            return products.place_for_product(home, name).root
    return products.existing_product(home, name).root


def products(models: options.Models = options.DEFAULT_MODELS, json: options.Json = False) -> None:
    """List your products, if you have several, and what is live in each."""
    from loanscore.registry.products import all_products, listed_products
    from loanscore.registry.registry import Registry

    registry = Registry(models)
    listed = listed_products(all_products(registry) if covers_all() else [registry])
    if json:
        say_json(listed)
        return
    rows = [
        (
            product["name"],
            product["error"] or product["version"] or "",
            product["model"] or "",
            figure(product["cutoff"], ".3f"),
        )
        for product in listed
    ]
    table("Products", ("Name", "Live version", "Model", "Chosen cutoff"), rows, texts=3)
