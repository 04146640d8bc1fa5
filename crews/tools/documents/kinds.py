"""Tells what a file is from its content. The name only settles what the content leaves open."""

import io
import re
import zipfile
from pathlib import PurePosixPath

from crews.tools.documents.document import MAX_UNPACKED_BYTES, Unreadable

SUPPORTED = "Send it as PDF, DOCX, XLSX, CSV, HTML, EML, text or an image."
BINARY_SUFFIXES = (".pdf", ".docx", ".xlsx", ".doc", ".xls", ".png", ".jpg", ".jpeg")
MAX_ZIP_ENTRIES = 10_000

_IMAGES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/heic": rb"....ftyp(hei[cx]|mif1)",
    "image/avif": rb"....ftypavif",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/bmp": rb"BM....\0\0\0\0",
}
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_COMPOUND_STREAMS = {
    "EncryptedPackage": "is locked with a password. Send a copy without one.",
    "__substg1.0_": "is an Outlook .msg file. Save it as .eml or PDF and send that.",
    "WordDocument": "is in Word's old .doc format. Save it as .docx and send that.",
    "Workbook": "is in Excel's old .xls format. Save it as .xlsx and send that.",
}
_PAGE = re.compile(r"<(!doctype\s+html|html|head|body)[\s>]", re.I)
_HTML_TAG = re.compile(r"<(table|div|p|meta|script|form|h1|title)[\s>]", re.I)
_MAIL_HEADER = re.compile(r"^(from|to|subject|date|received|mime-version|message-id):", re.I | re.M)


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def image_type(data: bytes) -> str | None:
    return next((kind for kind, start in _IMAGES.items() if re.match(start, data, re.S)), None)


def binary_kind(name: str, data: bytes) -> str | None:
    """None for a file that may be text."""
    if image_type(data):
        return "image"
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _zip_kind(data)
    if data.startswith(_COMPOUND_FILE):
        found = (why for s, why in _COMPOUND_STREAMS.items() if s.encode("utf-16-le") in data)
        raise Unreadable(next(found, "is in an old Office format. Save it as .docx, .xlsx or PDF."))
    # PDF readers allow some bytes before the header, but a text may also just mention it.
    if data.lstrip().startswith(b"%PDF-") or (
        suffix_of(name) == ".pdf" and b"%PDF-" in data[:1024]
    ):
        return "pdf"
    if data.startswith(b"{\\rtf"):
        raise Unreadable("is an RTF file. Save it as .docx or PDF and send that.")
    return None


def text_kind(name: str, text: str) -> str:
    suffix, start = suffix_of(name), text[:16384].lstrip()
    if start.startswith("<") and (
        _PAGE.search(start) or (suffix not in (".md", ".txt", ".xml") and _HTML_TAG.search(start))
    ):
        return "html"
    if _is_mail(suffix, start):
        return "eml"
    if suffix in (".html", ".htm", ".xhtml") and re.search(r"<[a-zA-Z]", start):
        return "html"
    return "csv" if suffix in (".csv", ".tsv") else "text"


def _is_mail(suffix: str, start: str) -> bool:
    if not re.match(r"From |[\w-]+:", start):
        return False
    head = re.split(r"\n\n|\r\n\r\n|\r\r", start, maxsplit=1)[0]
    headers = {name.lower() for name in _MAIL_HEADER.findall(head)}
    if suffix == ".eml":
        return bool(headers)
    # A memo may begin with From and To as well, but only a mail program writes these.
    return bool(headers & {"received", "mime-version", "message-id"})


def _zip_kind(data: bytes) -> str:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
    except zipfile.BadZipFile as error:
        raise Unreadable("is cut off or damaged. Download or save it again.") from error
    # The declared sizes can be trusted: zipfile gives no more than an entry declares.
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise Unreadable(
            f"would unpack to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB. "
            "Send the part that matters."
        )
    if len(entries) > MAX_ZIP_ENTRIES:
        raise Unreadable(f"has more than {MAX_ZIP_ENTRIES:,} parts. Send the part that matters.")
    names = {entry.filename for entry in entries}
    if any(re.fullmatch(r"word/document\d*\.xml", name) for name in names):
        return "docx"
    if "xl/workbook.xml" in names:
        return "xlsx"
    if "ppt/presentation.xml" in names:
        raise Unreadable("is a PowerPoint file. Export it as PDF and send that.")
    if {"mimetype", "content.xml"} <= names:
        raise Unreadable("is an OpenDocument file. Save it as .docx, .xlsx or PDF and send that.")
    raise Unreadable("is a zip archive, not a document. Unpack it and send the files themselves.")
