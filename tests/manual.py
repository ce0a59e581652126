"""The manual's pages, as tests read them: their links, tables and commands."""

import re
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.books import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("models/*.md")])
_MARKDOWN = MarkdownIt("commonmark").enable("table")


class Example(NamedTuple):
    commands: str
    output: str | None
    """What the page says that they print, if it says."""


def tokens(page):
    return _MARKDOWN.parse(page.read_text("utf-8"))


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    return [
        token.attrs.get("href") or token.attrs["src"]
        for token in inline
        if token.type in ("link_open", "image")
    ]


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    found = []
    parsed = tokens(page)
    for opening, heading in pairwise(parsed):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            repeats = sum(bool(re.fullmatch(rf"{anchor}(-\d+)?", other)) for other in found)
            found.append(f"{anchor}-{repeats}" if anchor in found else anchor)
    return found


def empty_cells(page):
    """The line of each row of a table that has an empty cell."""
    lines = []
    parsed = tokens(page)
    for opening, content in pairwise(parsed):
        if opening.type == "tr_open":
            line = opening.map[0] + 1
        if opening.type in ("td_open", "th_open") and not content.content.strip():
            lines.append(line)
    return lines


def examples(page):
    """Each `sh` block, with the block of `text` or `json` that comes before the next one."""
    found = []
    for token in tokens(page):
        if token.type == "fence" and token.info == "sh":
            found.append(Example(token.content, None))
        elif token.type == "fence" and token.info in ("text", "json"):
            assert found[-1].output is None, f"{page.name} shows two outputs for one block"
            found[-1] = found[-1]._replace(output=token.content)
    return found
