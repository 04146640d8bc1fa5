"""The text of a Word file.

python-docx's own `text` leaves out content controls, text boxes and tracked insertions, which is
where forms and contracts keep what matters. So this walks the elements that it has parsed.
"""

import io
import re
from collections.abc import Iterator, Mapping
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from crews.tools.documents.document import Document, Unreadable, table_row

Element = Any

_PARAGRAPH, _TABLE, _ROW, _CELL, _TEXT = (qn(f"w:{tag}") for tag in ("p", "tbl", "tr", "tc", "t"))
_CHARACTERS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_NOT_TEXT = {
    *(qn(f"w:{tag}") for tag in ("pPr", "del", "moveFrom")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
}
_MARGINS = ("header", "footer", "footnotes", "endnotes", "comments")


def read_word(data: bytes) -> Document:
    try:
        word = docx.Document(io.BytesIO(data))
    except ValueError as error:
        raise Unreadable("is a Word template or has macros. Save it as .docx or PDF.") from error
    # A style's id is translated ("berschrift1"); its name is not.
    levels = {
        style.style_id: int(found[1] or 1)
        for style in word.styles
        if (found := re.fullmatch(r"heading (\d)|title", style.name or "", re.I))
    }
    blocks = list(_blocks(word.element.body, levels))
    parts = list(word.part.package.iter_parts())
    for margin in _MARGINS:
        texts = [
            text
            for part in parts
            if part.content_type.endswith(f".{margin}+xml")
            for text in _blocks(parse_xml(part.blob), {})
        ]
        if texts:
            blocks += [f"# {margin.title()}", *dict.fromkeys(texts)]

    notes = []
    if word.element.xpath("//w:ins | //w:del"):
        notes.append("The file has tracked changes. It was read as if all were accepted.")
    if any(part.partname.startswith("/word/media/") for part in parts):
        notes.append("The pictures in the file were not read.")
    return Document(kind="docx", text="\n\n".join(blocks), notes=tuple(notes))


def _within(element: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements with these tags, through whatever wraps them."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _NOT_TEXT:
            yield from _within(child, *tags)


def _blocks(element: Element, levels: Mapping[str, int]) -> Iterator[str]:
    for block in _within(element, _PARAGRAPH, _TABLE):
        text = _table(block) if block.tag == _TABLE else _paragraph(block, levels)
        if text:
            yield text


def _paragraph(paragraph: Element, levels: Mapping[str, int]) -> str:
    text = "".join(map(_piece, _within(paragraph, _TEXT, _PARAGRAPH, *_CHARACTERS))).strip()
    style = paragraph.style or ""
    if text and style in levels:
        return f"{'#' * levels[style]} {text}"
    if text and (
        paragraph.xpath("w:pPr/w:numPr") or style.startswith(("ListBullet", "ListNumber"))
    ):
        return f"- {text}"
    return text


def _piece(element: Element) -> str:
    if element.tag == _PARAGRAPH:
        return f"\n{_paragraph(element, {})}\n"
    return _CHARACTERS.get(element.tag) or element.text or ""


def _table(table: Element) -> str:
    rows = (table_row(_cells(row)) for row in _within(table, _ROW))
    return "\n".join(filter(None, rows))


def _cells(row: Element) -> Iterator[str]:
    for cell in _within(row, _CELL):
        yield " ".join(_blocks(cell, {}))
        yield from [""] * (cell.grid_span - 1)
