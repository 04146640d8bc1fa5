"""Core's side of a chat connection: events become rows, and taps are answered in time."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial

from core.base.errors import Refusal
from core.base.i18n import Translatable, in_language, tr
from core.commands.buttons import FORMS, form_for, press
from core.commands.dispatch import MENU
from core.commands.missions import home_card
from core.contracts.addresses import Address, Thread
from core.contracts.cards import Card, say
from core.contracts.chat import Answer, DeliveryError
from core.contracts.context import AppContext
from core.contracts.events import (
    ChatEvent,
    ChatMoved,
    Message,
    MessageDeleted,
    MessageEdited,
    PostFailed,
    Tap,
    TapAnswer,
    Toast,
)
from core.contracts.menus import MenuEntry
from core.inbox.edits import note_deletion, note_edit, wait_for_preview
from core.inbox.receive import receive
from core.inbox.restored import tell_chat_of_restore
from core.outbox.failures import note_late_failure, resend_missed
from core.outbox.outcomes import adopt_copy, move_chat, original_of_copy
from core.outbox.queue import post, thread_of
from core.people.identity import person_at
from core.people.language import has_several_languages, language_at
from core.people.permissions import has_access
from storage.restored import last_restore
from storage.tables.chat import Cursor
from storage.threads import Urgency
from storage.transaction import Transaction

log = logging.getLogger(__name__)

TAP_PATIENCE = 1.0
_FAULT = tr(
    "Something went wrong on my side, and nothing has changed. If it happens again, tell an admin."
)


async def answer_tap(ctx: AppContext, tap: Tap, door: str = "") -> TapAnswer:
    """The same for every door."""
    return await _translated(ctx, tap, await _answer(ctx, tap, door))


async def _translated(ctx: AppContext, tap: Tap, answer: TapAnswer) -> TapAnswer:
    if answer is None or not has_several_languages(ctx.settings):
        return in_language(answer, ctx.settings.team.language)
    language = await ctx.db.read(lambda tx: language_at(ctx, tx, tap.address), Urgency.TAP)
    return in_language(answer, language)


async def _answer(ctx: AppContext, tap: Tap, door: str) -> TapAnswer:
    try:
        if tap.button.partition(":")[0] in FORMS and (
            form := await ctx.db.read(lambda tx: form_for(ctx, tx, tap, door), Urgency.TAP)
        ):
            return form
        return await ctx.db.write(
            lambda tx: _press(ctx, tx, tap, door), Urgency.TAP, tap.address.room
        )
    except Refusal as refusal:
        return Toast(str(refusal))


def _press(ctx: AppContext, tx: Transaction, tap: Tap, door: str) -> Toast | None:
    """The backup has the approval open again, and an old tap would repeat its effect."""
    if tap.sent_at and (restore := last_restore(tx)) and tap.sent_at < restore.at:
        tell_chat_of_restore(ctx, tx, restore, tap.address)
        return None
    return press(ctx, tx, tap, door)


class ChatIntake:
    def __init__(
        self, ctx: AppContext, platform: str, report: Callable[[str | None], None]
    ) -> None:
        """`report` hears why the connection is down, or None when it is up."""
        self._ctx = ctx
        self._platform = platform
        self._report = report

    async def store(self, event: ChatEvent, cursor: tuple[str, str] | None = None) -> None:
        cursors = dict([cursor] if cursor else [])
        # The news of a failure can overtake the answer that gives the post its id.
        failed = event.address.room if isinstance(event, PostFailed) else ""
        try:
            async with self._ctx.live.sending_to(failed) if failed else nullcontext():
                # One subject for the platform, so that no cursor is stored ahead of its events.
                await self._ctx.db.write(
                    lambda tx: self._store(self._ctx, tx, event, cursors),
                    Urgency.MESSAGE,
                    self._platform,
                )
        except Exception:
            # Left unacknowledged, the event would come again for ever and block its platform.
            log.exception("A message from %s could not be handled.", self._platform)
            await self._ctx.write(self._apologise, event, cursors)

    def _store(
        self, ctx: AppContext, tx: Transaction, event: ChatEvent, cursors: Mapping[str, str]
    ) -> None:
        match event:
            case Message():
                resend_missed(ctx, tx, event.address)
                if receive(ctx, tx, event):
                    wait_for_preview(tx, event)
            case MessageEdited():
                note_edit(ctx, tx, event.message, event.previous)
            case MessageDeleted():
                note_deletion(ctx, tx, event)
            case ChatMoved():
                move_chat(ctx, tx, event.old, event.new)
            case PostFailed():
                note_late_failure(ctx, tx, event)
        self._save(ctx, tx, cursors)

    def _apologise(
        self, ctx: AppContext, tx: Transaction, event: ChatEvent, cursors: Mapping[str, str]
    ) -> None:
        if isinstance(event, Message) and (event.direct or event.addressed):
            post(ctx, tx, Thread(event.address, event.root or event.id), say(_FAULT))
        self._save(ctx, tx, cursors)

    async def store_choice(self, message: Message) -> bool:
        await self.store(message)
        return await self._ctx.read(was_admitted, message)

    async def has_access(self, user: str) -> bool:
        return has_access(await self._ctx.read(person_at, self._platform, user))

    def menu(self) -> Sequence[MenuEntry]:
        return in_language(tuple(MENU), self._ctx.settings.team.language)

    async def home(self, user: str) -> Card:
        card = await self._ctx.read(home_card, self._platform, user)
        return in_language(card, await self._ctx.read(language_at, Address(self._platform, user)))

    async def tap(self, tap: Tap, answer: Answer | None = None) -> None:
        work = asyncio.create_task(self._outcome(tap))
        in_time = answer is not None and await self._answer_in_time(tap, work, answer)
        outcome = await work
        if not in_time and outcome is not None:
            again = tr("Please tap that button again.")
            text = outcome.text if isinstance(outcome, Toast) else again
            await self._ctx.write(_answer_late, tap, text)
        if self._ctx.settings.platforms[self._platform].has_reply_window:
            await self._ctx.write_about(tap.address.room, resend_missed, tap.address)
        # Urgent, because the next taps may be waiting for this one to end.
        look = partial(original_of_copy, self._ctx, tap=tap)
        if await self._ctx.db.read(look, Urgency.TAP) is not None:
            await self._ctx.write(adopt_copy, tap)

    async def _answer_in_time(
        self, tap: Tap, work: asyncio.Task[TapAnswer], answer: Answer
    ) -> bool:
        done, _ = await asyncio.wait([work], timeout=TAP_PATIENCE)
        waiting = Toast(tr("Working on it. The card will change in a moment."))
        try:
            await answer(
                work.result() if done else in_language(waiting, self._language(tap.address))
            )
        except DeliveryError as error:
            log.info("A tap could not be answered. %s", error)
            return False
        return bool(done)

    async def translated(self, text: str, where: Address) -> str:
        language = self._language(where)
        if isinstance(text, Translatable) and has_several_languages(self._ctx.settings):
            with suppress(TimeoutError):
                async with asyncio.timeout(0.3):
                    language = await self._ctx.read(language_at, where)
        return in_language(text, language)

    def _language(self, where: Address) -> str:
        """By the settings alone, for when the database does not answer."""
        channel = self._ctx.settings.channels.get(where.room)
        return (channel and channel.language) or self._ctx.settings.team.language

    async def _outcome(self, tap: Tap) -> TapAnswer:
        try:
            return await answer_tap(self._ctx, tap)
        except Exception:
            log.exception("A tap from %s could not be handled.", self._platform)
            return Toast(in_language(_FAULT, self._language(tap.address)))

    async def cursors(self) -> Mapping[str, str]:
        rows = await self._ctx.db.read(lambda tx: tx.cursors.all(platform=self._platform))
        return {row.name: row.position for row in rows}

    async def save_cursors(self, cursors: Mapping[str, str | None]) -> None:
        await self._ctx.write_about(self._platform, self._save, cursors)

    def _save(self, ctx: AppContext, tx: Transaction, cursors: Mapping[str, str | None]) -> None:
        for name, position in cursors.items():
            if position is None:
                tx.cursors.remove(platform=self._platform, name=name)
            elif not tx.cursors.change({"position": position}, platform=self._platform, name=name):
                tx.cursors.add(Cursor(platform=self._platform, name=name, position=position))

    def connected(self) -> None:
        self._report(None)

    def disconnected(self, reason: str) -> None:
        self._report(reason)


def _answer_late(ctx: AppContext, tx: Transaction, tap: Tap, text: str) -> None:
    posted = tx.buttons.first(button=tap.button, room=tap.address.room)
    thread = thread_of(tx.outbox.need(posted.outbox_id)) if posted else Thread(tap.address)
    post(ctx, tx, thread, say(text), private_to=tap.author.id)


def was_admitted(ctx: AppContext, tx: Transaction, message: Message) -> bool:
    """For a message that has been received. A stranger's is not kept."""
    if tx.inbox.first(room=message.address.room, message=message.id):
        return True
    return has_access(person_at(ctx, tx, message.address.platform, message.author.id))
