"""Cards, Markdown and diffs as HTML. This is the only place where text becomes markup."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from core.base.diff import Piece
from core.base.screening import show_invisible
from core.base.urls import is_linkable
from core.contracts.cards import Block, Line, Link, Mention, Prose, Span, Styled, Text, Verbatim

_TAGS = {"bold": "strong", "code": "code", "strike": "del", "removed": "del", "added": "ins"}
_GAP = re.compile(r"\[MISSING[^\]\n]{0,1200}\]", re.IGNORECASE)
_DEEPEST = 20


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_linkable(url)


# An image would be fetched unasked, and its address could carry data out.
_markdown = _Markdown("commonmark", {"html": False, "breaks": True})
_markdown.enable(["table", "strikethrough"]).disable("image")


def prose(text: str) -> Markup:
    tokens = _markdown.parse(text)
    flat = (part for token in tokens for part in token.children or [token])
    if max(accumulate(part.nesting for part in flat), default=0) >= _DEEPEST:
        # The parser drops whatever is nested this deep.
        return block(Verbatim(text))
    _fit_into_page(tokens)
    html = _markdown.renderer.render(tokens, _markdown.options, {})
    return Markup('<div class="prose">{}</div>').format(Markup(html))


def _fit_into_page(tokens: Sequence[Token]) -> None:
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            # A model's headings are not part of the page's own outline.
            token.attrs = {"class": f"heading {token.tag}"} if token.nesting > 0 else {}
            token.tag = "p"
        elif style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).removeprefix("text-align:")


def _tagged(kind: str, text: str) -> Markup:
    return Markup("<{0}>{1}</{0}>").format(_TAGS[kind], text)


def _span(span: Span) -> Markup:
    match span:
        case Link(text, url) if is_linkable(url):
            return Markup('<a href="{}">{}</a>').format(url, text)
        case Link(text, url):
            return escape(f"{text} ({url})")
        case Styled(text, style):
            return _tagged(style, text)
        case Mention(_, name):
            return escape(name)
    return escape(span)


def line(spans: Line) -> Markup:
    return Markup().join(map(_span, spans))


def literal(text: str) -> Markup:
    """Character for character, with the gaps that a crew marked standing out."""
    return Markup(_GAP.sub(r"<mark>\g<0></mark>", str(escape(text))))


def block(part: Block) -> Markup:
    match part:
        case Text(spans):
            return Markup('<p class="text">{}</p>').format(line(spans))
        case Prose(text):
            return prose(text)
        case Verbatim(text):
            return Markup('<div class="verbatim">{}</div>').format(literal(text))
    row = Markup("<div><dt>{}</dt><dd>{}</dd></div>")
    rows = Markup().join(row.format(label, literal(value)) for label, value in part.pairs)
    return Markup('<dl class="fields">{}</dl>').format(rows)


def diff(pieces: Iterable[Piece]) -> Markup:
    shown = ((kind, show_invisible(text)) for kind, text in pieces)
    html = Markup().join(text if kind == "same" else _tagged(kind, text) for kind, text in shown)
    return Markup('<div class="verbatim diff">{}</div>').format(html)
