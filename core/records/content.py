"""A mission's content: its brief, which is fixed at the start, its drafts and its result."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from core.base.codec import Json, decode
from core.base.i18n import tr
from core.base.screening import show_invisible
from core.base.wording import ERASED
from core.contracts.cards import Block, Fields, Prose, Verbatim
from core.contracts.content import DELIVERABLE, Content
from core.contracts.crew import Crew
from core.contracts.events import Quote
from core.contracts.mail import Envelope
from storage.rows import Not
from storage.statuses import Choice, DeliverableKind
from storage.tables.approvals import Approval, Dispatch, Revision
from storage.tables.missions import Mission
from storage.transaction import Transaction

TOOL_CALL_CREW = "tool_call"
# Signed content holds these in English.
_LABELS = {
    label: label
    for label in (
        *(
            tr("To"),
            tr("Cc"),
            tr("From"),
            tr("For"),
            tr("Title"),
            tr("File"),
            tr("Site"),
            tr("Forms"),
            tr("Control"),
        ),
        *(tr("New skill"), tr("Changes the skill"), tr("Adds"), tr("Replaces")),
        *(tr("Folder"), tr("Options")),
    )
}


@dataclass(frozen=True)
class Change:
    note: str
    previous: str
    """The text that the note is about."""


@dataclass(frozen=True, kw_only=True)
class Brief:
    objective: str
    request: str
    """The requester's own words. Triage's objective is a model's, and vouches for nothing."""
    quotes: tuple[Quote, ...] = ()
    unvouched: tuple[str, ...] = ()
    """The sources of those quotes that a model wrote. A URL in one may be its invention."""
    origin: str = ""
    """The address where it was asked for, whose settings apply."""
    changes: tuple[Change, ...] = ()
    previous: str = ""
    """What the schedule's earlier runs reported."""
    seen: tuple[Quote, ...] = ()
    """What a watch's earlier runs saw, whether they reported it or not."""
    label: str = ""
    """A line for the result, such as that the run is late."""
    is_part: bool = False
    """The request has other wishes too, which are seen to apart from this mission."""
    is_step: bool = False
    """The request is a goal, and the objective is one step towards it."""
    quiet: bool = False
    """With nothing to report, post nothing."""
    approval: str = ""
    """A kind that replaces the crew's."""
    reopened: Content | None = None
    """Content to ask about again, without running the steps."""
    editors: tuple[str, ...] = ()
    """Who edited the reopened content."""
    builds_on_parent: bool = False
    """A follow-up that brings no new file, and may read its parent's whole record."""
    delegated_by: str = ""
    """For a child mission: the key of the parent's call that asked for it."""
    arguments: Json | None = None
    """For a single tool call."""
    answers: Envelope | None = None
    """The mail that it is to answer."""
    mail_to: tuple[str, ...] = ()
    """Addresses outside the team that get a scheduled report, once it is approved."""


def brief_of(tx: Transaction, mission: Mission) -> Brief:
    if mission.erased_at:
        return Brief(objective=ERASED, request=ERASED)
    return decode(Brief, tx.load_json(mission.brief))


def crew_of(tx: Transaction, mission: Mission) -> Crew | None:
    if mission.crew_file is None or mission.erased_at:
        return None
    return _parsed(tx.load(mission.crew_file))


@lru_cache(maxsize=32)
def _parsed(stored: bytes) -> Crew:
    return Crew.model_validate_json(stored)


def is_crew_work(mission: Mission) -> bool:
    """Not a memory, a skill, another program's question or a single tool call."""
    return mission.crew_file is not None and mission.crew != TOOL_CALL_CREW


def is_proposal(mission: Mission) -> bool:
    """Such a mission only proposes one. Its content must stay out of search and prompts."""
    return mission.crew_file is None and mission.crew in (
        "memory",
        "skill",
        "knowledge",
        "standing",
    )


def deliverable_approval(tx: Transaction, mission_id: str) -> Approval | None:
    return tx.approvals.first(mission_id=mission_id, key=DELIVERABLE)


def approval_behind(tx: Transaction, dispatch: Dispatch) -> Approval:
    return tx.approvals.all(mission_id=dispatch.mission_id, key=DELIVERABLE)[0]


def current_revision(tx: Transaction, approval: Approval) -> Revision:
    return tx.revisions.all(approval_id=approval.id, number=approval.revision)[0]


def load_content(tx: Transaction, blob: str) -> Content:
    return decode(Content, tx.load_json(blob))


def current_content(tx: Transaction, approval: Approval) -> Content:
    return load_content(tx, current_revision(tx, approval).digest)


def draft_and_changes(tx: Transaction, mission: Mission) -> tuple[int, tuple[Change, ...]]:
    """The revision that the latest pass over the steps leads to, and every note so far."""
    changes = brief_of(tx, mission).changes
    approval = deliverable_approval(tx, mission.id)
    votes = tx.votes.all(approval_id=approval.id, choice=Choice.REQUEST_CHANGES) if approval else []
    asked = (Change(tx.load_text(v.note or ""), load_content(tx, v.digest).text) for v in votes)
    return (votes[-1].revision + 1 if votes else 1), (*changes, *asked)


def latest_text(tx: Transaction, mission: Mission) -> str:
    """Its result or its newest draft, if it has either."""
    if mission.erased_at:
        return ""
    if delivered := tx.deliverables.first("-id", mission_id=mission.id):
        return load_content(tx, delivered.content).text
    approval = deliverable_approval(tx, mission.id)
    return current_content(tx, approval).text if approval else ""


@dataclass(frozen=True)
class Corrections:
    notes: list[str]
    edits: list[tuple[str, str]]
    """The text before and after each."""


def learning_log(mission_id: str) -> str:
    """The mission's own log is closed by then, so the work on a proposal has this one."""
    return f"memory:{mission_id}"


def corrections_of(tx: Transaction, mission: Mission) -> Corrections:
    approval = deliverable_approval(tx, mission.id)
    if approval is None:
        return Corrections([], [])
    votes = tx.votes.all(approval_id=approval.id, note=Not(None))
    return Corrections(
        [tx.load_text(vote.note) for vote in votes if vote.note],
        [
            (load_content(tx, before.digest).text, load_content(tx, after.digest).text)
            for before, after in pairwise(tx.revisions.all("number", approval_id=approval.id))
            if after.editor
        ],
    )


def headings(content: Content, mail: bool) -> tuple[tuple[str, str], ...]:
    title = [(tr("Subject") if mail else tr("Title"), content.title)] if content.title else []
    pairs = (*((_LABELS.get(label, label), value) for label, value in content.fields), *title)
    return tuple((label, show_invisible(value)) for label, value in pairs)


def content_blocks(content: Content, mail: bool) -> list[Block]:
    """The content as literal text, with invisible characters shown."""
    pairs = headings(content, mail)
    return [*([Fields(pairs)] if pairs else []), Verbatim(show_invisible(content.body))]


def deliverable_kind(tx: Transaction, mission: Mission) -> str:
    crew = crew_of(tx, mission)
    return crew.deliverable.kind if crew else DeliverableKind.DRAFT


def result_blocks(kind: str, content: Content, mail: bool) -> list[Block]:
    if kind != DeliverableKind.DRAFT:
        return [Prose(content.body)]
    return content_blocks(content if mail else replace(content, title=""), mail)
