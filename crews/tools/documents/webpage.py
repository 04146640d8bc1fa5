"""All the text of an HTML file.

An article extractor would drop the tables and small print for which an invoice is sent.
"""

import re
from html.parser import HTMLParser

_UNSHOWN = {"script", "style", "template", "svg"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_PARAGRAPHS = {"p", "table", "ul", "ol", "dl", "pre", "blockquote", "hr", "title", *_HEADINGS}
_LINES = {
    *("br", "div", "li", "tr", "dt", "dd", "caption", "section", "article", "header", "footer"),
    *("nav", "aside", "main", "address", "figcaption", "form", "summary", "option", "body"),
}
_DECLARATION = re.compile(
    rb"<(?:meta[^>]{1,200}charset|\?xml[^>]{1,60}encoding)\s*=\s*[\"']?([\w-]+)", re.I
)


def declared_encoding(data: bytes) -> str | None:
    found = _DECLARATION.search(data[:4096])
    return found[1].decode() if found else None


def page_text(page: str) -> str:
    collector = _Collector()
    collector.feed(re.sub(r"\r\n?", "\n", page))
    collector.close()
    return "".join(collector.pieces)


class _Collector(HTMLParser):
    """Holds separators back until text follows, so that empty elements leave no trace."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._breaks = 0
        self._space = False
        self._marker = ""
        self._cells_passed = 0
        self._row_has_cell = False
        self._row_has_text = False
        self._unshown = 0
        self._preformatted = False
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        self._separate(tag)
        if tag in _UNSHOWN:
            self._unshown += 1
        elif tag == "tr":
            self._row_has_cell = self._row_has_text = False
            self._cells_passed = 0
        elif tag in ("td", "th"):
            self._cells_passed += self._row_has_cell
            self._row_has_cell = True
        elif tag == "li":
            self._marker = "- "
        elif tag in _HEADINGS:
            self._marker = _HEADINGS[tag]
        elif tag == "pre":
            self._preformatted = True
        elif tag == "a":
            self._link = attributes.get("href") or ""
        elif tag == "img" and (description := attributes.get("alt")):
            self.handle_data(f" [{description}] ")

    def handle_endtag(self, tag: str) -> None:
        self._separate(tag)
        if tag in _UNSHOWN:
            self._unshown = max(0, self._unshown - 1)
        elif tag in ("tr", "table"):
            self._cells_passed = 0
        elif tag == "li" or tag in _HEADINGS:
            self._marker = ""
        elif tag == "pre":
            self._preformatted = False
        elif tag == "a":
            link, self._link = self._link, ""
            if link.startswith(("http://", "https://")) and self.pieces[-1:] != [link]:
                self.handle_data(f" ({link})")

    def handle_data(self, data: str) -> None:
        if self._unshown:
            return
        text = data if self._preformatted else " ".join(data.split())
        if text:
            self._space |= data[0].isspace() and not self._preformatted
            self.pieces += [self._separator() + self._marker, text]
            self._breaks, self._cells_passed, self._marker, self._row_has_text = 0, 0, "", True
        self._space = (self._space and not text) or (data[-1:].isspace() and not self._preformatted)

    def _separate(self, tag: str) -> None:
        self._breaks = max(self._breaks, 2 if tag in _PARAGRAPHS else int(tag in _LINES))

    def _separator(self) -> str:
        cells = " | " * self._cells_passed
        if cells and self._row_has_text:
            return cells
        if not self.pieces:
            return cells
        return "\n" * self._breaks + cells or " " * self._space
