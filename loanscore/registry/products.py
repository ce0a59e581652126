"""A lender's products. Each has a registry of its own, inside that of the default product."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from typing_extensions import TypedDict

from loanscore.errors import InvalidSetting, LoanscoreError, NotFound, quoted
from loanscore.files import hand_over
from loanscore.names import suggestion
from loanscore.registry.registry import PRODUCTS, PRODUCTS_MARK, Registry

DEFAULT = "default"
"""What users call the default product. In the code and in the log, its name is empty."""
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


def product_name(given: str) -> str:
    """The name under which a product is stored. Letter case does not count."""
    name = given.strip().lower()
    if not _NAME.fullmatch(name):
        raise InvalidSetting(
            f"{quoted(given)} cannot be a product's name. Use up to 40 letters from a to z, "
            "digits, - and _, as in car-loans."
        )
    return "" if name == DEFAULT else name


def shown_name(product: str) -> str:
    return product or DEFAULT


def named_products(home: Registry) -> list[str]:
    """The names of all products but the default one, in order."""
    folder = home.root / PRODUCTS
    if not os.path.lexists(folder / PRODUCTS_MARK):
        return []
    names = (path.name for path in folder.iterdir() if path.is_dir())
    return sorted(name for name in names if _NAME.fullmatch(name) and name != DEFAULT)


def all_products(home: Registry) -> list[Registry]:
    """Every product's registry. The default product's comes first, even if it is empty."""
    return [home, *(Registry(_folder_of(home, name)) for name in named_products(home))]


class ListedProduct(TypedDict):
    """A product, and what its registry has live."""

    name: str
    version: str | None
    model: str | None
    cutoff: float | None
    error: str | None


def listed_products(registries: Sequence[Registry]) -> list[ListedProduct]:
    """The default product is left out if it has no version, unless there is no other."""
    in_use = [registry for registry in registries if registry.product or registry.names()]
    return [_listed(registry) for registry in in_use or registries]


def _listed(registry: Registry) -> ListedProduct:
    name = shown_name(registry.product)
    listed = ListedProduct(name=name, version=None, model=None, cutoff=None, error=None)
    try:
        live = registry.live()
    except LoanscoreError as error:
        return listed | {"error": str(error)}
    cutoff = live.strategy.cutoff if live.strategy else None
    return listed | {"version": live.version, "model": live.model, "cutoff": cutoff}


def existing_product(home: Registry, name: str) -> Registry:
    """The registry of a product that there is. `name` is as `product_name` gives it."""
    if not name:
        return home
    known = named_products(home)
    if name not in known:
        raise NotFound(
            f"{home.root} has no product {name!r}{suggestion(name, known)}. It has: "
            f"{', '.join([DEFAULT, *known])}. To make one, run: loanscore train TABLE "
            f"--product {name}"
        )
    return Registry(_folder_of(home, name))


def place_for_product(home: Registry, name: str) -> Registry:
    """The registry of a product that may be new. The product exists once that is `create`d."""
    if not name:
        return home
    folder = home.root / PRODUCTS
    mark = folder / PRODUCTS_MARK
    if not mark.exists():
        home.create()
        if folder.exists() and any(path != mark for path in folder.iterdir()):
            raise InvalidSetting(f"{folder} is needed for products. Move what it holds elsewhere.")
        folder.mkdir(exist_ok=True)
        mark.write_text("Each folder here is the registry of one of loanscore's products.\n")
        for path in (folder, mark):
            hand_over(path, home.owned)
    return Registry(_folder_of(home, name))


def _folder_of(home: Registry, name: str) -> Path:
    return home.root / PRODUCTS / name
