"""Files to and from Slack."""

import io

import aiohttp

from adapters.slack import parse, render
from adapters.slack.api import Api, ask, belongs_to_slack
from adapters.slack.errors import failure, translated
from core.base.files import File
from core.base.wording import too_large
from core.contracts.addresses import Thread
from core.contracts.chat import OutcomeUnknown, Posted, TryLater, Undeliverable
from core.contracts.events import Attachment

_TRANSFER = aiohttp.ClientTimeout(total=300, connect=10, sock_read=30)


async def upload(api: Api, to: Thread, file: File, key: str) -> Posted:
    act = f"take {file.name}"
    if not file.data:
        raise Undeliverable(f"Slack takes no empty files, and {file.name} is empty.")
    try:
        file_id = await _send_bytes(api, file, act)
    except OutcomeUnknown as error:
        # Nobody sees a file before the last call, so up to there it is safe to begin again.
        raise TryLater(str(error)) from error
    share = api.web.files_completeUploadExternal(
        files=[{"id": file_id, "title": file.name}],
        channel_id=to.address.chat,
        thread_ts=parse.thread_ts(to),
        blocks=render.file_caption(file.name, key),
    )
    shared = (await ask(act, share)).get("files") or [{}]
    # Slack may answer before it has made the message, and then the file's id has to serve.
    for chats in (shared[0].get("shares") or {}).values():
        for post in chats.get(to.address.chat, ()):
            return Posted(post["ts"], shared[0].get("permalink", ""))
    return Posted(file_id, shared[0].get("permalink", ""))


async def _send_bytes(api: Api, file: File, act: str) -> str:
    slot = await ask(
        act, api.web.files_getUploadURLExternal(filename=file.name, length=len(file.data))
    )
    with translated(act):
        async with api.http.post(
            slot["upload_url"], data=io.BytesIO(file.data), proxy=api.web.proxy, timeout=_TRANSFER
        ) as answer:
            if not answer.ok:
                raise failure(act, answer.status, answer.headers, {})
    return str(slot["file_id"])


async def download(api: Api, attachment: Attachment, limit: int) -> bytes:
    name, url = attachment.name, attachment.handle
    act = f"hand over {name}"
    if (attachment.size or 0) > limit:
        raise Undeliverable(too_large(name, limit))
    if "://" not in url:
        url = parse.file_url((await ask(act, api.web.files_info(file=url))).get("file") or {})
    if not belongs_to_slack(url, api.web.base_url):
        raise Undeliverable(f"{name} is not stored in Slack. Upload the file itself.")
    data = bytearray()
    bearer = {"Authorization": f"Bearer {api.web.token}"}
    with translated(act):
        async with api.http.get(
            url, headers=bearer, proxy=api.web.proxy, timeout=_TRANSFER
        ) as answer:
            if not answer.ok and answer.status not in (401, 403):
                raise failure(act, answer.status, answer.headers, {})
            is_page = answer.content_type == "text/html"
            if not answer.ok or (is_page and attachment.media_type != "text/html"):
                raise _sign_in_page(name)
            async for chunk in answer.content.iter_any():
                data += chunk
                if len(data) > limit:
                    raise Undeliverable(too_large(name, limit))
    if is_page and attachment.size not in (None, len(data)):
        raise _sign_in_page(name)
    return bytes(data)


def _sign_in_page(name: str) -> Undeliverable:
    return Undeliverable(
        f"Slack would not hand over {name}. Add the files:read scope and reinstall the app."
    )
