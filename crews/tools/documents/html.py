"""All the text of HTML, whether it came as a file, in an email or from the web.

An article extractor would drop the tables and small print for which an invoice is sent.
"""

import io
import re
from collections.abc import Mapping

from lxml import etree

from crews.tools.documents.html_marks import Marks

UNSHOWN = ("script", "style", "template", "svg")

_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_MARKERS = {**_HEADINGS, "li": "- "}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "pre", "blockquote", "hr", "title", *_HEADINGS}
_LINES = {
    *("br", "div", "li", "tr", "dt", "dd", "caption", "section", "article", "header", "footer"),
    *("nav", "aside", "main", "address", "figcaption", "form", "summary", "option", "button"),
}
_PIECE = re.compile(r".{1,100000}[^<]*+", re.S)
_WORDS = re.compile(r".{1,100000}\S*+", re.S)
_WEB = re.compile("https?://")
_DECLARATION = re.compile(
    rb"<(?:meta[^>]{1,200}charset|\?xml[^>]{1,60}encoding)\s*=\s*[\"']?([\w-]+)", re.I
)


def declared_encoding(data: bytes) -> str | None:
    found = _DECLARATION.search(data[:4096])
    return found[1].decode() if found else None


def page_text(page: str, *, plain: bool = False) -> str:
    """`plain` leaves out the marks of headings and lists, links' addresses and pictures' names."""
    # Unlike lxml's own tree, a target gets what is nested deeply or stands after </html>.
    parser = etree.HTMLParser(target=_Collector(plain), encoding="utf-8", huge_tree=True)
    for piece in _PIECE.finditer(page):
        # Browsers break the line at a stray </p> or </br>. lxml would join the words around it.
        parser.feed(re.sub(r"(?i)</(?:p|br)>", r"\g<0><br>", piece[0]).encode(errors="replace"))
    return str(parser.close()) if page else ""


def one_line(text: str) -> str:
    """In slices, because a list of all the words of a long text takes ten times its memory."""
    if len(text) < 100_000:
        return " ".join(text.split())
    return " ".join(filter(None, (" ".join(one[0].split()) for one in _WORDS.finditer(text))))


class _Collector:
    """Holds separators back until text follows, so that empty elements leave no trace."""

    def __init__(self, plain: bool) -> None:
        self._plain = plain
        self._marks = Marks()
        self._written = io.BytesIO()
        self._held: list[str] = []
        self._last = ""
        self._breaks = self._cells_passed = self._unshown = self._preformatted = 0
        self._space = self._row_has_cell = self._row_has_text = False
        self._marker = self._link = ""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._flush()
        self._marks.start(tag, attributes)
        self._pass(tag, 1)
        if tag in ("td", "th"):
            self._cells_passed += self._row_has_cell
            self._row_has_cell = True
        if self._plain:
            return
        self._marker = _MARKERS.get(tag, self._marker)
        if tag == "a":
            self._link = attributes.get("href", "")
        elif tag == "img" and (description := attributes.get("alt")):
            self._write(f" [{description}] ")

    def end(self, tag: str) -> None:
        self._flush()
        self._marks.end()
        self._pass(tag, -1)
        if tag in _MARKERS:
            self._marker = ""
        elif tag in ("td", "th"):
            # A table inside the cell has had rows of its own.
            self._row_has_cell = True
        elif tag == "a" and _WEB.match(self._link) and not self._last.endswith(self._link):
            self._write(f" ({self._link})")

    def data(self, data: str) -> None:
        # The parser hands one text over in several parts.
        self._held.append(data)

    def _flush(self) -> None:
        if self._held:
            self._write(self._marks.text("".join(self._held)))
            self._held.clear()

    def _write(self, data: str) -> None:
        if self._unshown:
            return
        text = data if self._preformatted else one_line(data)
        if text:
            self._space |= data[0].isspace() and not self._preformatted
            piece = self._separator() + self._marker + text
            self._written.write(piece.encode())
            self._last = self._last[-len(self._link) - 1 :] + piece
            self._breaks, self._cells_passed, self._marker, self._row_has_text = 0, 0, "", True
        self._space = (self._space and not text) or (data[-1:].isspace() and not self._preformatted)

    def close(self) -> str:
        self._flush()
        with self._written:
            return self._written.getvalue().decode()

    def _pass(self, tag: str, step: int) -> None:
        self._breaks = max(self._breaks, 2 if tag in _PARAGRAPHS else int(tag in _LINES))
        if tag in UNSHOWN:
            self._unshown += step
        elif tag == "pre":
            self._preformatted += step
        elif tag in ("tr", "table"):
            self._cells_passed, self._row_has_cell, self._row_has_text = 0, False, False

    def _separator(self) -> str:
        cells = " | " * self._cells_passed
        if not self._last or (cells and self._row_has_text):
            return cells
        return "\n" * self._breaks + cells or " " * self._space
