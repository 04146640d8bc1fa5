"""Styled runs of literal text, written as mrkdwn where that is exact and else as rich text.

mrkdwn cannot escape its own markers, and rich text is a tree, not a string. So the shared
renderer writes a small tagged form, which is read back here into runs.
"""

import html
import re
from dataclasses import dataclass, field, replace
from typing import Any

from adapters.markup import Dialect

TAGGED = Dialect(
    escape=html.escape,
    code=lambda text: f"<code>{html.escape(text)}</code>",
    code_block=lambda text, _: f"<preformatted>{html.escape(text)}</preformatted>",
    bold="<bold>{}</bold>".format,
    italic="<italic>{}</italic>".format,
    strike="<strike>{}</strike>".format,
    quote="<quote>{}</quote>".format,
    link=lambda label, url: f"<link {html.escape(url)}>{label}</link>",
    mention=lambda who: f"<user {html.escape(who.user)}>{html.escape(who.name) or '@'}</user>",
)

_TOKEN = re.compile(r"<(/?)(\w+) ?([^>]*)>|([^<]+)")
_MARKERS = {"code": "`", "strike": "~", "italic": "_", "bold": "*"}
_READ_AS_MARKUP = re.compile(r"[*~`]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:[\w+'-]+:")
_LOST_AT_LINE_START = re.compile(r"^(?:[^\S\n]|&gt;)", re.MULTILINE)
_BARE_URL = re.compile(r"(https?://\w[^\s<>|]*[^\s<>|.,;:!?)\]'\"])")


@dataclass(frozen=True)
class Run:
    text: str
    styles: tuple[str, ...] = ()
    url: str = ""
    user: str = ""


@dataclass
class Passage:
    kind: str
    """One of "section", "quote" and "preformatted", as rich text names them."""
    runs: list[Run] = field(default_factory=list)


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def read_tagged(markup: str) -> list[Passage]:
    passages: list[Passage] = []
    inside: list[tuple[str, str]] = []
    for closing, tag, value, text in _TOKEN.findall(markup):
        if closing:
            inside.pop()
        elif tag:
            inside.append((tag, html.unescape(value)))
        else:
            tags = dict(inside)
            kind = next((name for name in ("preformatted", "quote") if name in tags), "section")
            if not passages or passages[-1].kind != kind:
                passages.append(Passage(kind))
            styles = tuple(style for style in _MARKERS if style in tags)
            run = Run(html.unescape(text), styles, tags.get("link", ""), tags.get("user", ""))
            passages[-1].runs.append(run)
    return [passage for passage in map(_trimmed, passages) if passage.runs]


def _trimmed(passage: Passage) -> Passage:
    # Slack starts each passage on a new line by itself.
    filled = [index for index, run in enumerate(passage.runs) if run.text.strip("\n")]
    if not filled:
        return Passage(passage.kind)
    runs = passage.runs[filled[0] : filled[-1] + 1]
    runs[0] = replace(runs[0], text=runs[0].text.lstrip("\n"))
    runs[-1] = replace(runs[-1], text=runs[-1].text.rstrip("\n"))
    return Passage(passage.kind, runs)


def link_bare_urls(passage: Passage) -> Passage:
    """Slack would do this only together with turning a bare @channel into a ping."""
    runs = []
    for run in passage.runs:
        literal = run.url or "code" in run.styles or passage.kind == "preformatted"
        for index, piece in enumerate([run.text] if literal else _BARE_URL.split(run.text)):
            if piece:
                runs.append(replace(run, text=piece, url=piece if index % 2 else run.url))
    return Passage(passage.kind, runs)


def unstyled(passages: list[Passage]) -> str:
    return "\n".join("".join(map(_reference, passage.runs)) for passage in passages)


def _reference(run: Run) -> str:
    if run.user:
        return f"<@{escape(run.user)}>"
    if run.url:
        target = re.sub(r"[|\s]", lambda found: f"%{ord(found[0]):02X}", escape(run.url))
        return f"<{target}>" if run.text == run.url else f"<{target}|{escape(run.text)}>"
    return escape(run.text)


def exact_mrkdwn(passages: list[Passage]) -> str | None:
    """None if Slack might show the mrkdwn differently from how it is meant."""
    if [passage.kind for passage in passages] != ["section"]:
        return None
    runs = passages[0].runs
    written = ""
    for run, following in zip(runs, [*runs[1:], Run(" ")], strict=True):
        if _READ_AS_MARKUP.search(run.text) or (run.url and "\n" in run.text):
            return None
        if not run.styles:
            written += _reference(run)
            continue
        apart = written[-1:] in " \n(" and following.text[0] in " \n.,:;)" and not following.styles
        simple = len(run.styles) == 1 and run.text == run.text.strip() and "\n" not in run.text
        if not (apart and simple) or run.url or following.url or following.user:
            return None
        marker = _MARKERS[run.styles[0]]
        written += f"{marker}{_reference(run)}{marker}"
    return None if _LOST_AT_LINE_START.search(written) or not written.strip() else written


def rich_text(passages: list[Passage]) -> dict[str, Any]:
    return {
        "type": "rich_text",
        "elements": [
            {"type": f"rich_text_{passage.kind}", "elements": list(map(_element, passage.runs))}
            for passage in passages
        ],
    }


def _element(run: Run) -> dict[str, Any]:
    if run.user:
        return {"type": "user", "user_id": run.user}
    element: dict[str, Any] = {"type": "text", "text": run.text}
    if run.url:
        element |= {"type": "link", "url": run.url}
    if run.styles:
        element["style"] = dict.fromkeys(run.styles, True)
    return element
