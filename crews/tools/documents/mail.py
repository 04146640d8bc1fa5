"""The headers, body and attachments of an email."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from email import message_from_bytes, policy
from email.errors import CloseBoundaryNotFoundDefect
from email.message import MIMEPart
from pathlib import PureWindowsPath

from core.base.decoding import decode
from core.base.files import File
from core.base.i18n import tr
from crews.tools.documents.document import Document, Unreadable
from crews.tools.documents.mail_bodies import MAILS, content_of, is_body, only_in, read_body
from crews.tools.media import format_of

Parser = Callable[[str, bytes, str | None], Document]

MAX_ATTACHMENTS = 50
MAX_IMAGES = 5
_HEADERS = (
    *("From", "Sender", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject"),
    *("Resent-From", "Resent-To", "Resent-Date", "Importance", "Sensitivity"),
)
_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_ELSEWHERE = ("message/partial", "message/external-body")
_OTHER_VERSIONS = ("text/x-amp-html", "text/watch-html", "text/enriched")
_NEXT_IN_A_MAILBOX = re.compile(rb"^From \S++ [^\n]{10,60}\d\r?\n(?=[\w-]++:)", re.M)


def read_mail(data: bytes, parse: Parser) -> Document:
    """`parse` takes an attachment's name, content and charset."""
    data = (data if b"\n" in data else data.replace(b"\r", b"\n")).lstrip()
    sources = _NEXT_IN_A_MAILBOX.split(data) if data.startswith(b"From ") else [data]
    pieces: list[Document] = []
    attached = 0
    for source in filter(None, sources):
        message = message_from_bytes(source, policy=policy.default)
        bodies, files = bodies_and_files(message)
        pieces += [*_envelope(message), *bodies]
        room = max(MAX_ATTACHMENTS - attached, 0)
        pieces += [_attachment(name, part, parse) for name, part in files[:room]]
        attached += len(files)
    if attached > MAX_ATTACHMENTS:
        note = tr("Only the first {most} attachments were read.", most=MAX_ATTACHMENTS)
        pieces.append(_missing(note))

    # Logos in signatures are small; photos and screenshots are not.
    images = sorted((one for piece in pieces for one in piece.images), key=lambda i: -len(i.data))
    if left_out := ", ".join(image.name for image in images[MAX_IMAGES:]):
        note = tr(
            "Only the {most} largest images were read, not {left_out}.",
            most=MAX_IMAGES,
            left_out=left_out,
        )
        pieces.append(_missing(note))
    return Document(
        kind="eml",
        text="\n\n".join(piece.text for piece in pieces if piece.text),
        notes=tuple(dict.fromkeys(note for piece in pieces for note in piece.notes)),
        partial=any(piece.partial for piece in pieces),
        images=tuple(images[:MAX_IMAGES]),
    )


def bodies_and_files(message: MIMEPart) -> tuple[list[Document], list[tuple[str, MIMEPart]]]:
    """The files are without those that the text shows as logos."""
    files = _attachments(message)
    bodies = _bodies(message, {_cid(part): name for name, part in files if part["Content-ID"]})
    logos = {address for body in bodies for address in body.logos}
    return bodies, [(name, part) for name, part in files if _cid(part) not in logos]


def raw_headers(message: MIMEPart, name: str) -> list[str]:
    """Each on one line, with its =?…?= words as they are."""
    values = (
        value.replace("\0", " ")
        for key, value in message.raw_items()
        if key.lower() == name.lower() and value
    )
    return [" ".join(decode(one.encode(errors="surrogateescape")).text.split()) for one in values]


def decoded_header(value: str) -> str:
    # Read as a subject is: parsing it as an address would drop what is malformed.
    try:
        return str(policy.default.header_factory("subject", value))
    except UnicodeError:
        return value


def is_cut_off(message: MIMEPart) -> bool:
    defects = (defect for part in message.walk() for defect in part.defects)
    return any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in defects)


def _cid(part: MIMEPart) -> str:
    return "cid:" + str(part.get("Content-ID", "")).strip("<> ")


def _missing(note: str) -> Document:
    return Document(kind="eml", notes=(note,), partial=True)


def _envelope(message: MIMEPart) -> Iterator[Document]:
    yield Document(kind="eml", text="\n".join(_headers(message)))
    if is_cut_off(message):
        yield _missing(tr("The email is cut off, so its last part may be incomplete."))


def _headers(message: MIMEPart) -> Iterator[str]:
    for name in _HEADERS:
        for value in raw_headers(message, name):
            if not (name in ("Importance", "Sensitivity") and value.lower() == "normal"):
                yield f"{name}: {decoded_header(value)}"
    if any(_is_signature(part) for part in _leaves(message)):
        yield "Digital signature: present, not checked"


def _is_container(part: MIMEPart) -> bool:
    is_multipart = part.get_content_maintype() == "multipart" and part.is_multipart()
    return is_multipart and part.get_content_type() not in _SEALED


def _is_signature(part: MIMEPart) -> bool:
    return part.get_content_type().endswith("-signature")


def _leaves(part: MIMEPart) -> Iterator[MIMEPart]:
    if _is_container(part):
        for child in part.iter_parts():
            yield from _leaves(child)
    else:
        yield part


def _bodies(part: MIMEPart, pictures: Mapping[str, str]) -> list[Document]:
    sealed = tr(
        "The email's content is encrypted or sealed, and was not read. Open it in a mail program, "
        "and send its text and files."
    )
    if part.get_content_type() in _SEALED:
        return [_missing(sealed)]
    if part.get_content_type() in _ELSEWHERE:
        return [_missing(tr("Part of the email is kept elsewhere, and was not read."))]
    if is_body(part):
        body = read_body(part, pictures)
        is_sealed = body.text.startswith("-----BEGIN PGP MESSAGE-----")
        return [body, _missing(sealed)] if is_sealed else [body]
    if not _is_container(part):
        return []
    children = [_bodies(child, pictures) for child in part.iter_parts()]
    readable = [bodies for bodies in children if any(body.text for body in bodies)]
    if part.get_content_subtype() != "alternative" or not readable:
        return [body for bodies in children for body in bodies]
    # The last is what a mail program shows.
    *others, shown = readable
    other = only_in(
        "\n".join(body.text for bodies in others for body in bodies),
        "\n".join(body.text for body in shown),
    )
    text = f"# Only in another version of this email, which mail programs do not show\n\n{other}"
    return [*shown, Document(kind="text", text=text)] if other else shown


def _attachments(message: MIMEPart) -> list[tuple[str, MIMEPart]]:
    files: list[tuple[str, MIMEPart]] = []
    calendars = set()
    for part in _leaves(message):
        kind = part.get_content_type()
        is_version = kind in _OTHER_VERSIONS and part is not message and not part.get_filename()
        if is_body(part) or _is_signature(part) or is_version or kind in (*_SEALED, *_ELSEWHERE):
            continue
        if kind in ("text/calendar", "application/ics"):
            # Invitations often come twice: once to be shown, and once to be saved.
            if (words := b" ".join(content_of(part).split())) in calendars:
                continue
            calendars.add(words)
        files.append((_name(part, len(files) + 1), part))
    return files


def _attachment(name: str, part: MIMEPart, parse: Parser) -> Document:
    content = content_of(part)
    if image := format_of(content, "image"):
        return Document(kind="image", images=(File(name, image.media_type, content),))
    try:
        attached = parse(name, content, part.get_content_charset())
    except Unreadable as error:
        return _missing(tr("The attachment {problem}", problem=f"{name} {error}"))
    is_shown = part.get_content_type() == "text/calendar" and not part.get_filename()
    return replace(
        attached,
        text=attached.text if is_shown else f"# Attachment: {name}\n\n{attached.text}",
        notes=tuple(f"{name}: {note}" for note in attached.notes),
    )


def _name(part: MIMEPart, number: int) -> str:
    name = PureWindowsPath(re.sub(r"[\x00-\x1f]", " ", part.get_filename() or "")).name.strip()
    name = name or f"attachment-{number}"
    is_mail = part.get_content_type() in (*MAILS, "text/rfc822-headers")
    return f"{name}.eml" if is_mail and not name.lower().endswith(".eml") else name
