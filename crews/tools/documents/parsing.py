"""From a file's bytes to a `Document`. Runs in the child process."""

import re
import unicodedata
from dataclasses import replace
from functools import partial

from core.base.decoding import NotText, decode
from crews.tools.documents.document import MAX_CHARACTERS, Document, Unreadable
from crews.tools.documents.html import declared_encoding, page_text
from crews.tools.documents.kinds import (
    BINARY_SUFFIXES,
    SUPPORTED,
    binary_kind,
    suffix_of,
    text_kind,
)

MAX_MAIL_DEPTH = 5


def parse(name: str, data: bytes, depth: int = 0) -> Document:
    if not data:
        raise Unreadable("is empty. Check the file and send it again.")
    try:
        document = _parse(name, data, depth)
    except (Unreadable, MemoryError):
        raise
    # On a damaged file the libraries raise nearly every type of exception.
    except Exception as error:
        raise Unreadable(
            f"is cut off or damaged ({type(error).__name__}). Download or save it again."
        ) from error

    text = re.sub(r"\r\n?|\f", "\n", document.text).replace("\0", "").rstrip("\x1a")
    text = unicodedata.normalize("NFC", text).strip("\n").rstrip()
    if not text and document.kind != "image":
        raise Unreadable("has no text in it. If it holds a picture, send that as an image.")
    notes = document.notes
    if len(text) > MAX_CHARACTERS:
        notes += (f"Only the first {MAX_CHARACTERS:,} characters were read.",)
    return replace(document, text=text[:MAX_CHARACTERS], notes=notes)


def _parse(name: str, data: bytes, depth: int) -> Document:
    match binary_kind(name, data):
        case "image":
            return Document(kind="image")
        case "pdf":
            from crews.tools.documents.pdf import read_pdf

            return read_pdf(data)
        case "docx":
            from crews.tools.documents.word import read_word

            return read_word(data)
        case "xlsx":
            from crews.tools.documents.workbook import read_workbook

            return read_workbook(data)
    return _parse_text(name, data, depth)


def _parse_text(name: str, data: bytes, depth: int) -> Document:
    try:
        decoded = decode(data, declared_encoding(data))
    except NotText as error:
        raise Unreadable(f"is not a kind of file that can be read. {SUPPORTED}") from error
    kind, suffix = text_kind(name, decoded.text), suffix_of(name)
    if kind == "eml":
        from crews.tools.documents.mail import read_mail

        if depth >= MAX_MAIL_DEPTH:
            raise Unreadable(f"lies more than {MAX_MAIL_DEPTH} emails deep. Send it by itself.")
        # Each part of an email declares its own encoding, so it needs the bytes as they are.
        raw = decoded.text.encode() if decoded.encoding.startswith("utf-") else data
        return read_mail(raw, partial(parse, depth=depth + 1))

    notes = [decoded.note] if decoded.note else []
    if kind == "html":
        _refuse_a_failed_download(suffix, decoded.text)
    if suffix in BINARY_SUFFIXES:
        notes.append(f"The name ends in {suffix}, but the content is {kind}.")
    text = page_text(decoded.text) if kind == "html" else decoded.text
    return Document(kind=kind, text=text, notes=tuple(notes))


def _refuse_a_failed_download(suffix: str, page: str) -> None:
    asks_to_sign_in = re.search(r"type=[\"']?password|<title>\s*(sign|log)[ -]?in", page, re.I)
    # Banks and old programs really do export HTML under these names.
    may_be_an_export = suffix in (".xls", ".doc", ".csv")
    if asks_to_sign_in if may_be_an_export else suffix in BINARY_SUFFIXES:
        raise Unreadable(
            f"is a web page, not a {suffix} file: probably a sign-in or error page that was "
            "saved in its place. Sign in, download the file again and send that."
        )
