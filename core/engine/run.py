"""A mission while a job works on it."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from core.contracts.addresses import Address
from core.contracts.channels import channel_settings
from core.contracts.content import Ask
from core.contracts.context import AppContext, Attempt
from core.contracts.crew import Crew
from core.people.identity import person_by_id
from core.records.content import Brief, Change, brief_of, crew_of, draft_and_changes
from storage.tables.jobs import Job
from storage.tables.missions import Mission
from storage.transaction import Transaction


class Paused(BaseException):
    """The mission cannot go on until people decide. `asks` are the approvals not yet open."""

    def __init__(self, *asks: Ask) -> None:
        self.asks = asks


class Failure(Exception):
    """The work cannot be done. The message names the cause; the remedy is a whole sentence."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause)
        self.remedy = remedy


@dataclass(frozen=True, kw_only=True)
class Run(Attempt):
    mission: Mission
    definition: Crew | None
    """The crew as it was when the mission began. None for a mission without steps."""
    brief: Brief
    draft: int
    changes: tuple[Change, ...]
    requester: str
    zone: ZoneInfo
    instructions: str
    attachments: tuple[str, ...]

    @property
    def said(self) -> str:
        """Everything that people wrote or passed on for this mission."""
        quotes, notes = (q.text for q in self.brief.quotes), (c.note for c in self.changes)
        return "\n".join([self.brief.request, *quotes, *notes])

    @property
    def vouched(self) -> str:
        """The same without what a model wrote. Its URLs may be fetched without an approval."""
        quotes = (q.text for q in self.brief.quotes if q.source not in self.brief.unvouched)
        return "\n".join([self.brief.request, *quotes, *(c.note for c in self.changes)])


def load_run(ctx: AppContext, tx: Transaction, job: Job) -> Run:
    mission = tx.missions.need(job.subject)
    brief, requester = brief_of(tx, mission), person_by_id(ctx, tx, mission.requester)
    draft, changes = draft_and_changes(tx, mission)
    origin = Address.parse(brief.origin) if brief.origin else None
    return Run(
        ctx=ctx,
        job=job,
        person=mission.requester,
        crew=mission.crew,
        mission=mission,
        definition=crew_of(tx, mission),
        brief=brief,
        draft=draft,
        changes=changes,
        requester=requester.name,
        zone=requester.timezone or ctx.settings.zone,
        instructions=channel_settings(ctx, tx, origin).instructions,
        attachments=tuple(
            file.name
            for file in tx.files.all(log=mission.id, attached=True)
            # What a voice note says is in the request already.
            if not file.media_type.startswith("audio/")
        ),
    )
