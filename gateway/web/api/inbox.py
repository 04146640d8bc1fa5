"""/api/v1/inbox, and the body of a request for work, which /api/v1/missions takes too."""

import base64
from contextlib import suppress
from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from core.base.errors import BadRequest
from core.base.files import File
from core.contracts.cards import plain_text
from core.contracts.context import AppContext
from core.contracts.events import Quote
from core.outbox.queue import card_of
from core.people.identity import Actor, Scope, name_of
from core.people.permissions import may_see
from core.records.threads import body_of
from core.services.lookup import page_of_items, reachable_item, token_chat
from core.services.tasks import Task, send_to_triage
from core.services.waiting import wait_until
from gateway.web.api.auth import Asker, Reader, TheContext
from gateway.web.api.dependencies import Before, Change, Given, Limit, Stopping, Wait
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Erased, Transaction

router = APIRouter(prefix="/api/v1/inbox", tags=["inbox"])


class Quoted(Given):
    source: str = Field(max_length=200, examples=["e-mail from Dana"])
    text: str


class Attached(Given):
    name: str = Field(min_length=1, max_length=255, examples=["invoice.pdf"])
    media_type: str = Field("", max_length=255)
    base64: str


class NewTask(Given):
    text: str = Field(min_length=1, description="What should be done, in the caller's own words.")
    quotes: list[Quoted] = Field(
        [], max_length=100, description="Words of others. A model reads them as evidence only."
    )
    files: list[Attached] = Field([], description="They count towards the body's 8 MB.")

    def task(self) -> Task:
        return Task(
            text=self.text,
            quotes=tuple(Quote(quote.source, quote.text) for quote in self.quotes),
            files=tuple(map(_decoded, self.files)),
        )


def _decoded(file: Attached) -> File:
    try:
        data = base64.b64decode("".join(file.base64.split()), validate=True)
    except ValueError as error:
        raise BadRequest(f"{file.name} is not in base64. Encode its bytes again.") from error
    return File(file.name, file.media_type, data)


class NewItem(NewTask):
    answers: str | None = Field(None, description="The id of this token's request that is ASKED.")


class Item(BaseModel):
    id: str
    status: InboxStatus
    text: str | None = Field(description="Null once it is erased.")
    person: str
    address: str
    received_at: datetime
    missions: list[str]
    question: str | None = Field(description="What triage needs to know.")
    replies: list[str] = Field(
        description="What was said in return. Only for the token's own requests, and with `read`."
    )


@router.get("")
async def list_requests(
    ctx: TheContext,
    actor: Reader,
    status: InboxStatus | None = None,
    before: Before = None,
    limit: Limit = 50,
) -> list[Item]:
    """Needs `read`. Those that the token's person may see, newest first."""

    def listed(tx: Transaction) -> list[Item]:
        page = page_of_items(tx, actor, before, limit, status=status)
        return [_item(ctx, tx, actor, item) for item in page]

    return await ctx.db.read(listed)


@router.post("", status_code=201)
async def send_request(
    ctx: TheContext,
    actor: Asker,
    change: Change,
    stopping: Stopping,
    given: NewItem,
    wait: Wait = 0,
) -> Item:
    """Needs `ask`. Triage reads it, and starts missions, answers, or asks back."""
    item_id = await change(
        actor, lambda tx: send_to_triage(ctx, tx, actor, given.task(), given.answers).id, given
    )
    return await _after_triage(ctx, stopping, actor, item_id, wait)


@router.get("/{item_id}")
async def get_request(
    ctx: TheContext, actor: Reader, stopping: Stopping, item_id: str, wait: Wait = 0
) -> Item:
    """Needs `read`."""
    await ctx.db.read(lambda tx: reachable_item(tx, actor, item_id))
    return await _after_triage(ctx, stopping, actor, item_id, wait)


async def _after_triage(
    ctx: AppContext, stopping: Stopping, actor: Actor, item_id: str, seconds: float
) -> Item:
    def triaged(tx: Transaction) -> bool:
        return tx.inbox.need(item_id).status != InboxStatus.NEW

    await wait_until(ctx, ["inbox"], triaged, seconds, stopping)
    return await ctx.db.read(lambda tx: _item(ctx, tx, actor, tx.inbox.need(item_id)))


def _item(ctx: AppContext, tx: Transaction, actor: Actor, item: InboxItem) -> Item:
    said, replies = None, []
    with suppress(Erased):
        said = body_of(tx, item)
        # A reply in any other chat may be a sign-in link, and one here may quote other missions.
        if item.room == token_chat(ctx, actor).room and Scope.READ in actor.scopes:
            posts = tx.outbox.all(room=item.room, root=item.root, mission_id=None)
            replies = [plain_text(card_of(tx, post)) for post in posts]
    missions = tx.missions.all("created_at id", inbox_id=item.id)
    return Item(
        id=item.id,
        status=item.status,
        text=said.text if said else None,
        person=name_of(tx, item.person),
        address=item.address,
        received_at=item.received_at.astimezone(ctx.settings.zone),
        missions=[mission.id for mission in missions if may_see(tx, actor.person, mission)],
        question=said.question if said and said.question else None,
        replies=replies,
    )
