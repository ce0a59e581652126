"""Importing this does the work that every command would repeat. Forked commands inherit it.

Tests that must see a command start from nothing use the installed script instead.
"""

import gc
import importlib
import multiprocessing
import pkgutil
from pathlib import Path

import uvicorn._subprocess

from loanscore.registry.loading import load_from_registry

_PACKAGES = ("loanscore", "loanscore_training", "loanscore_app")
_NOT_FOR_IMPORT = ("__main__", ".migrations.", ".cluster")
_LIBRARIES = ("psycopg", "pytest", "sqlalchemy.dialects.postgresql.psycopg", "uvloop")
"""A forked process imports its parent's main script again, and that script imports pytest."""

gc.disable()
for library in _LIBRARIES:
    importlib.import_module(library)
for package in _PACKAGES:
    folders = importlib.import_module(package).__path__
    for module in pkgutil.walk_packages(folders, f"{package}."):
        if not any(part in module.name for part in _NOT_FOR_IMPORT):
            importlib.import_module(module.name)

# Deciding once with each model of a stored version loads the kernels.
_sample = load_from_registry(Path(__file__).parent / "formats" / "1")
for model in _sample.version.models:
    _sample.decider(model).warm()

# uvicorn would start each of several workers in a new interpreter.
uvicorn._subprocess.spawn = multiprocessing.get_context("fork")

# A child's collections would otherwise walk, and so copy, all that it has inherited.
gc.freeze()
gc.enable()
