import re
import subprocess
from urllib.parse import unquote

import pytest

from tests.books import ROOT
from tests.manual import PAGES, anchors, empty_cells, links

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def linked_file(page, link):
    path = unquote(link.partition("#")[0])
    return (page.parent / path).resolve() if path else page


@each_page
def test_every_link_and_anchor_leads_somewhere(page):
    for link in links(page):
        if "://" in link:
            continue
        file, anchor = linked_file(page, link), link.partition("#")[2]
        assert file.exists(), link
        assert not anchor or anchor in anchors(file), link


@each_page
def test_no_table_leaves_a_cell_empty(page):
    assert empty_cells(page) == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {linked_file(index, link) for link in links(index)}
    assert set(ROOT.glob("docs/**/*.md")) - listed == {index}


def test_every_page_that_the_source_names_exists():
    command = ["git", "grep", "-Ioh", r"docs/[a-z/-]*\.md", "--", ".", ":!tests/formats"]
    named = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.split()
    if not named:
        pytest.skip("this is no git checkout")
    assert [name for name in set(named) if not (ROOT / name).exists()] == []


def test_the_reference_names_every_command():
    import typer.main

    from loanscore_app.cli.main import cli

    reference = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    for name, command in typer.main.get_command(cli).commands.items():
        for whole_name in [f"{name} {own}" for own in getattr(command, "commands", ())] or [name]:
            assert re.search(rf"`(loanscore )?{whole_name}\b", reference), whole_name
