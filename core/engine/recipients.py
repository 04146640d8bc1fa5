"""Whom a draft goes to, and under which subject. A model proposes both, and code decides."""

import re
from dataclasses import replace

from core.base.i18n import tr
from core.base.mail_addresses import addresses_in, missing_from
from core.base.mail_subjects import reply_subject
from core.contracts.content import MAIL_KINDS, Content
from core.engine.run import Run
from core.records.content import current_content, deliverable_approval
from storage.transaction import Transaction

_ABOUT_COPIES = re.compile(r"\b(?:cc|cop[yi]|kopie)", re.IGNORECASE)
_ABOUT_THE_SUBJECT = re.compile(r"\b(?:subject|betreff\w*|objet|asunto)\b", re.IGNORECASE)


def addressed(
    tx: Transaction, run: Run, content: Content, to: str, cc: str, sources: str
) -> Content:
    """`to` and `cc` are what the crew's templates gave."""
    notes = "\n".join(change.note for change in run.changes)
    approval = deliverable_approval(tx, run.mission.id)
    before = dict(current_content(tx, approval).fields) if approval else {}
    recipients, copies = _stated(to, sources), _stated(cc, run.vouched)
    is_letter = run.definition and run.definition.deliverable.approval in MAIL_KINDS
    if run.brief.mail_to:
        recipients, copies = [*run.brief.mail_to], []
    elif is_letter and run.brief.answers:
        # Only the team can send an answer elsewhere. The mail's own text cannot.
        recipients = _stated(to, notes) or addresses_in(before.get("To", ""))
        recipients, copies = recipients or [*run.brief.answers.parties], _stated(cc, notes)
    if not (copies or _ABOUT_COPIES.search(run.changes[-1].note if notes else "")):
        copies = addresses_in(before.get("Cc", ""))
    fields = {"To": recipients, "Cc": [one for one in copies if one not in recipients]}
    content = replace(content, fields=tuple((k, ", ".join(v)) for k, v in fields.items() if v))
    theirs = filter(None, [run.brief.answers, *run.thread.mails])
    subjects = [mail.subject for mail in theirs if mail.subject and mail.is_with(recipients)]
    if subjects and not _ABOUT_THE_SUBJECT.search(notes):
        # Gmail begins a new conversation under any other subject.
        return replace(content, title=reply_subject(subjects[-1]))
    if run.brief.mail_to and not content.title:
        return replace(content, title=tr("Report from {name}", name=run.requester))
    return content


def _stated(text: str, sources: str) -> list[str]:
    named = addresses_in(text)
    invented = missing_from(sources, named)
    return [address for address in named if address not in invented]
