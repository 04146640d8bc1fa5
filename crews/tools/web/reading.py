"""Turning fetched bytes into text: pages, feeds, JSON and plain text."""

import io
import json
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import urljoin

from lxml import etree, html

from core.base.codec import Json
from core.base.decoding import NotText, decode, well_formed
from core.base.omissions import Omission, cut, left_out
from core.base.wording import excerpt
from crews.tools.documents.html import UNSHOWN, declared_encoding, one_line, page_text
from crews.tools.documents.html_marks import TAGS, Marks

MAX_TEXT = 200_000
MAX_TITLE = 1000
MAX_LINKS = 300
MAX_ENTRIES = 100
MAX_SUMMARY = 1000
MAX_HIDDEN = 10_000
HIDDEN_ASIDE = 1500
SHORT_PAGE = 4000
EMPTY_PAGE = 200
# A tree takes some hundred bytes for each tag, and the article extractor makes several copies.
TAGS_IN_A_TREE = 60_000
LONGEST_ARTICLE = 1_000_000
LONGEST_JSON_TO_REWRITE = 2_000_000

_FIRST_TAG = re.compile(
    r"\s*(?:<\?[^>]*>\s*|<!--(?>.*?-->)\s*|<!DOCTYPE[^>]*>\s*)*+<([\w:]+)", re.S | re.I
)
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:left|text-indent)\s*:\s*-\d{4}"
    r"|(?:opacity|font-size)\s*:\s*0(?![.\d])",
    re.I,
)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.S)
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_INVISIBLE = re.compile("[\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")


def read(body: bytes, media_type: str, charset: str | None, url: str) -> Json | None:
    """The result's `kind`, `title`, `text` and `links`, and more; None if this is not text."""
    textual = media_type.startswith("text/") or media_type.endswith(("json", "xml", "yaml"))
    if not textual and media_type not in ("", "application/octet-stream"):
        return None
    try:
        decoded = decode(body, charset or declared_encoding(body))
    except NotText:
        return None
    if decoded.text.startswith("%PDF-") or (not textual and "\0" in decoded.text):
        return None
    result = _read_text(decoded.text, media_type, url)
    if decoded.note:
        result["note"] = f"{decoded.note} {result.get('note', '')}".strip()
    return shortened(result)


def shortened(result: Json) -> Json:
    result = result | {"title": excerpt(result["title"], MAX_TITLE)}
    notes, text, links = [result.get("note", "")], result["text"], result["links"]
    if len(text) > MAX_TEXT:
        notes.append(f"This is the first {MAX_TEXT:,} of {len(text):,} characters.")
        result |= left_out({Omission.PAGE_CHARACTERS: len(text) - MAX_TEXT})
    if len(links) > MAX_LINKS:
        notes.append(f"These are the first {MAX_LINKS} of {len(links):,} links.")
    note = " ".join(filter(None, notes))
    result |= {"text": text[:MAX_TEXT], "links": links[:MAX_LINKS]}
    return result | ({"note": note} if note else {})


def _read_text(text: str, media_type: str, url: str) -> Json:
    first_tag = found[1].lower() if (found := _FIRST_TAG.match(text[:20_000])) else ""
    if first_tag in ("rss", "feed", "rdf:rdf"):
        return read_feed(text, url)
    if "html" in media_type or (first_tag == "html" and media_type != "text/plain"):
        return read_page(text, url)
    if media_type.endswith("json"):
        if len(text) > LONGEST_JSON_TO_REWRITE:
            return {"kind": "json", "title": "", "text": _unescaped(text), "links": []}
        with suppress(ValueError, RecursionError):
            # Written again so that escapes hide neither a URL nor a character from screening.
            plain = json.dumps(json.loads(text), ensure_ascii=False)
            return {"kind": "json", "title": "", "text": well_formed(plain), "links": []}
    return {"kind": "text", "title": "", "text": text, "links": []}


def _unescaped(source: str) -> str:
    """As `json.dumps` would write its strings, without building values of twenty times its size."""

    def rewritten(string: re.Match[str]) -> str:
        with suppress(ValueError):
            return well_formed(json.dumps(json.loads(string[0]), ensure_ascii=False))
        return string[0]

    # No character's escape is longer than twelve, so the rest is cut off anyway.
    shown = 12 * MAX_TEXT
    return _JSON_STRING.sub(rewritten, source[:shown]) + source[shown:]


def read_page(source: str, url: str) -> Json:
    beyond = next(islice(re.finditer("<", source), TAGS_IN_A_TREE, None), None)
    page = _parse(source[: beyond.start()] if beyond else source)
    base = _absolute(url, page.xpath("string(//base/@href)")) or url
    title = one_line(page.xpath("string(//title[not(ancestor::svg)])"))
    links = unique_links(
        (_absolute(base, link.get("href")), link.text_content() or link.get("title", ""))
        for link in page.xpath(
            "//a[@href] | //link[@href][@rel='alternate'][contains(@type,'xml')]"
        )
    )
    if beyond:
        return {"kind": "page", "title": title, "text": _text(source), "links": links}
    has_scripts = any("json" not in script.get("type", "") for script in page.iter("script"))
    etree.strip_elements(page, *(set(UNSHOWN) - {"style"}), "title", with_tail=False)
    hidden = _take_hidden(page)
    _write_out_marks(page)
    etree.strip_elements(page, "style", with_tail=False)
    visible_source = html.tostring(page, encoding="unicode")
    text = _text(visible_source)
    needs_browser = has_scripts and len(text) < EMPTY_PAGE
    result = {"kind": "page", "title": title, "text": text, "links": links}
    if SHORT_PAGE < len(text) < LONGEST_ARTICLE and (
        article := _article(visible_source, len(text))
    ):
        # The extractor drops invisible characters, and screening must see them.
        hidden += [line for line in text.splitlines() if _INVISIBLE.search(line)]
        result |= {"text": article, "note": "This is the main text, without menus and margins."}
    if hidden:
        result["hidden_text"] = cut("\n".join(dict.fromkeys(hidden)), MAX_HIDDEN)
    return result | {"needs_browser": needs_browser}


def read_feed(source: str, url: str) -> Json:
    import feedparser

    # Given anything but a stream, feedparser may take it for a path or a URL and open that.
    feed = feedparser.parse(
        io.BytesIO(source.lstrip().encode()),
        response_headers={"content-type": "application/xml; charset=utf-8"},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    entries = [_entry(entry, url) for entry in feed.entries[:MAX_ENTRIES]]
    result = {
        "kind": "feed",
        "title": _feed_text(feed.feed.get("title_detail")),
        "text": "\n".join(
            f"{entry['published'][:10]} {entry['title']}".strip() for entry in entries
        ),
        "links": unique_links((entry["url"], entry["title"]) for entry in entries),
        "entries": entries,
    }
    if len(feed.entries) > MAX_ENTRIES:
        result["note"] = f"These are the first {MAX_ENTRIES} of {len(feed.entries)} entries."
        result |= left_out({Omission.FEED_ENTRIES: len(feed.entries) - MAX_ENTRIES})
    elif feed.bozo:
        result["note"] = "The feed is not well-formed, so entries may be missing."
    return result


def unique_links(links: Iterable[tuple[str, str]]) -> list[Json]:
    texts: dict[str, str] = {}
    for url, text in links:
        if url.startswith(("http://", "https://")) and not texts.get(url):
            texts[url] = excerpt(one_line(text), 200)
    return [{"text": text, "url": url} for url, text in texts.items()]


def _entry(entry: Any, base: str) -> Json:
    # feedparser's own `get` warns when an entry has no update time.
    moment = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    published = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", moment) if moment else ""
    summary = entry.get("summary_detail") or next(iter(entry.get("content", ())), None)
    return {
        "title": _feed_text(entry.get("title_detail")),
        "url": _absolute(base, entry["link"]) if entry.get("link") else "",
        "published": published,
        "summary": excerpt(_feed_text(summary), MAX_SUMMARY),
    }


def _feed_text(detail: Any) -> str:
    if not detail:
        return ""
    is_html = "html" in detail["type"]
    return one_line(_text(detail["value"]) if is_html else detail["value"])


def _parse(source: str) -> Any:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    # lxml accepts control characters when it parses, and refuses them when text is changed.
    cleaned = _CONTROLS.sub(" ", source)
    try:
        return html.document_fromstring(cleaned.encode("utf-8", "replace"), parser)
    except etree.ParserError:
        return html.Element("html")


def _take_hidden(page: Any) -> list[str]:
    hidden = []
    for element in page.xpath("//body//*[@hidden or @style]"):
        hides = element.get("hidden") is not None or _HIDING_STYLE.search(element.get("style", ""))
        if not hides or page not in element.iterancestors():
            continue
        # Whole sections are often hidden only until a script fades them in.
        if len(text := one_line(element.text_content())) <= HIDDEN_ASIDE:
            hidden.append(text)
            element.drop_tree()
    return list(filter(None, hidden))


def _write_out_marks(page: Any) -> None:
    """The article extractor would join a raised digit to its neighbour."""
    marks = Marks()
    for event, element in etree.iterwalk(page, events=("start", "end")):
        if event == "end":
            marks.end()
            if element.tail and (tail := marks.text(element.tail)) != element.tail:
                element.tail = _CONTROLS.sub(" ", tail)
            continue
        if marks.start(element.tag, element.attrib):
            element.tag = "span" if element.tag in TAGS else element.tag
            for name in ("class", "style"):
                element.attrib.pop(name, None)
        if element.text and (text := marks.text(element.text)) != element.text:
            element.text = _CONTROLS.sub(" ", text)


def _text(source: str) -> str:
    text = io.BytesIO()
    text.writelines(
        f"{one_line(line[0])}\n".encode()
        for line in re.finditer(r"\S.*", page_text(source, plain=True))
    )
    text.truncate(max(text.tell() - 1, 0))
    return text.getvalue().decode()


def _article(source: str, whole_length: int) -> str | None:
    """The main text, unless it is so small a share that the page is a listing."""
    import trafilatura

    article = trafilatura.extract(source, favor_recall=True, include_tables=True, fast=True)
    return article if article and len(article) * 3 > whole_length else None


def _absolute(base: str, reference: str) -> str:
    try:
        return urljoin(base, reference.strip())
    except ValueError:
        return ""
