"""Finds where other people's missions and messages quote what is being erased, and erases that.

Their logs keep each line. A row that code still reads gets a copy without the quote.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from core.base.audit import COPIES_ERASED, record_for_gateway
from core.base.codec import Json
from core.base.wording import ERASED
from core.contracts.cards import plain_text
from core.contracts.context import AppContext
from core.engine.run import THREAD_SEEN
from core.knowledge.search import index_mission
from core.models.event_stream import texts_in_stream
from core.outbox.queue import card_of
from core.records.content import brief_of, is_proposal
from core.records.thread_record import COMMANDED, LOOK_BACK, REPLIED, SUMMARISED
from core.records.threads import body_of
from core.services.retention.content import (
    blank_posts,
    drop_blobs,
    erase_learning_log,
    shows_a_schedule,
)
from core.services.retention.passages import Trail, found_in, phrases_of, redacted, strings_in
from core.services.retention.sources import Place, Source, Sources, places_of, places_of_message
from storage.queries.erasure import point_elsewhere
from storage.rows import AtLeast
from storage.statuses import LIVE
from storage.tables.chat import InboxItem, OutboxItem
from storage.tables.missions import CHILD, Mission
from storage.transaction import Erased, Transaction

_BRIEF, _PROMPT, _TURN, _NOTE = "mission.brief", "model.request", "model.turn", "vote.note"
_MESSAGES = ("request.received", "request.edited", "request.thread_read")
_TAKEN_IN = (*_MESSAGES, _BRIEF, THREAD_SEEN, _PROMPT, "tool.result", "memory.used", "skill.used")
_NEVER_READ_AGAIN = (
    *(*_MESSAGES, _PROMPT, "model.response", "model.failed", "triage.decided", "memory.used"),
    *(REPLIED, COMMANDED, SUMMARISED, THREAD_SEEN, "provider.request", "provider.response"),
    "command.proposed",
)
_READ_WHILE_LIVE = (
    *(_BRIEF, _TURN, "step.output", "tool.called", "tool.result", "tool.failed", "tool.refused"),
    *("skill.used", "deadline.created", "deadline.title", "mission.delegated", "mission.changed"),
    *("request.offered", "question.asked", "question.answered", "browser.place", "browser.sent"),
)
_SIGNED = ("approval.content", "deliverable.handed_over", "mission.ended", "mission.child_ended")
_ENCLOSED = ("approval.file", "deliverable.file")


@dataclass
class Copies:
    """Those in one log."""

    log: str
    blobs: dict[str, str] = field(default_factory=dict)
    """What goes, each with what takes its place in a row."""
    posts: list[int] = field(default_factory=list)
    needed: set[str] = field(default_factory=set)
    """What has to stay: it was put up for a decision, or the work on it goes on."""


class _Search:
    def __init__(self, tx: Transaction, sources: Sources, log: str) -> None:
        self.tx, self.sources = tx, sources
        self.found, self.trail = Copies(log), Trail()
        self.places: set[Place] = set()
        self.is_live = self.is_patient = self.asked_with_it = self.reading_their_file = False
        self.is_briefed = False
        self.files: list[str] = []
        self.read: set[str] = set()

    def look_at(self, kind: str, blob: str, at: datetime) -> None:
        if kind in _ENCLOSED and blob in self.sources.blobs:
            self.found.needed.add(blob)
        if blob in self.read:
            return
        self.read.add(blob)
        if kind == "file.content" and blob in self.sources.blobs:
            self.files += [row.name for row in self.tx.files.all(log=self.found.log, blob=blob)]
            self.trail.take_in(self.files, phrases_of(self.files))
            self._note(kind, blob, ERASED)
        elif kind == "file.added":
            with suppress(Erased):
                if self.tx.load_json(blob)["blob"] in self.sources.blobs:
                    self._note(kind, blob, ERASED)
        elif kind in (*_NEVER_READ_AGAIN, *_READ_WHILE_LIVE, *_SIGNED) or kind.startswith("vote."):
            with suppress(Erased):
                self._look_into(kind, blob, at, self.tx.load_text(blob))

    def _look_into(self, kind: str, blob: str, at: datetime, raw: str) -> None:
        value = raw if kind in (_NOTE, "deadline.title") else _parsed(raw)
        details = value if isinstance(value, dict) else {}
        texts, trail = list(strings_in(value)), self.trail
        if (theirs := self._wholly_theirs(kind, blob, details, texts)) is not None:
            trail.take_in(theirs, phrases_of(theirs))
            self._note(kind, blob, _written(redacted(value, bool)))
            return
        if kind in _MESSAGES:
            trail.own.append(details.get("text", ""))
        if kind in _TAKEN_IN:
            trail.take_in(texts, phrases_of(self._quotable(kind, at, raw, details)))
        if kind == _BRIEF:
            # The steps do not see triage's prompt, but only this and their record of the thread.
            trail.narrow_to(texts)
            self.is_briefed = True
        # A page or a policy may have the same words by itself, and so may another's note.
        independent = kind.startswith("vote.") or (
            kind == "tool.result" and not (self.asked_with_it or self._named_in(raw))
        )
        quotes = not independent and trail.is_in(*texts)
        if kind == "tool.called":
            self.asked_with_it |= quotes
        if quotes:
            self._note(kind, blob, _written(redacted(value, trail.is_in)))
        else:
            trail.own += texts

    def _wholly_theirs(
        self, kind: str, blob: str, details: Mapping[str, Any], texts: list[str]
    ) -> list[str] | None:
        of_their_file = self.reading_their_file
        if kind == "tool.called":
            self.reading_their_file |= any(name in texts for name in self.files)
        elif kind in ("tool.result", "tool.failed", "tool.refused"):
            self.reading_their_file = False
            of_their_file |= details.get("name") in self.files
        if blob in self.sources.blobs or of_their_file:
            return texts if texts != [ERASED] else None
        if details.get("person") in self.sources.author_ids:
            return [details[key] for key in ("note", "objective") if details.get(key)] or None
        return None

    def _named_in(self, raw: str) -> list[Source]:
        by_name = self.sources.by_name
        return [one for name in self.sources.names_in(raw) for one in by_name.get(name, ())]

    def _quotable(
        self, kind: str, at: datetime, raw: str, details: Mapping[str, Any]
    ) -> Iterator[str]:
        """The texts that had a way to get here. Any others that it shares are a coincidence."""
        sources = self.sources
        near = [
            source
            for place in (self.places if kind == THREAD_SEEN or not self.is_briefed else ())
            for source in sources.by_place.get(place, ())
            if place[1] or self.is_patient or at - source.at < LOOK_BACK
        ]
        handed = sources.by_log.get(self.found.log, ()) if kind in (_BRIEF, _PROMPT) else ()
        holds_quotes = kind in (*_MESSAGES, _BRIEF, THREAD_SEEN)
        quotes = [*details.get("quotes", ()), *details.get("history", ())] if holds_quotes else []
        yield from sources.attributed_in(quotes)
        for file in details.get("attachments", ()) if kind in _MESSAGES else ():
            yield from sources.attributed_in([[file.get("source"), file["name"]]])
        forwarded = sources.forwarded_in(strings_in(quotes))
        reachable = {*near, *handed, *forwarded, *self._named_in(raw)}
        yield from _texts_of(self.tx, (source for source in reachable if source.at <= at))

    def _note(self, kind: str, blob: str, without: str) -> None:
        if kind in _SIGNED or (self.is_live and kind not in _NEVER_READ_AGAIN):
            self.found.needed.add(blob)
        else:
            self.found.blobs[blob] = without

    def look_at_posts(self, posts: Iterable[OutboxItem]) -> None:
        for post in posts if self.found.blobs or self.found.needed else ():
            with suppress(Erased):
                card = card_of(self.tx, post)
                # A bundle's list of contents is not compressed.
                packed = (self.tx.load(f.blob) for f in card.files if f.name.endswith(".zip"))
                holds = any(blob.encode() in data for data in packed for blob in self.found.blobs)
                if holds or self.trail.is_in(plain_text(card)):
                    if self.is_live:
                        self.found.needed.add(str(post.card))
                    elif not shows_a_schedule(self.tx, post):
                        self.found.posts.append(post.id)


def _parsed(raw: str) -> Any:
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        return texts_in_stream(raw.encode(errors="replace")) or raw


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def find_copies(
    ctx: AppContext, tx: Transaction, sources: Sources, logs: Sequence[str]
) -> list[Copies]:
    """`logs` are the ids of missions, messages and schedules that stay."""
    found = []
    for log in logs:
        search = _Search(tx, sources, log)
        if mission := tx.missions.get(log):
            _search_mission(tx, search, mission)
        elif item := tx.inbox.get(log):
            _search_message(tx, search, item)
        elif (schedule := tx.schedules.get(log)) and schedule.quotes:
            search.places = {(schedule.room, schedule.root)}
            search.look_at(_BRIEF, schedule.quotes, schedule.created_at)
        if search.found.blobs or search.found.needed:
            found.append(search.found)
    return found


def _search_message(tx: Transaction, search: _Search, item: InboxItem) -> None:
    search.places = places_of_message(item)
    search.trail.own.append(body_of(tx, item).text)
    events = tx.events.all("seq", log=item.id)
    for event in events:
        search.look_at(event.kind, event.blob, event.at)
    search.look_at(_MESSAGES[0], item.content, item.received_at)
    for call in tx.model_calls.all(log=item.id):
        search.look_at(_TURN, call.turn or "", call.started_at)
    since = AtLeast(item.received_at)
    search.look_at_posts(
        tx.outbox.all(room=item.room, root=item.root, mission_id=None, created_at=since)
    )


def _search_mission(tx: Transaction, search: _Search, mission: Mission) -> None:
    search.is_live, search.places = mission.status in LIVE, places_of(tx, mission)
    # A skill is drawn from a direct chat's latest mission, however old that is.
    search.is_patient = is_proposal(mission)
    if mission.schedule and (schedule := tx.schedules.get(mission.schedule)):
        search.places.add((schedule.room, schedule.root))
    if mission.relation != CHILD:
        search.trail.own.append(brief_of(tx, mission).request)
    for event in tx.events.all("seq", log=mission.id):
        replaced = event.kind == _BRIEF and not tx.blobs.count(id=event.blob)
        search.look_at(event.kind, mission.brief if replaced else event.blob, event.at)
    for kind, blob in _only_in_rows(tx, mission):
        search.look_at(kind, blob or "", tx.now)
    found = search.found
    if search.asked_with_it:
        found.needed.update(row.blob for row in tx.files.all(log=mission.id, attached=False))
    if found.blobs and is_proposal(mission):
        # It is a model's rewording of what it was shown.
        found.needed.update(e.blob for e in tx.events.all(log=mission.id, kind=_SIGNED[0]))
    search.look_at_posts(tx.outbox.all(mission_id=mission.id))


def _only_in_rows(tx: Transaction, mission: Mission) -> Iterator[tuple[str, str | None]]:
    """What has no event, and the copies that an earlier erasure made."""
    approvals = tuple(approval.id for approval in tx.approvals.all(mission_id=mission.id))
    yield from ((_NOTE, vote.note) for vote in tx.votes.all(approval_id=approvals))
    for call in tx.tool_calls.all(mission_id=mission.id):
        yield from (("tool.called", call.arguments), ("tool.result", call.result))
    yield from ((_TURN, call.turn) for call in tx.model_calls.all(log=mission.id))
    yield from (("step.output", step.output) for step in tx.steps.all(mission_id=mission.id))
    yield from (("deadline.title", row.title) for row in tx.deadlines.all(mission_id=mission.id))


def find_answers(
    ctx: AppContext, tx: Transaction, sources: Sources, places: Sequence[Place]
) -> list[int]:
    """Posts outside any mission. One may come after the next message, or in a direct chat."""
    found = []
    for room, root in places:
        near = sources.by_place[room, root]
        since = AtLeast(min(source.at for source in near))
        posts = tx.outbox.all(room=room, root=root, mission_id=None, created_at=since)
        wanted = phrases_of(_texts_of(tx, near)) if posts else set()
        for post in posts:
            with suppress(Erased):
                if found_in([plain_text(card_of(tx, post))], wanted):
                    found += [] if shows_a_schedule(tx, post) else [post.id]
    return found


def _texts_of(tx: Transaction, sources: Iterable[Source]) -> Iterator[str]:
    for source in sources:
        with suppress(Erased):
            yield from source.texts(tx)


def erase_copies(ctx: AppContext, tx: Transaction, found: Sequence[Copies], by: Json) -> None:
    blobs = {blob: without for copies in found for blob, without in copies.blobs.items()}
    briefed = [m for m in tx.missions.all(id=tuple(c.log for c in found)) if m.brief in blobs]
    point_elsewhere(tx, blobs)
    tx.files.remove(blob=tuple(blobs))
    tx.blobs.remove(id=tuple(blobs))
    for mission in briefed:
        index_mission(tx, tx.missions.need(mission.id))
    for copies in found:
        cards = blank_posts(tx, tx.outbox.all(id=tuple(copies.posts)))
        drop_blobs(tx, cards | erase_learning_log(tx, copies.log))
    if blobs:
        record_for_gateway(tx, COPIES_ERASED, {"blobs": sorted(blobs)} | by)
