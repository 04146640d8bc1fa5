"""What core asks of a chat, in Slack's terms."""

import asyncio
import io
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import aiohttp

from adapters.downloads import check_size, read_within
from adapters.slack import parse, render
from adapters.slack.api import Api, Refused, TokenRefused, ask, belongs_to_slack, failure, moment
from adapters.slack.connection import Connection, identify
from adapters.slack.files import file_url
from core.base.errors import BadSetting
from core.base.files import File
from core.base.i18n import tr
from core.contracts.addresses import Address, Thread
from core.contracts.cards import Card
from core.contracts.chat import (
    ChatAdapter,
    DeliveryError,
    Intake,
    OutcomeUnknown,
    Posted,
    TryLater,
    Undeliverable,
    UnusableFile,
)
from core.contracts.events import Attachment, PastMessage

_CLOCK_SKEW = 300
_NAME_LOOKUP_SECONDS = 3
_SECONDS_TO_SHARE = (0.5, 1, 2, 4)
_TRANSFER = aiohttp.ClientTimeout(total=300, connect=10, sock_read=30)


class SlackAdapter(ChatAdapter):
    def __init__(self, bot_token: str, app_token: str, url: str) -> None:
        self._api = Api(bot_token, url)
        self._web = self._api.web
        self._app_token = app_token
        self._current: Connection | None = None

    @property
    def _connection(self) -> Connection:
        if self._current is None:
            raise TryLater("The connection to Slack is down.")
        return self._current

    async def listen(self, intake: Intake) -> None:
        try:
            async with self._api.opened(), asyncio.TaskGroup() as tasks:
                self._current = Connection(self._api, await identify(self._api), intake, tasks)
                await self._current.run(self._app_token)
        except ExceptionGroup as failures:
            # The supervisor goes by the error's type.
            error = failures.exceptions[0]
            raise (BadSetting(str(error)) if isinstance(error, TokenRefused) else error) from None
        finally:
            self._current = None

    def is_own_user(self, user: str) -> bool:
        return self._current is not None and self._current.me.wrote({"user": user})

    def fits(self, card: Card) -> bool:
        return render.fits(card)

    async def post(self, to: Thread, card: Card, key: str) -> Posted:
        connection, chat, root = self._connection, to.address.chat, parse.thread_ts(to)
        payload = render.keyed(render.message(card), key)
        answer = await ask(
            f"post in {chat}", self._web.chat_postMessage(channel=chat, thread_ts=root, **payload)
        )
        if "ts" not in answer:
            raise OutcomeUnknown(f"Slack did not say whether it posted in {chat}.")
        if root:
            connection.follow(chat, root)
        return Posted(answer["ts"], connection.me.link(chat, answer["ts"], root or ""))

    def fits_caption(self, card: Card) -> bool:
        return render.fits_caption(card)

    async def upload_together(
        self, to: Thread, files: Sequence[File], caption: Card | None, key: str
    ) -> Posted:
        names, chat, root = ", ".join(f.name for f in files), to.address.chat, parse.thread_ts(to)
        act, began, connection = f"take {names}", datetime.now(UTC), self._connection
        if empty := [file.name for file in files if not file.data]:
            raise Undeliverable(f"Slack takes no empty files, and {empty[0]} is empty.")
        try:
            ids = [await self._send_bytes(file, act) for file in files]
        except OutcomeUnknown as error:
            # Nobody sees a file before the last call, so up to there it is safe to begin again.
            raise TryLater(str(error)) from error
        share = self._web.files_completeUploadExternal(
            files=[{"id": one, "title": file.name} for one, file in zip(ids, files, strict=True)],
            channel_id=chat,
            thread_ts=root,
            blocks=render.caption(caption, names, key),
        )
        shared = (await ask(act, share)).get("files") or [{}]
        if root:
            connection.follow(chat, root)
        for chats in (shared[0].get("shares") or {}).values():
            for post in chats.get(chat, ()):
                return Posted(post["ts"], connection.me.link(chat, post["ts"], root or ""))
        # Slack may answer before it has made the message. Replies to it will name only its id.
        with suppress(DeliveryError):
            for seconds in _SECONDS_TO_SHARE if caption and not root else ():
                await asyncio.sleep(seconds)
                if found := await self.find(to, key, began):
                    return found
        return Posted(ids[0], shared[0].get("permalink", ""))

    async def _send_bytes(self, file: File, act: str) -> str:
        slot = await ask(
            act, self._web.files_getUploadURLExternal(filename=file.name, length=len(file.data))
        )
        url, data = slot["upload_url"], io.BytesIO(file.data)
        async with self._api.request(act, "POST", url, data=data, timeout=_TRANSFER) as answer:
            if not answer.ok:
                raise failure(act, answer.status, answer.headers, {})
        return str(slot["file_id"])

    async def edit(self, where: Thread, post: str, card: Card) -> None:
        update = self._web.chat_update(channel=where.address.chat, ts=post, **render.message(card))
        await ask("edit a post", update)

    async def delete(self, where: Thread, post: str) -> None:
        try:
            await ask("delete a post", self._web.chat_delete(channel=where.address.chat, ts=post))
        except Refused as error:
            if error.code != "message_not_found":
                raise

    async def find(self, where: Thread, key: str, since: datetime) -> Posted | None:
        me, chat, root = self._connection.me, where.address.chat, parse.thread_ts(where)
        if root:
            messages = await self._api.read_replies(chat, root)
        else:
            back_to = Decimal(since.timestamp() - _CLOCK_SKEW)
            messages = await self._api.read_history(chat, back_to)
        for raw in messages:
            if me.wrote(raw) and parse.has_key(raw, key):
                return Posted(raw["ts"], me.link(chat, raw["ts"], root or ""))
        return None

    async def react(self, where: Thread, message: str) -> None:
        if not parse.is_message_id(message):
            return
        eyes = self._web.reactions_add(channel=where.address.chat, timestamp=message, name="eyes")
        try:
            await ask("add a reaction", eyes)
        except Refused as error:
            if error.code != "already_reacted":
                raise

    async def whisper(self, where: Thread, user: str, card: Card) -> None:
        chat, root = where.address.chat, parse.thread_ts(where)
        # Slack shows a whisper in a thread only if the thread already has a reply.
        if root and not await self._has_replies(chat, root):
            root = None
        payload = render.message(card)
        whisper = self._web.chat_postEphemeral(channel=chat, user=user, thread_ts=root, **payload)
        await ask(f"post privately in {chat}", whisper)

    async def _has_replies(self, chat: str, root: str) -> bool:
        try:
            answer = await ask(
                "show a thread", self._web.conversations_replies(channel=chat, ts=root, limit=2)
            )
        except DeliveryError:
            return False
        return len(answer.get("messages") or ()) > 1

    async def direct_chat(self, user: str) -> Address:
        # Slack also takes a post that is addressed to a user's id.
        return parse.address(await self._api.open_direct_chat(user) or user)

    async def download(self, attachment: Attachment, limit: int) -> bytes:
        name, url = attachment.name, attachment.handle
        act = f"hand over {name}"
        check_size(attachment, attachment.size, limit)
        if "://" not in url:
            url = file_url((await ask(act, self._web.files_info(file=url))).get("file") or {})
        if not belongs_to_slack(url, self._web.base_url):
            raise UnusableFile(
                tr("{name} is not stored in Slack. Upload the file itself.", name=name)
            )
        bearer = {"Authorization": f"Bearer {self._web.token}"}
        async with self._api.request(act, "GET", url, headers=bearer, timeout=_TRANSFER) as answer:
            if not answer.ok and answer.status not in (401, 403):
                raise failure(act, answer.status, answer.headers, {})
            is_page = answer.content_type == "text/html"
            if not answer.ok or (is_page and attachment.media_type != "text/html"):
                raise _sign_in_page(name)
            data = await read_within(answer.content.iter_any(), attachment, limit)
        if is_page and attachment.size not in (None, len(data)):
            raise _sign_in_page(name)
        return data

    async def read_thread(self, thread: Thread, before: str, limit: int) -> list[PastMessage]:
        root = parse.thread_ts(thread)
        if root is None or limit < 1 or not parse.is_message_id(before):
            return []
        messages = await self._api.read_replies(thread.address.chat, root, latest=before)
        earlier = [raw for raw in messages if moment(raw) < Decimal(before)]
        del earlier[1 : max(1, len(earlier) - limit + 1)]
        users, channels = parse.names_in(*earlier)
        people = await self._connection.directory.look_up(users, _NAME_LOOKUP_SECONDS, channels)
        return [parse.past_message(raw, people) for raw in earlier]


def _sign_in_page(name: str) -> Undeliverable:
    return Undeliverable(
        f"Slack would not hand over {name}. Add the files:read scope and reinstall the app."
    )
