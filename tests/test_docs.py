"""A reader who follows a link arrives, and every page can be reached."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
CHANGELOG = ROOT / "CHANGELOG.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))
_MARKDOWN = MarkdownIt("commonmark").enable("table")


def links(page):
    """The file and the anchor of each relative link and image."""
    for block in _MARKDOWN.parse(page.read_text()):
        for token in block.children or ():
            target = token.attrGet("href") or token.attrGet("src")
            if target and not (parts := urlsplit(target)).scheme and not parts.netloc:
                path = page.parent / unquote(parts.path) if parts.path else page
                yield path.resolve(), unquote(parts.fragment)


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens, seen = _MARKDOWN.parse(page.read_text()), []
    for at, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(part.content for part in tokens[at + 1].children)
            slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            yield f"{slug}-{seen.count(slug)}" if slug in seen else slug
            seen.append(slug)


def broken_links(page):
    return [
        f"{path.name}#{anchor}" if anchor else path.name
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


@pytest.mark.parametrize("page", [README, CHANGELOG, *PAGES], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert broken_links(page) == []


def test_a_missing_file_image_or_heading_is_noticed(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# The `run` step\n\n## Again\n\n## Again\n\n[a](#the-run-step) [b](a.md#again-1) "
        "[c](#gone) [d](b.md) ![e](e.png) `[f](code.md)` [g](https://shop.example/g)"
    )

    assert broken_links(page) == ["a.md#gone", "b.md", "e.png"]


def test_the_readme_links_every_page():
    linked = {path for path, _ in links(README)}

    assert [page.name for page in PAGES if page.resolve() not in linked] == []


def test_the_contributing_page_names_every_make_target():
    targets = re.findall(r"^([a-z][a-z-]*):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = re.findall(r"`make ([a-z-]+)", (ROOT / "docs" / "contributing.md").read_text())

    assert set(named) == set(targets)
