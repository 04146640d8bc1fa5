"""/api/v1/inbox"""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from core.contracts.cards import plain_text
from core.contracts.context import AppContext
from core.outbox.queue import card_of
from core.people.identity import Actor, Scope, name_of
from core.records.messages import body_of
from core.records.visibility import may_see
from core.services.lookup import page_of_items, reachable_item, token_chat
from core.services.tasks import send_to_triage
from core.services.waiting import wait_until
from gateway.web.api.auth import TheContext, caller
from gateway.web.api.dependencies import Before, Change, Limit, Stopping, Wait, section_router
from gateway.web.api.tasks import NewTask
from storage.statuses import InboxStatus
from storage.tables.chat import InboxItem
from storage.transaction import Erased, Transaction

router = section_router("/inbox")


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
    actor: Annotated[Actor, caller("read")],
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
    actor: Annotated[Actor, caller("ask")],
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
    ctx: TheContext,
    actor: Annotated[Actor, caller("read")],
    stopping: Stopping,
    item_id: str,
    wait: Wait = 0,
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
