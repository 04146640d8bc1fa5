"""Slash commands, the message shortcut and the Home tab.

Slack offers the first two in every chat, also in those that the bot is not in.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

from adapters.slack import parse, render
from adapters.slack.api import Api, ask
from adapters.slack.directory import Directory
from adapters.slack.errors import Refused
from adapters.slack.taps import toast
from core.chat.contract import DeliveryError, Intake
from core.chat.events import Message
from core.chat.menus import HANDLE_IT, NO_ROUTE, menu_id, notice

log = logging.getLogger(__name__)

# For each of two rounds of questions, which leaves a second of Slack's three for storing.
_PATIENCE = 1
_OUTSIDE = ("not_in_channel", "channel_not_found")


class Menus:
    def __init__(
        self,
        api: Api,
        me: parse.Identity,
        directory: Directory,
        intake: Intake,
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._api = api
        self._me = me
        self._directory = directory
        self._intake = intake
        self._tasks = tasks

    async def command(self, raw: parse.Payload) -> None:
        origin = parse.Origin(raw["channel_id"], response_url=raw.get("response_url") or "")
        people, inside = await self._look_around(origin.chat, parse.users_in(raw))
        await self._store(parse.command(raw, self._me, people), origin, inside, confirm=False)

    async def shortcut(self, raw: parse.Payload) -> None:
        chat, sent = raw["channel"]["id"], raw["message"]
        ts, root = sent.get("ts") or raw["message_ts"], sent.get("thread_ts") or ""
        origin = parse.Origin(chat, "" if root == ts else root, raw.get("response_url") or "")
        people, inside = await self._look_around(chat, {raw["user"]["id"], *parse.users_in(sent)})
        quote = parse.quote(sent, people)
        request = Message(
            address=parse.address(chat),
            id=menu_id(raw["trigger_id"]),
            author=parse.user_of(raw, people),
            text=HANDLE_IT,
            direct=chat.startswith("D"),
            addressed=True,
            root=root or ts,
            quotes=(quote,) if quote.text else (),
            attachments=parse.attachments_of(sent),
            link=self._me.link(chat, ts, origin.root),
        )
        await self._store(request, origin, inside, confirm=True)

    async def show_home(self, user: str) -> None:
        try:
            view = {
                "type": "home",
                "blocks": render.message(await self._intake.home(user))["blocks"],
            }
            await ask("show the Home tab", self._api.web.views_publish(user_id=user, view=view))
        except DeliveryError as error:
            log.info("%s", error)
        except Exception:
            # No page is worth the connection.
            log.exception("A Home tab could not be drawn.")

    async def _look_around(self, chat: str, users: set[str]) -> tuple[parse.People, bool | None]:
        return await asyncio.gather(self._directory.look_up(users, _PATIENCE), self._is_in(chat))

    async def _is_in(self, chat: str) -> bool | None:
        """None if Slack does not say in time."""
        try:
            async with asyncio.timeout(_PATIENCE):
                await ask("read a chat", self._api.web.conversations_history(channel=chat, limit=1))
        except (DeliveryError, TimeoutError) as error:
            return False if isinstance(error, Refused) and error.code in _OUTSIDE else None
        return True

    async def _direct_chat(self, user: str) -> str:
        with suppress(DeliveryError, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                opening = self._api.web.conversations_open(users=user)
                answer = await ask("open a direct chat", opening)
                return str((answer.get("channel") or {}).get("id") or "")
        return ""

    async def _store(
        self, request: Message, origin: parse.Origin, inside: bool | None, *, confirm: bool
    ) -> None:
        user, chat = request.author.id, origin.chat
        if inside is False:
            chat = await self._direct_chat(user)
        elif inside is None and request.direct:
            # By its id alone, a direct chat between two people looks like one with the bot.
            chat = await self._direct_chat(user) or chat
        if not chat:
            self._tasks.create_task(self._tell(origin, user, NO_ROUTE))
            return
        if moved := chat != origin.chat:
            request = replace(request, address=parse.address(chat), direct=True, root="", link="")
        admitted = await self._intake.store_choice(request)
        if confirm or moved or not admitted:
            text = notice(admitted=admitted, moved=moved)
            self._tasks.create_task(self._tell(origin, user, text))

    async def _tell(self, origin: parse.Origin, user: str, text: str) -> None:
        try:
            await toast(self._api, origin, user, text)
        except DeliveryError as error:
            log.warning("A command could not be answered. %s", error)
