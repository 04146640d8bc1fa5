"""The sandboxed Jinja templates of crew files, and their filters. A value is never a template."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

from core.base import urls
from core.base.codec import Json, strings_in
from core.base.i18n import ENGLISH, in_language, tr, trn
from core.base.jinja import find, new_sandbox
from core.base.wording import counted, day, excerpt

if TYPE_CHECKING:
    from jinja2.sandbox import SandboxedEnvironment

VARIABLES = (
    "objective",
    "request",
    "urls",
    "attachments",
    "requester",
    "team",
    "signature",
    "today",
    "previous",
    "changes",
    "follow_up",
    "clues",
    "demo_url",
    "arguments",
    "approved",
    "small",
)
"""What every template can read, besides the outputs of earlier steps."""
LANGUAGE = "the chat's language"
"""A variable that only filters can read."""
_ONE_EXPRESSION = re.compile(r"\s*\{\{((?:(?!\{\{|\}\}).)+)\}\}\s*", re.DOTALL)
ENTRIES_OF_A_FEED = 10
# An underscore inside a word is never emphasis, and a backslash there would spoil a URL.
_MARKUP = re.compile(r"[\\`*\[\]<~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>+-]|^\d+[.)](?!\S)")
_URL = re.compile(r"(?:https?://|\bwww\.)[^\s<>\"]*[^\s<>\".,;:!?')\]]", re.IGNORECASE)
_FILLERS = (
    "the and for you your our are was has had have can does did not but any all with this that "
    "what when how who why from they them she her his about would will please customer ask asks "
    "want wants reply answer"
)


class BadTemplate(Exception):
    pass


@cache
def environment() -> "SandboxedEnvironment":
    from jinja2 import pass_context

    sandbox = new_sandbox()
    sandbox.filters.update(FILTERS)
    worded: dict[str, Callable[..., str]] = {"tr": tr, "trn": trn, "day": _day}
    for name, words in worded.items():
        sandbox.filters[name] = pass_context(partial(_in_chats_language, words))
    sandbox.tests.update(TESTS)
    return sandbox


def _in_chats_language(
    words: Callable[..., str], context: Mapping[str, Any], /, *args: Any, **values: Any
) -> str:
    # `str.format` can reach the attributes of a value, which would lead out of the sandbox.
    plain = {name: str(value) for name, value in values.items()}
    if any(re.search(r"\{(?!\w+\})", arg) for arg in args if isinstance(arg, str)):
        raise ValueError("a placeholder holds only a name, as in {name}")
    return in_language(words(*args, **plain), context.get(LANGUAGE, ENGLISH))


def _day(iso_date: str) -> str:
    return day(date.fromisoformat(iso_date[:10]), year=True)


@lru_cache(maxsize=512)
def _compiled(source: str) -> Callable[..., Any]:
    # A lone expression keeps its type, so that a list or a number can pass from step to step.
    lone = _ONE_EXPRESSION.fullmatch(source)
    if lone and not lone[1].startswith("-") and not lone[1].endswith("-"):
        return environment().compile_expression(lone[1].strip())
    return environment().from_string(source).render


def render(template: Any, variables: Mapping[str, Any]) -> Any:
    """Fill in every string inside `template`. A key whose value is undefined is left out."""
    if isinstance(template, dict):
        filled = {key: render(value, variables) for key, value in template.items()}
        return {key: value for key, value in filled.items() if value is not None}
    if isinstance(template, list):
        return [render(item, variables) for item in template]
    if not isinstance(template, str) or not ("{{" in template or "{%" in template):
        return template
    try:
        return _as_json(_compiled(template)(**variables))
    except Exception as error:
        raise BadTemplate(f"{type(error).__name__}: {error}") from error


def _as_json(value: Any) -> Any:
    """An expression can give a generator, a tuple or an undefined, and none can be stored."""
    from jinja2 import Undefined

    if value is None or isinstance(value, Undefined):
        return None
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, Iterable):
        return [_as_json(inner) for inner in value]
    raise TypeError(f"the result is a {type(value).__name__}, not a value")


def render_text(template: str, variables: Mapping[str, Any]) -> str:
    value = render(template, variables)
    return "" if value is None else str(value)


def one_line(text: object) -> str:
    return " ".join(str(text or "").split())


def as_text(text: object) -> str:
    """One line that Markdown shows as it is."""
    line = one_line(text)
    return _MARKUP.sub(partial(_escaped, "^" in line or "$" in line), line)


def _escaped(has_anchor: bool, found: re.Match[str]) -> str:
    sign, before = found[0][-1], found.string[found.start() - 1 : found.start()]
    # There a backslash would be taken for part of a path or a pattern, and shown.
    is_glob = found.string.startswith("*.", found.start())
    like_a_path = sign == "\\" or before in (".", ":", "%", "¯") or is_glob or has_anchor
    return found[0][:-1] + (f"&#{ord(sign)};" if like_a_path else f"\\{sign}")


def link(label: object, url: str) -> str:
    target = re.sub(r"[\s<>\\]", lambda found: f"%{ord(found[0]):02X}", url)
    target = f"<{target}>" if "(" in target or ")" in target else target
    return f"[{as_text(label) or as_text(url)}]({target})"


def urls_in(value: object) -> list[str]:
    """In a text, or anywhere inside a tool's result."""
    found = []
    for text in strings_in(value):
        # A field that is one URL keeps a final full stop or bracket.
        found += [text] if re.fullmatch(r"https?://\S+", text) else urls.urls_in(text)
    return list(dict.fromkeys(found))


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
