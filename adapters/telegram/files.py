"""Fetching the files that people attach."""

from telegram.constants import FileSizeLimit

from adapters.telegram.client import Client
from adapters.telegram.errors import translated
from core.chat.contract import OutcomeUnknown, TryLater, Undeliverable
from core.chat.events import Attachment
from core.wording import too_large


async def download(client: Client, attachment: Attachment, limit: int) -> bytes:
    _check_size(attachment, attachment.size, limit)
    try:
        with translated():
            file = await client.get_file(attachment.handle)
            _check_size(attachment, file.file_size, limit)
            if not file.file_path or not file.file_path.startswith(client.base_file_url):
                raise Undeliverable(
                    f"Telegram gave no address for {attachment.name}. "
                    "If the Bot API server is your own, run it without --local."
                )
            data = await client.request.retrieve(file.file_path)
    except OutcomeUnknown as error:
        raise TryLater(str(error)) from error
    except Undeliverable as error:
        if "file is too big" in str(error).lower():
            raise _too_large(attachment, FileSizeLimit.FILESIZE_DOWNLOAD) from error
        raise
    _check_size(attachment, len(data), limit)
    is_page = data[:200].lstrip().lower().startswith((b"<!doctype html", b"<html"))
    if is_page and attachment.media_type != "text/html" and len(data) != attachment.size:
        raise Undeliverable(
            f"A web page came in place of {attachment.name}, so the file was not read. "
            "Check TELEGRAM_API_URL and any proxy in between."
        )
    return data


def _check_size(attachment: Attachment, size: int | None, limit: int) -> None:
    if size and size > limit:
        raise _too_large(attachment, limit)


def _too_large(attachment: Attachment, limit: int) -> Undeliverable:
    return Undeliverable(too_large(attachment.name, limit))
