"""The mails of a thread, ours and theirs, and the keys by which an answer finds that thread."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

from core.base.audit import record
from core.base.codec import decode, encode
from core.base.mail_subjects import subject_forms
from core.contracts.addresses import Thread
from core.contracts.mail import Envelope
from core.records.threads import missions_in, report_threads
from storage.rows import AtLeast
from storage.tables.chat import InboxItem, MailKey
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

RECEIVED, WRITTEN = "mail.received", "mail.written"
OUTSIDE = "mail"
"""The `user` of an inbox item that holds an outsider's mail."""
_SUBJECT_LIFE = timedelta(days=90)
_STILL_MEANT = timedelta(days=1)


def _key(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()


def is_known(tx: Transaction, *parts: str) -> bool:
    return bool(tx.mail_keys.count(id=_key(*parts)))


def note_once(tx: Transaction, *parts: str, log: str | None = None) -> bool:
    """False if it was noted before."""
    if is_known(tx, *parts):
        return False
    tx.mail_keys.add(MailKey(id=_key(*parts), log=log, created_at=tx.now))
    return True


def keep_envelope(tx: Transaction, log: str, envelope: Envelope) -> None:
    record(tx, log, WRITTEN if envelope.is_ours else RECEIVED, encode(envelope), seen=True)
    if envelope.message_id:
        note_once(tx, "id", envelope.message_id, log=log)
    for party in () if envelope.automatic else envelope.parties:
        if envelope.is_ours or not log_by_subject(tx, party, envelope.subject):
            for subject in subject_forms(envelope.subject):
                tx.mail_keys.remove(id=_key("subject", party.lower(), subject))
                note_once(tx, "subject", party.lower(), subject, log=log)


def log_by_id(tx: Transaction, message_ids: Iterable[str]) -> str | None:
    """The mission or inbox item with the first of these mails that we know."""
    keys = (tx.mail_keys.get(_key("id", one)) for one in message_ids)
    return next((key.log for key in keys if key), None)


def log_by_subject(tx: Transaction, sender: str, subject: str) -> str | None:
    """A ticket system drops our id, and a mail program may give a draft a new one."""
    keys = (_key("subject", sender.lower(), form) for form in subject_forms(subject))
    rows = (tx.mail_keys.first(id=key, created_at=AtLeast(tx.now - _SUBJECT_LIFE)) for key in keys)
    return next((row.log for row in rows if row), None)


def envelopes(tx: Transaction, logs: Collection[str], kind: str) -> list[Envelope]:
    return [envelope for _, envelope in sorted(_dated(tx, logs, kind), key=lambda one: one[0])]


def _dated(tx: Transaction, logs: Collection[str], kind: str) -> Iterator[tuple[float, Envelope]]:
    for event in tx.events.all(log=tuple(logs), kind=kind):
        with suppress(Erased):
            yield event.at.timestamp(), decode(Envelope, tx.load_json(event.blob))


def their_mails(tx: Transaction, items: Iterable[InboxItem]) -> list[Envelope]:
    ids = [item.id for item in items if item.user == OUTSIDE]
    return [one for one in envelopes(tx, ids, RECEIVED) if not one.automatic] if ids else []


def mails_in(tx: Transaction, thread: Thread) -> list[InboxItem]:
    place = {"room": thread.address.room, "root": thread.root}
    return tx.inbox.all("received_at", None, user=OUTSIDE, **place) if thread.root else []


def last_mail_with(
    tx: Transaction, mission: Mission, addresses: Collection[str]
) -> Envelope | None:
    """What a letter to those addresses follows: their newest mail in its thread, or else ours."""
    for thread in report_threads(tx, mission)[:1] if addresses else ():
        theirs = mails_in(tx, thread)
        if mission.private and not theirs:
            # In a direct chat people write below a post, without replying to it.
            lately = AtLeast(tx.now - _STILL_MEANT)
            theirs = tx.inbox.all(room=thread.address.room, received_at=lately, user=OUTSIDE)
        found = [
            *envelopes(tx, [one.id for one in missions_in(tx, thread)], WRITTEN),
            *their_mails(tx, theirs),
        ]
        for envelope in reversed(found):
            if envelope.is_with(addresses):
                return envelope
    return None
