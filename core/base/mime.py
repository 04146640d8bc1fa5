"""Writes a mail. Names, subjects and addresses stay text in its headers."""

from collections.abc import Mapping, Sequence

from core.base.files import File


def mail_bytes(
    headers: Mapping[str, str], subject: str, body: str, files: Sequence[File], html: str = ""
) -> bytes:
    """`headers` are written as they are, so addresses come from `recipients_header`."""
    from email.header import Header
    from email.message import EmailMessage
    from email.policy import SMTP

    # Set raw, because the library decodes =?…?= and can lose a name's quotes as it folds a line.
    utf8 = not "".join(headers.values()).isascii()
    message = EmailMessage(SMTP.clone(refold_source="none", utf8=utf8, cte_type="7bit"))
    for name, value in headers.items():
        if value:
            message.set_raw(name, value)
    if subject := " ".join(subject.split()):
        plain = subject.isascii() and subject.isprintable() and "=?" not in subject
        header = Header(subject, "ascii" if plain else "utf-8", header_name="Subject")
        message.set_raw("Subject", header.encode())
    message.set_content(body)
    if html:
        message.add_alternative(html, subtype="html")
    for file in files:
        main, _, sub = file.media_type.partition("/")
        # The standard forbids base64 for these two, and any other encoding would change the bytes.
        if main in ("message", "multipart"):
            main, sub = "application", "octet-stream"
        message.add_attachment(file.data, maintype=main, subtype=sub, filename=file.name)
    return message.as_bytes()
