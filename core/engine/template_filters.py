"""What crew files' templates can do beyond Jinja's own filters and tests."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from core.base import urls
from core.base.codec import Json
from core.base.wording import counted, excerpt

ENTRIES_OF_A_FEED = 10
# An underscore inside a word is never emphasis, and a backslash there would spoil a URL.
_MARKUP = re.compile(r"[\\`*\[\]<~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>+-]|^\d+(?=[.)] )\D")
_URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>\"]*[^\s<>\".,;:!?')\]]", re.IGNORECASE)
_FILLERS = (
    "the and for you your our are was has had have can does did not but any all with this that "
    "what when how who why from they them she her his about would will please customer ask asks "
    "want wants reply answer"
)


def one_line(text: object) -> str:
    return " ".join(str(text or "").split())


def as_text(text: object) -> str:
    """One line that Markdown shows as it is."""
    return _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", one_line(text))


def link(label: object, url: str) -> str:
    target = re.sub(r"[\s<>\\]", lambda found: f"%{ord(found[0]):02X}", url)
    target = f"<{target}>" if "(" in target or ")" in target else target
    return f"[{as_text(label) or as_text(url)}]({target})"


def find(text: object, pattern: str) -> list[Any]:
    return re.findall(pattern, str(text or ""), re.IGNORECASE)


def urls_in(value: object) -> list[str]:
    """In a text, or anywhere inside a tool's result."""
    return list(dict.fromkeys(_urls(value)))


def _urls(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _urls(inner)
    elif isinstance(value, str):
        # A field that is one URL keeps a final full stop or bracket.
        yield from [value] if re.fullmatch(r"https?://\S+", value) else urls.urls_in(value)


def keep_urls(text: object, allowed: Collection[str]) -> str:
    """Chats turn a bare URL into a link, so one that a model made up must not get that far."""
    return _URL.sub(lambda url: url[0] if url[0] in allowed else "(link removed)", str(text or ""))


def ordered_by(items: Iterable[Json], ids: Iterable[str]) -> list[Json]:
    """Every item once: first those whose `id` is listed, in that order, then the rest."""
    places = {name: at for at, name in enumerate(dict.fromkeys(ids))}
    return sorted(items, key=lambda item: places.get(item["id"], len(places)))


def headlines(results: Iterable[Json]) -> list[Json]:
    """The `title`, `text` and `url` of each feed entry, search hit or page that was read."""
    stories = (story for result in results for story in _stories_of(result)[:ENTRIES_OF_A_FEED])
    return [
        {
            "title": story["title"],
            "text": excerpt(
                story.get("summary") or story.get("snippet") or story.get("text", ""), 240
            ),
            "url": story["url"],
        }
        for story in stories
        if "url" in story
    ]


def _stories_of(result: Json) -> list[Json]:
    return next((result[key] for key in ("entries", "results") if key in result), [result])


def related_to(value: object, text: str) -> bool:
    """They share a word that means something, give or take its ending."""
    own = " ".join(map(str, value.values())) if isinstance(value, dict) else str(value)
    # Some scripts do not mark where words end.
    whole = not own.isascii() and own.strip() in text
    return bool(whole or _stems(own) & _stems(text))


def _stems(text: str) -> set[str]:
    words = set(re.findall(r"[^\W\d_]{3,}|\b[A-Z]{2}\b", text))
    return {w.removesuffix("s")[:5] for w in {*map(str.lower, words)} - {*_FILLERS.split()}}


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(one_line, as_text, link, find, urls_in, keep_urls),
        *(ordered_by, headlines, counted),
    )
}
TESTS = {"related_to": related_to}
