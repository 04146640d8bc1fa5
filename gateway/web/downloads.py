"""File downloads and CSV exports."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from core.base.csv_cells import FORMULA
from core.base.files import StoredFile
from core.receipts.bundle import Bundle
from gateway.web.handlers import not_found
from gateway.web.listing import EXPORT_WINDOW
from storage.database import Database
from storage.tables.missions import FileRow
from storage.transaction import Transaction

PICTURES = ("image/png", "image/jpeg", "image/webp", "image/gif")


def download(name: str, media_type: str, data: bytes | Iterator[bytes]) -> Response:
    """Always saved and never shown as a page, because a user or a model chose its content."""
    plain = re.sub(r"[^A-Za-z0-9 ._-]", "_", name)
    headers = {
        "Content-Disposition": (
            f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
        ),
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    harmless = media_type in (*PICTURES, "application/zip", "message/rfc822", "text/csv")
    media_type = media_type if harmless else "application/octet-stream"
    if isinstance(data, bytes):
        return Response(data, 200, headers, media_type)
    return StreamingResponse(data, 200, headers, media_type)


def download_bundle(db: Database, bundle: Bundle) -> Response:
    name = f"receipt-{bundle.receipt.mission_id}.zip"
    return download(name, "application/zip", bundle.stream(db))


def download_stored(tx: Transaction, file: StoredFile | FileRow | None) -> Response:
    if file is None:
        raise not_found("file")
    return download(file.name, file.media_type, tx.load(file.blob))


def download_numbered(tx: Transaction, files: Sequence[StoredFile], number: int) -> Response:
    """The first file has the number 1."""
    return download_stored(tx, files[number - 1] if 0 < number <= len(files) else None)


def spreadsheet(name: str, head: str, rows: Iterable[Sequence[object]]) -> Response:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow(head.split(","))
    lines = [[_cell(value) for value in row] for row in rows]
    writer.writerows(lines)
    if len(lines) >= EXPORT_WINDOW.limit:
        # A line that said so would be counted as a row.
        name = name.replace(".csv", f"-newest-{len(lines)}-only.csv")
    # Without the byte order mark, Excel reads UTF-8 as the system's code page.
    return download(name, "text/csv", text.getvalue().encode("utf-8-sig", errors="replace"))


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, Decimal):
        return f"{value.normalize():f}"
    return FORMULA.sub("'", value) if isinstance(value, str) else value
