"""Telegram's reading of a bot's text: its HTML, its limits, and what it detects by itself."""

import html
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

TAGS = {"b", "strong", "i", "em", "u", "ins", "s", "strike", "del", "tg-spoiler"}
TAGS |= {"a", "code", "pre", "blockquote"}
NAMED = {"lt": "<", "gt": ">", "amp": "&", "quot": '"'}
PIECE = re.compile(r'<(/?)([\w-]+)((?:\s+[\w-]+(?:="[^"]*")?)*)\s*>|&(#?\w+);|([^<&]+|&)|<')
DETECTED = re.compile(
    r"(?P<url>https?://(?:[\w-]+\.)+[\w-]+(?::\d+)?(?:[/?#][^\s<>\"]*(?<![.,:;!?)']))?)"
    r"|(?<!\w)@(?P<mention>[A-Za-z0-9_]{3,32})\b"
    r"|(?<![\w/<>])(?P<bot_command>/[A-Za-z0-9_]{1,64}(?:@[A-Za-z0-9_]{3,32})?)(?![\w/<>])"
)


class Refused(Exception):
    """`foreseeable` is false where no bot could have known better."""

    def __init__(self, description, status=400, *, foreseeable=True, **parameters):
        super().__init__(f"Bad Request: {description}" if status == 400 else description)
        self.status, self.foreseeable, self.parameters = status, foreseeable, parameters


@dataclass
class Shown:
    text: str
    links: list[str]
    mentioned: set[str]
    """User ids, and usernames in lower case."""


def units(text):
    return len(text.encode("utf-16-le")) // 2


def detect(text):
    """The entities that Telegram adds to a person's message."""
    return [
        {"type": found.lastgroup, "offset": units(text[: found.start()]), "length": units(found[0])}
        for found in DETECTED.finditer(text)
    ]


def show(source, parse_mode):
    if len(source.encode()) > 32_768:
        raise Refused("text is too long")
    if parse_mode not in (None, "HTML"):
        raise Refused("unsupported parse_mode")
    text, entities = _parse(source) if parse_mode else (source, [])
    if not text.strip():
        raise Refused("message text is empty")
    if units(text) > 4096:
        raise Refused("message is too long")
    links, mentioned, opaque = [], set(), []
    for start, end, tag, href in sorted(entities)[:100]:
        if tag == "a" and (user := re.fullmatch(r"tg://user\?id=(\d+)", href)):
            mentioned.add(user[1])
        elif tag == "a" and _is_linkable(href):
            links.append(href)
        elif tag not in ("code", "pre"):
            continue
        opaque.append((start, end))
    for found in DETECTED.finditer(text):
        if not any(start < found.end() and found.start() < end for start, end in opaque):
            links += [found["url"]] if found["url"] else []
            mentioned |= {found["mention"].lower()} if found["mention"] else set()
    # Blank space is trimmed from the end, and from the start as far as the first entity.
    first = min([len(text) - len(text.lstrip(" \n")), *(entity[0] for entity in entities)])
    return Shown(text[first:].rstrip(" \n"), links, mentioned)


def _is_linkable(url):
    try:
        return "." in (urlsplit(url).hostname or "")
    except ValueError:
        return False


def _parse(source):
    text, entities, opened = "", [], []
    for piece in PIECE.finditer(source):
        closing, tag, attributes, reference, plain = piece.groups()
        if plain:
            text += plain
        elif reference:
            text += (
                html.unescape(piece[0]) if reference[0] == "#" else NAMED.get(reference, piece[0])
            )
        elif tag not in TAGS:
            raise Refused(f"can't parse entities: Unsupported start tag at offset {piece.start()}")
        elif not closing:
            if tag == "blockquote" and any(outer == tag for _, outer, _ in opened):
                raise Refused("can't parse entities: blockquotes can't be nested")
            href = re.search(r'href="([^"]*)"', attributes)
            opened.append((len(text), tag, html.unescape(href[1]) if href else ""))
        elif not opened or opened[-1][1] != tag:
            raise Refused(f"can't parse entities: Unmatched end tag at offset {piece.start()}")
        else:
            start, _, href = opened.pop()
            entities += [(start, len(text), tag, href)] if len(text) > start else []
    if opened:
        raise Refused(f"can't parse entities: Can't find end tag for \"{opened[-1][1]}\"")
    return text, entities
