"""Watches one mailbox, and hands each new mail to core.

The position is the last UID. When the server numbers its mails anew, the last few days are gone
through again, and fingerprints tell which of those mails are known.
"""

import asyncio
import hashlib
import json
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from imapclient import IMAPClient

from adapters.mail.imap import open_folder, signed_in, wait_for_news
from core.base.i18n import tr
from core.contracts.context import AppContext
from core.contracts.mail import IncomingMail
from core.contracts.mailbox import Mailbox
from core.inbox.mail import Arrival, move_on, position_in, receive_mail, was_seen

log = logging.getLogger(__name__)

Reader = Callable[[bytes, Mailbox], Awaitable[IncomingMail]]

_TELLING_PARTS = [
    "BODY.PEEK[HEADER.FIELDS (MESSAGE-ID FROM DATE SUBJECT)]<0.8192>",
    "BODY.PEEK[TEXT]<0.8192>",
]
# A search by date goes by whole days, in a time zone of the server's choosing.
_OVERLAP = 2 * 86400
_AT_ONCE = 100


@dataclass(frozen=True, kw_only=True)
class Position:
    place: str
    """The address and the folder. In another place there is no position yet."""
    validity: int
    uid: int
    began: float
    """When the newest mail had arrived at the first start, by the server's clock."""
    latest: float
    """When the last one that we saw had."""
    rescan_to: int = 0
    """Up to this UID, a mail may be an old one under a new number."""


@dataclass(frozen=True)
class _Listed:
    uid: int
    size: int
    arrival: Arrival


def _since(client: IMAPClient, timestamp: float) -> list[int]:
    return list(client.search(["SINCE", datetime.fromtimestamp(max(timestamp, 86400), UTC)]))


class Watcher:
    def __init__(self, ctx: AppContext, name: str, env: Mapping[str, str], read: Reader) -> None:
        self._ctx, self._name, self._env, self._read = ctx, name, env, read
        self._box = ctx.settings.mail[name]

    async def run(self, connected: Callable[[], None]) -> None:
        """Until cancelled. Raises `BadSetting` or `ConnectionError`."""
        async with signed_in(self._box, self._env) as client:
            position = await self._position(client)
            connected()
            wait = 1.0
            while True:
                uids = await asyncio.to_thread(client.search, ["UID", f"{position.uid + 1}:*"])
                # The range includes the newest mail, whatever its number.
                new = sorted(uid for uid in uids if uid > position.uid)[:_AT_ONCE]
                for listed in await asyncio.to_thread(self._list, client, new):
                    position = await self._take(client, position, listed)
                if new:
                    position, wait = replace(position, uid=new[-1]), 1.0
                    continue
                # News that comes between two commands wakes nobody, and mail comes in bursts.
                await wait_for_news(client, min(wait, self._box.poll.total_seconds()))
                wait = min(wait * 2, self._box.poll.total_seconds())

    def _list(self, client: IMAPClient, uids: list[int]) -> list[_Listed]:
        found = []
        for start in range(0, len(uids), _AT_ONCE):
            wanted = ["INTERNALDATE", "RFC822.SIZE", *_TELLING_PARTS]
            for uid, data in sorted(client.fetch(uids[start : start + _AT_ONCE], wanted).items()):
                parts = (data[key] or b"" for key in sorted(data) if key.startswith(b"BODY["))
                words = b" ".join(word for part in parts for word in part.split())
                arrival = Arrival(
                    mailbox=self._name,
                    fingerprint=hashlib.sha256(words).hexdigest(),
                    at=data[b"INTERNALDATE"],
                )
                found.append(_Listed(uid, data[b"RFC822.SIZE"], arrival))
        return found

    async def _position(self, client: IMAPClient) -> Position:
        folder = await asyncio.to_thread(open_folder, client, self._box.folder)
        stored = await self._ctx.read(position_in, self._name)
        old = Position(**json.loads(stored)) if stored else None
        place, validity = f"{self._box.address} {self._box.folder}".lower(), folder[b"UIDVALIDITY"]
        if old and (old.place, old.validity) == (place, validity):
            return old
        newest = await asyncio.to_thread(client.search, ["UID", "*"]) if folder[b"EXISTS"] else []
        last, passed = max(newest, default=0), []
        if old and old.place == place:
            log.info("The server of %s has numbered its mails anew.", self._box.address)
            since = await asyncio.to_thread(_since, client, old.latest - _OVERLAP)
            first = min(since, default=last + 1)
            position = replace(old, validity=validity, uid=first - 1, rescan_to=last)
        else:
            listed = await asyncio.to_thread(self._list, client, newest)
            began = max((one.arrival.at.timestamp() for one in listed), default=0)
            recent = await asyncio.to_thread(_since, client, began - 2 * _OVERLAP)
            listed = await asyncio.to_thread(self._list, client, [u for u in recent if u <= last])
            passed = [one.arrival.fingerprint for one in listed]
            position = Position(place=place, validity=validity, uid=last, began=began, latest=began)
        await self._ctx.write_about(
            self._name, move_on, self._name, json.dumps(asdict(position)), passed
        )
        return position

    async def _take(self, client: IMAPClient, position: Position, listed: _Listed) -> Position:
        arrival, arrived = listed.arrival, listed.arrival.at.timestamp()
        oldest = position.began - _OVERLAP if listed.uid <= position.rescan_to else -math.inf
        if arrived >= oldest and not await self._ctx.read(was_seen, arrival):
            mail = await self._fetch(client, listed)
            # A move to another server may have given every mail today's time of arrival.
            if mail and (mail.written_at or arrived) >= oldest:
                await self._store(arrival, mail)
        position = replace(position, uid=listed.uid, latest=max(position.latest, arrived))
        await self._ctx.write_about(
            self._name, move_on, self._name, json.dumps(asdict(position)), []
        )
        return position

    async def _store(self, arrival: Arrival, mail: IncomingMail) -> None:
        """One mail that trips us up must not hold up all that follow it."""
        try:
            await self._ctx.write_about(self._name, receive_mail, arrival, mail)
        except Exception:
            if self._ctx.db.outage:
                raise
            log.exception("A mail to %s could not be handled.", self._box.address)
            problem = tr("It cannot be read, so I have left it in the mailbox, unread.")
            named = IncomingMail(sender=mail.sender, subject=mail.subject, problem=problem)
            await self._ctx.write_about(self._name, receive_mail, arrival, named)

    async def _fetch(self, client: IMAPClient, listed: _Listed) -> IncomingMail | None:
        """None if someone has deleted it meanwhile."""
        most = self._ctx.settings.limits.mail_megabytes
        fits = listed.size <= most << 20
        part = "BODY.PEEK[]" if fits else "BODY.PEEK[HEADER]<0.65536>"
        data = (await asyncio.to_thread(client.fetch, [listed.uid], [part])).get(listed.uid, {})
        if (source := next((data[key] for key in data if key.startswith(b"BODY[")), None)) is None:
            return None
        mail = await self._read(source, self._box)
        if fits:
            return mail
        problem = tr("It is over {size} MB, so I have left it in the mailbox, unread.", size=most)
        return replace(mail, text="", new_text="", files=(), notes=(), problem=problem)
