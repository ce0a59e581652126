"""pyproject.toml lists what the source imports, and nothing that it does not need."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.books import ROOT

SOURCE_FOLDERS = ("loanscore", "training/loanscore_training", "app/loanscore_app")
NEEDED_BUT_NOT_IMPORTED = {
    # The service serves its copy of Swagger UI's files, which it finds by the package's name.
    "fastapi-offline",
    # uvicorn runs on it wherever it is installed.
    "uvloop",
}
# The extra `dask` brings this, and only --scheduler imports it.
OPTIONAL_MODULES = {"distributed"}


def name_of(requirement):
    """Give a distribution's name in its one standard spelling, without extras or versions."""
    name = re.match(r"[\w.-]+", requirement)[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return {name_of(requirement) for requirement in project["dependencies"]}


def modules_imported_by(file):
    """Give the top-level name of each import, those inside functions too."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def imported():
    modules = set()
    for folder in SOURCE_FOLDERS:
        for file in (ROOT / folder).rglob("*.py"):
            modules.update(modules_imported_by(file))
    our_own = {(ROOT / folder).name for folder in SOURCE_FOLDERS}
    others = modules - our_own - sys.stdlib_module_names - OPTIONAL_MODULES
    distributions = packages_distributions()
    return {name_of(name) for module in others for name in distributions.get(module, [module])}


def test_the_dependencies_are_what_the_source_imports_and_those_stated_here():
    in_source = imported()
    assert declared() == in_source | NEEDED_BUT_NOT_IMPORTED
    assert in_source.isdisjoint(NEEDED_BUT_NOT_IMPORTED)


def test_every_dependency_is_pinned():
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    pinned = {name_of(line) for line in lines if "==" in line}
    assert declared() <= pinned
