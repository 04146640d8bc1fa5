"""Discord's Markdown: how to write it, and how to keep text from being read as it."""

import re
from functools import partial
from urllib.parse import quote

from adapters.markup import Dialect
from core.chat.cards import Mention

BLANK = "** **"
"""Shows as nothing, but Discord does not trim it as it does white space."""

_SPECIAL = re.compile(
    r"""
      (?P<url> https?://[^\s<>]* )
    | (?P<inner_underscore> (?<=[A-Za-z0-9]) _ (?=[A-Za-z0-9]) )
    | [\\*_~|`]
    | <(?![ ])
    | (?<=\]) \(
    | @(?=everyone|here)
    | :(?=// | (?!\d\d:)[\w+-]+: )
    | ^[ \t]* (?: > | \#(?=\#{0,2}\s) | -(?=\#?\s) )
    | ^[ \t]*\d+ \.(?=\s)
    """,
    re.VERBOSE | re.MULTILINE,
)


def escape(text: str, *, every_underscore: bool = True) -> str:
    def defuse(found: re.Match[str]) -> str:
        if found["url"]:
            return _literal_url(found[0])
        if found["inner_underscore"] and not every_underscore:
            return "_"
        return f"{found[0][:-1]}\\{found[0][-1]}"

    return _SPECIAL.sub(defuse, text)


def _literal_url(word: str) -> str:
    """Inside a bare URL a backslash shows, so a URL is either bracketed or made no link at all."""
    url = word.rstrip(".,:;!?\"')]")
    if url.endswith("://") or re.search(r"[*`|\\]", url):
        return re.sub(r"[\\*_~|`:(@]", r"\\\g<0>", word)
    return f"<{url}>{word[len(url) :]}"


def could_close_italics(markup: str) -> bool:
    """An underscore inside a word opens italics if a later one, even in a URL, ends a word."""
    return bool(re.search(r"_(?![A-Za-z0-9])", re.sub(r"\\.", " ", markup)))


def verbatim(text: str, dialect: Dialect) -> str:
    """A quote where the text is plain; a code block, which also copies exactly, where it is not."""
    escaped = dialect.escape(text)
    plain = escaped == text and not re.search(r"^[ \t]|\t", text, re.MULTILINE)
    # Discord drops the blank lines at either end of a code block.
    if plain or "```" in text or text != text.strip("\n") or text.isspace():
        return _quote(escaped)
    return _code_block(text, "")


def _quote(markup: str) -> str:
    return "\n".join(f"> {row}" for row in markup.split("\n"))


def _code(text: str) -> str:
    if not text.strip() or "``" in text:
        return escape(text)
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _code_block(text: str, language: str) -> str:
    # Nothing escapes a fence inside a fence, so such code keeps its characters and loses its font.
    if "```" in text:
        return escape(text)
    known = language if re.fullmatch(r"[A-Za-z0-9+.#-]+", language) else ""
    return f"```{known}\n{text}\n```"


def _link(label: str, url: str) -> str:
    target = f"<{quote(url, safe=':/?#@!$&+,;=%', errors='replace')}>"
    if label in (target, escape(url)):
        return target
    # Discord will not hide a link behind words that look like another link.
    if re.search(r"://|[\[\]\n]", label) or label.isspace():
        return f"{label} ({target})"
    return f"[{label}]({target})"


def is_id(text: str) -> bool:
    return text.isascii() and text.isdigit()


def _mention(mention: Mention) -> str:
    return f"<@{mention.user}>" if is_id(mention.user) else escape(mention.name)


def _dialect(*, every_underscore: bool) -> Dialect:
    return Dialect(
        escape=partial(escape, every_underscore=every_underscore),
        code=_code,
        code_block=_code_block,
        bold="**{}**".format,
        italic="*{}*".format,
        strike="~~{}~~".format,
        quote=_quote,
        link=_link,
        mention=_mention,
    )


LIGHT = _dialect(every_underscore=False)
"""Leaves names such as reply_desk alone, so that they can be searched for and copied."""
STRICT = _dialect(every_underscore=True)
