"""Markdown and card lines, parsed once and written in a platform's own markup."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from core.base.urls import is_linkable
from core.contracts.cards import (
    Block,
    Card,
    Fields,
    Line,
    Link,
    Mention,
    Prose,
    Span,
    Styled,
    Text,
    Verbatim,
)

Wrap = Callable[[str], str]
_WIDEST_TABLE = 60
_DEEPEST = 20
_LONGEST = 100_000
_SPARE_CELLS = 500


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """`escape`, `code`, `code_block` and `verbatim` take literal text; the others take markup."""

    escape: Wrap
    code: Wrap
    code_block: Callable[[str, str], str]
    """Takes the text and its language."""
    bold: Wrap
    italic: Wrap
    strike: Wrap
    quote: Wrap
    link: Callable[[str, str], str]
    """Takes the label's markup and the literal URL."""
    mention: Callable[[Mention], str]
    verbatim: Wrap | None = None
    """For content under decision, where a quote would not show it exactly."""


def render_message(card: Card, dialect: Dialect) -> str:
    title = render_line((Styled(card.title, "bold"),), dialect)
    blocks = (render_block(block, dialect) for block in card.blocks)
    footer = "\n".join(render_line(line, dialect) for line in card.footer)
    return "\n\n".join(filter(None, [title, *blocks, footer]))


def render_block(block: Block, dialect: Dialect) -> str:
    match block:
        case Text(spans):
            return render_line(spans, dialect)
        case Prose(markdown):
            return render_markdown(markdown, dialect)
        case Verbatim(text) if dialect.verbatim:
            return dialect.verbatim(text)
        case Verbatim(text):
            return dialect.quote(dialect.escape(text)) if text else ""
    return render_fields(block, dialect)


def shorten(text: str, units: int) -> str:
    """Counts UTF-16 units, as platforms do. Half a surrogate pair, which none takes, is lost."""
    encoded = text.encode("utf-16-le", "replace")
    if len(encoded) <= 2 * units:
        return encoded.decode("utf-16-le")
    return encoded[: 2 * units - 2].decode("utf-16-le", "ignore").rstrip() + "…"


def render_line(line: Line, dialect: Dialect) -> str:
    return "".join(_span(span, dialect) for span in line)


def render_fields(fields: Fields, dialect: Dialect) -> str:
    return "\n".join(
        f"{dialect.bold(dialect.escape(f'{label}:'))} {dialect.escape(value)}"
        for label, value in fields.pairs
    )


def render_markdown(markdown: str, dialect: Dialect) -> str:
    tokens = parse_within_limits(_parser(), markdown)
    if tokens is None:
        return dialect.escape(markdown)
    return _blocks(SyntaxTreeNode(tokens).children, dialect, "\n\n", False)


def parse_within_limits(parser: MarkdownIt, markdown: str) -> list[Token] | None:
    """None for text that has to be shown as it was written."""
    if len(markdown) > _LONGEST or _most_cells(markdown) > len(markdown) + _SPARE_CELLS:
        return None
    tokens = parser.parse(markdown)
    flat = [part for token in tokens for part in token.children or [token]]
    # The parser drops blocks nested this deep, and deep emphasis overflows the stack.
    too_deep = max(accumulate(part.nesting for part in flat), default=0) >= _DEEPEST
    # Each use of a reference repeats its address and title.
    repeated = sum(len(str(value)) for part in flat for value in part.attrs.values())
    return None if too_deep or repeated > 20 * len(markdown) else tokens


def _most_cells(markdown: str) -> int:
    """The parser fills up each short row of a table, so a kilobyte can make 50,000 cells."""
    cells = columns = 0
    for line in re.split(r"\r\n?|\n", markdown):
        if not line.strip(" \t"):
            columns = 0
        elif not line.strip(" \t>|:-"):
            columns = max(columns, line.count("|"))
        cells += columns
    return cells


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _span(span: Span, dialect: Dialect) -> str:
    match span:
        case Link(text, url):
            return _link(dialect.escape(text), url, dialect)
        case Styled(text, "code"):
            return dialect.code(text)
        case Styled(text, style):
            wrap = dialect.bold if style == "bold" else dialect.strike
            return "\n".join(_wrap_trimmed(dialect.escape(row), wrap) for row in text.split("\n"))
        case Mention():
            return dialect.mention(span)
    return dialect.escape(span)


def _wrap_trimmed(markup: str, wrap: Wrap) -> str:
    # Markers next to a space are not read as markers.
    inner = markup.strip()
    return markup.replace(inner, wrap(inner), 1) if inner else markup


def _link(label: str, url: str, dialect: Dialect) -> str:
    if is_linkable(url):
        return dialect.link(label or dialect.escape(url), url)
    spelled = dialect.escape(url.removeprefix("mailto:"))
    return label if spelled in ("", label) else f"{label} ({spelled})"


def _blocks(nodes: Sequence[SyntaxTreeNode], dialect: Dialect, gap: str, quoted: bool) -> str:
    return gap.join(filter(None, (_block(node, dialect, quoted) for node in nodes)))


def _block(node: SyntaxTreeNode, dialect: Dialect, quoted: bool) -> str:
    match node.type:
        case "heading":
            return _wrap_trimmed(_inline(node, dialect, frozenset({"strong"})), dialect.bold)
        case "fence" | "code_block":
            language = node.info.split()[0] if node.info.strip() else ""
            text = node.content.removesuffix("\n")
            return dialect.code_block(text, language) if text.strip() else ""
        case "blockquote":
            # No platform nests quotes.
            inner = _blocks(node.children, dialect, "\n\n", True)
            return inner if quoted or not inner else dialect.quote(inner)
        case "bullet_list" | "ordered_list":
            return _list(node, dialect, 0)
        case "table":
            return _table(node, dialect)
        case "hr":
            return "──────"
    return _inline(node, dialect)


def _list(node: SyntaxTreeNode, dialect: Dialect, depth: int) -> str:
    rows = []
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        marker = f"{number}." if node.type == "ordered_list" else "•◦"[depth % 2]
        parts = [
            _list(child, dialect, depth + 1)
            if child.type.endswith("_list")
            else _block(child, dialect, True)
            for child in item.children
        ]
        # A code block's opening marker has to start its line.
        gap = " " if item.children and item.children[0].type == "paragraph" else "\n"
        rows.append("    " * depth + dialect.escape(marker) + gap + "\n".join(parts))
    return "\n".join(rows)


def _table(node: SyntaxTreeNode, dialect: Dialect) -> str:
    cells = [row.children for part in node.children for row in part.children]
    rows = [[_bare(cell) for cell in row] for row in cells]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    has_links = any(inner.type == "link" for inner in node.walk())
    if len(rows) == 1 or (sum(widths) + 2 * len(widths) <= _WIDEST_TABLE and not has_links):
        rows.insert(1, ["─" * width for width in widths])
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return dialect.code_block("\n".join(lines), "")
    # A wide table wraps into nonsense on a phone, so each row becomes a short record.
    return "\n\n".join(
        "\n".join(
            f"{dialect.bold(dialect.escape(f'{label}:'))} {_inline(cell, dialect)}"
            for label, cell in zip(rows[0], row, strict=True)
        )
        for row in cells[1:]
    )


def _bare(node: SyntaxTreeNode) -> str:
    return "".join(map(_bare, node.children)) if node.children else node.content


def _inline(node: SyntaxTreeNode, dialect: Dialect, inside: frozenset[str] = frozenset()) -> str:
    match node.type:
        case "text":
            return dialect.escape(node.content)
        case "code_inline":
            # Platforms differ on code inside other formatting, and some refuse it.
            return dialect.escape(node.content) if inside else dialect.code(node.content)
        case "softbreak" | "hardbreak":
            return "\n"
    wrap = {"strong": dialect.bold, "em": dialect.italic, "s": dialect.strike}.get(node.type)
    kind = "link" if node.type == "image" else node.type
    within = inside | {kind} if wrap or kind == "link" else inside
    inner = "".join(_inline(child, dialect, within) for child in node.children)
    if kind in inside:
        return inner
    if kind == "link":
        return _link(inner, str(node.attrs.get("href") or node.attrs.get("src") or ""), dialect)
    return _wrap_trimmed(inner, wrap) if wrap else inner
