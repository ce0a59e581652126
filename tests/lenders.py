"""A lender with several products, for tests."""

import shutil

from loanscore.registry.products import place_for_product
from loanscore.registry.registry import Registry

_NOT_A_PRODUCTS_OWN = shutil.ignore_patterns("*.joblib", "log", "products", "keys.json")


def add_product(models, name, like):
    """Make a product as a copy of a registry. Even the names of their versions are then alike."""
    folder = place_for_product(Registry(models), name).root
    return Registry(shutil.copytree(like, folder, ignore=_NOT_A_PRODUCTS_OWN, dirs_exist_ok=True))


def with_products(like, models, *names):
    for name in ("", *names):
        add_product(models, name, like)
    return models


def bearer(key):
    return {"Authorization": f"Bearer {key}"}
