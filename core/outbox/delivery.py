"""Sends one outbox item: part by part, going on from wherever the last attempt stopped."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

from core.base.background import in_thread_if_long
from core.base.codec import decode
from core.base.files import File, StoredFile
from core.base.i18n import in_language, recalled, tr
from core.contracts.addresses import UNOPENED, Thread
from core.contracts.cards import Card, plain_text, say, with_commands
from core.contracts.chat import (
    Capabilities,
    ChatAdapter,
    DeliveryError,
    OutcomeUnknown,
    Posted,
    Undeliverable,
)
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.outbox import outcomes
from core.outbox.admins import report_to_admins
from core.outbox.button_links import Linked, has_links, make_links
from core.outbox.file_links import link_to, with_links
from core.outbox.fitting import Part, as_shown, has_mentions, together
from core.outbox.outcomes import ask_for_direct_message, in_direct_chat, send_directly
from core.outbox.partial_answers import partial_before
from core.outbox.queue import WITHDRAWN, card_of, revision_subject, thread_of
from core.outbox.settled_cards import split_with_outcome
from core.outbox.standing import to_write_over
from storage.rows import AtLeast, Below, Not
from storage.statuses import OutboxStatus
from storage.tables.chat import OutboxItem, Post
from storage.threads import Urgency
from storage.transaction import Erased, Transaction

Result = TypeVar("Result")
Pace = Callable[[], Awaitable[None]]

# A request that was cut off on our side may still be on its way into the platform's history.
_SECONDS_TO_LAND = 1.0


async def deliver(ctx: AppContext, adapter: ChatAdapter, item: OutboxItem, pace: Pace) -> None:
    """Raises `DeliveryError`."""
    if item.react_to:
        await adapter.react(_thread_on(ctx, item), item.react_to)
        await ctx.write_about(item.room, outcomes.finish_item, item)
        return
    try:
        if delivery := await ctx.read(_prepare, adapter, item, pace):
            await delivery.run()
    except Erased as error:
        raise Undeliverable("Its content has been erased.") from error


def _thread_on(ctx: AppContext, item: OutboxItem) -> Thread:
    thread = thread_of(item)
    has_threads = ctx.settings.platforms[thread.address.platform].has_threads
    return thread if has_threads else Thread(thread.address)


def _prepare(
    ctx: AppContext, tx: Transaction, adapter: ChatAdapter, picked: OutboxItem, pace: Pace
) -> "_Delivery | None":
    tx.read_ahead(
        tx.outbox.ahead(id=picked.id),
        tx.blobs.ahead(id=picked.card),
        tx.posts.ahead(outbox_id=picked.id),
        tx.outbox.ahead(status=OutboxStatus.PENDING, room=picked.room, root=picked.root),
    )
    item = tx.outbox.first(id=picked.id, status=OutboxStatus.PENDING)
    if item is None:
        return None
    posts = {post.part: post for post in tx.posts.all(outbox_id=item.id)}
    in_doubt = next((post.card for post in posts.values() if post.card), item.card)
    platform = ctx.settings.platforms[thread_of(item).address.platform]
    if platform.reads_history and in_doubt != item.card and tx.blobs.count(id=in_doubt):
        # A platform may know a post only by its content. Under version 1, an edit follows.
        item = replace(item, card=in_doubt, version=1)
    later = {"room": item.room, "root": item.root, "id": AtLeast(item.id), "droppable": False}
    new_progress = item.droppable and item.card is not None and not item.sent_version
    overtaken = new_progress and bool(tx.outbox.first("", sent_version=AtLeast(1), **later))
    overtaken |= item.subject == WITHDRAWN
    card = card_of(tx, item)
    if platform.opt_out_word:
        card = _with_opt_out(ctx, tx, item, card, platform.opt_out_word)
    required, standing = _files_under_decision(tx, item) if card.files else (set(), set())
    is_new = item.card and not item.sent_version
    partial = partial_before(tx, item) if is_new else None
    over = partial or (to_write_over(tx, item) if is_new else None)
    return _Delivery(
        ctx,
        adapter,
        platform,
        pace,
        item,
        card,
        posts,
        overtaken,
        required,
        standing,
        over,
        bool(partial),
    )


def _with_opt_out(
    ctx: AppContext, tx: Transaction, item: OutboxItem, card: Card, word: str
) -> Card:
    if tx.posts.first(room=item.room, message=Not(None), outbox_id=Not(item.id)):
        return card
    team = ctx.settings.team.name or "Countersign"
    notice = tr("From {team}. Reply {word} to unsubscribe.", team=team, word=word)
    return replace(card, footer=(*card.footer, (in_language(notice, card.language),)))


def _files_under_decision(tx: Transaction, item: OutboxItem) -> tuple[set[str], set[str]]:
    """The blobs that this item asks a decision on, and those that earlier cards here brought."""

    def files(one: OutboxItem) -> set[str]:
        kind, _, about = (one.subject or "").partition(":")
        if revision_subject("") != f"{kind}:":
            return set()
        # The card may also bring what tools made meanwhile.
        revision = tx.revisions.get(about)
        shown = decode(Content, tx.load_json(revision.digest)) if revision else card_of(tx, one)
        return {file.blob for file in shown.files}

    if not (required := files(item)):
        return set(), set()
    here = {"mission_id": item.mission_id, "address": item.address}
    earlier = tx.outbox.all("id", None, id=Below(item.id), sent_version=AtLeast(1), **here)
    return required, {blob for one in earlier for blob in files(one)}


@dataclass(frozen=True)
class _Delivery:
    ctx: AppContext
    adapter: ChatAdapter
    platform: Capabilities
    pace: Pace
    item: OutboxItem
    card: Card
    posts: dict[int, Post]
    overtaken: bool
    """It is progress that was withdrawn, or was never shown and has had later news since."""
    required: set[str]
    """Files that the card cannot do without: nobody may decide on what they could not see."""
    standing: set[str]
    """Files that the thread has already."""
    write_over: Post | None
    has_notified: bool
    """`write_over` showed the beginning of this answer, so a mention needs no new post."""
    begun: set[int] = field(default_factory=set)
    """The parts that it has tried itself."""

    @property
    def thread(self) -> Thread:
        return _thread_on(self.ctx, self.item)

    @property
    def _subject(self) -> str:
        return self.item.mission_id or self.item.room

    async def _note(self, outcome: Callable[..., None], *details: object) -> None:
        await self.ctx.write_about(self._subject, outcome, self.item, *details)

    async def run(self) -> None:
        if self.item.sent_version and self.item.subject == WITHDRAWN:
            await self._delete()
        elif self.item.sent_version:
            await self._edit()
        elif self.item.private_to:
            await self._post_privately(self.item.private_to)
        elif self.thread.address.chat.startswith(UNOPENED):
            user = self.platform.user_in(self.thread.address.chat)
            moved = in_direct_chat(self.item, await self.adapter.direct_chat(user))
            await self.ctx.write_about(self._subject, send_directly, moved, user)
        else:
            parts = await self._parts()
            for message in self._messages(parts):
                await self._post_message(parts, message)

    async def _parts(self) -> list[Part]:
        linked = Linked(self.card)
        if self.platform.links_buttons and has_links(self.card):
            linked = await self.ctx.write_about(self._subject, make_links, self.item, self.card)

        def shown(card: Card) -> Card:
            return as_shown(linked.shown(card), self.platform)

        def fits(card: Card) -> bool:
            return self.adapter.fits(shown(card))

        redrawn, takes_files = self.item.subject is not None, self.platform.upload_limit > 0
        card = with_links(self.ctx, self.item, linked.card)
        parts = await in_thread_if_long(
            len(plain_text(card)), lambda: split_with_outcome(card, fits, redrawn=redrawn)
        )
        if isinstance(text := parts[0], File) and not takes_files:
            link, last = link_to(self.ctx, self.item, 0, text.name), cast(Card, parts[-1])
            parts = [replace(last, blocks=(*last.blocks, link))]
        return [shown(one) if isinstance(one, Card) else one for one in parts]

    def _messages(self, parts: list[Part]) -> list[list[int]]:
        """The numbers of the parts that are still to go, message by message."""
        done = max((number for number, post in self.posts.items() if post.message), default=-1)
        left = [
            number
            for number, part in enumerate(parts)
            if number > done and not (isinstance(part, StoredFile) and part.blob in self.standing)
        ]
        last = parts[-1]
        plain = not (self.item.subject or self.card.buttons or self.card.asks_reply)
        allowed = plain or self.platform.edits_captions
        captioned = allowed and isinstance(last, Card) and self.adapter.fits_caption(last)
        return together(parts, left, self.platform, captioned=captioned)

    async def _delete(self) -> None:
        try:
            for post in self.posts.values():
                if post.message:
                    await self.pace()
                    await self.adapter.delete(self.thread, post.message)
        except Undeliverable:
            await self._edit()
        else:
            await self._note(outcomes.drop, "It was deleted.")

    async def _edit(self) -> None:
        parts = await self._parts()
        first, last = parts[0], parts[-1]
        # A whisper has no id, so it stays as it is.
        message = self.posts[max(self.posts)].message if self.posts else None
        if self.platform.has_edits and isinstance(last, Card) and message:
            await self.pace()
            await self.adapter.edit(self.thread, message, last)
            opening = self.posts[0].message if 0 in self.posts else None
            if self.card.settled and isinstance(first, Card) and opening and opening != message:
                await self.pace()
                await self.adapter.edit(self.thread, opening, first)
        await self._note(outcomes.finish_item)

    async def _post_privately(self, user: str) -> None:
        parts = await self._parts()
        try:
            if self.platform.has_whispers and len(parts) == 1 and isinstance(parts[0], Card):
                card = parts[0]
                await self._try(0, False, lambda: self.adapter.whisper(self.thread, user, card))
                await self._note(outcomes.finish_whisper)
            else:
                # The row moves only once a part has arrived, so that a refusal finds the thread.
                moved = in_direct_chat(self.item, await self.adapter.direct_chat(user))
                await replace(self, item=moved)._post_part(parts, [0])
        except Undeliverable:
            await self.ctx.write(ask_for_direct_message, self.item)

    async def _post_message(self, parts: list[Part], numbers: list[int]) -> None:
        """What is refused as one message goes part by part, so that one file loses no others."""
        *others, last = numbers
        if others and not self.posts.keys() & others:
            try:
                await self._post_part(parts, numbers)
                return
            except Undeliverable:
                if last in self.posts and self.posts[last].in_doubt:
                    raise
        for number in numbers:
            await self._post_part(parts, [number])

    async def _post_part(self, parts: list[Part], numbers: list[int]) -> None:
        """Several parts are recorded under the last one's number."""
        number, sending = numbers[-1], [parts[number] for number in numbers]
        item, earlier, key = self.item, self.posts.get(number), f"{self.item.key}p{number}"
        if earlier and earlier.message:
            return
        in_doubt = earlier is not None and earlier.in_doubt
        posted, looked = await self._look_for(key, earlier) if earlier else (None, False)
        # A look can miss progress that only a second post lets the platform recognise.
        if not posted and item.droppable and (not looked if in_doubt else self.overtaken):
            await self._note(outcomes.drop, "Progress is not worth a late copy.")
            return
        over = None if posted or in_doubt or number else await self._write_over(parts[0])
        posted = posted or over
        posted = posted or await self._try(number, looked, lambda: self._send(sending, key))
        # What an earlier attempt left behind may show an older state, so an edit has to follow.
        shown = 1 if self.posts and self.platform.reads_history else item.version
        last = number == len(parts) - 1
        sent = replace(item, version=shown)

        def finish(tx: Transaction) -> None:
            if over and self.write_over:
                outcomes.take_over(self.ctx, tx, item, self.write_over)
            outcomes.finish_part(self.ctx, tx, sent, number, posted, last)

        await self.ctx.db.write(finish, Urgency.POSTED, self._subject)

    async def _write_over(self, part: Part) -> Posted | None:
        """An edit can safely be repeated, so it is never in doubt."""
        old = self.write_over
        if not (old and old.message and isinstance(part, Card)):
            return None
        if has_mentions(part) and not (self.has_notified and self.item.mission_id):
            return None
        await self.pace()
        try:
            await self.adapter.edit(self.thread, old.message, part)
        except Undeliverable:
            return None
        return Posted(old.message, old.link)

    async def _look_for(self, key: str, earlier: Post) -> tuple[Posted | None, bool]:
        """What an attempt with an unknown outcome left behind, and whether we could look."""
        if not (earlier.in_doubt and self.platform.reads_history):
            return None, False
        age = (self.ctx.db.clock() - earlier.started_at).total_seconds()
        await asyncio.sleep(min(_SECONDS_TO_LAND, _SECONDS_TO_LAND - age))
        try:
            return await self.adapter.find(self.thread, key, earlier.started_at), True
        except Undeliverable:
            # Without the right to read history, a duplicate is better than a loss.
            return None, False

    async def _try(
        self, number: int, looked: bool, send: Callable[[], Awaitable[Result]]
    ) -> Result:
        await self.pace()
        is_first = number not in self.posts and number not in self.begun
        await self._note(outcomes.begin_part, number, looked, is_first)
        self.begun.add(number)
        try:
            return await send()
        except DeliveryError as error:
            if not isinstance(error, OutcomeUnknown):
                before = self.posts.get(number)
                await self._note(outcomes.note_not_posted, number, before)
            raise

    async def _send(self, parts: Sequence[Part], key: str) -> Posted:
        part = parts[-1]
        if len(parts) > 1:
            files = [await self._loaded(one) for one in parts if not isinstance(one, Card)]
            caption = part if isinstance(part, Card) else None
            return await self.adapter.upload_together(self.thread, files, caption, key)
        if isinstance(part, Card):
            return await self.adapter.post(self.thread, part, key)
        try:
            return await self.adapter.upload(self.thread, await self._loaded(part), key)
        except Undeliverable as error:
            if isinstance(part, File) or (part.size and part.blob in self.required):
                raise
            return await self.adapter.post(self.thread, await self._left_out(part, error), key)

    async def _left_out(self, file: StoredFile, error: Undeliverable) -> Card:
        if not file.size:
            note = tr("{name} is empty, so I have not attached it.", name=file.name)
        else:
            reason = recalled(self.ctx.services.masker.mask(str(error)))
            news = tr("I could not attach a file in {chat}. {reason}")
            card = say(*with_commands(news.format(chat=self.item.address, reason=reason)))
            cause = f"upload {self.item.room} {reason.replace(file.name, '')}"
            await self.ctx.write(report_to_admins, cause, card, mission=self.item.mission_id)
            note = tr("{name} could not be attached. An admin can get it for you.", name=file.name)
        return in_language(say(note), self.card.language)

    async def _loaded(self, file: File | StoredFile) -> File:
        if isinstance(file, File):
            return file
        if file.size > self.platform.upload_limit:
            limit = tr("{platform} takes files of up to {size} MB.").format(
                platform=self.platform.title, size=self.platform.upload_limit // 1_000_000
            )
            raise Undeliverable(limit + " " + tr("`countersign receipts export` has the file."))
        data = await self.ctx.db.read(lambda tx: tx.load(file.blob))
        return File(file.name, file.media_type, data)
