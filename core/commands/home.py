"""A person's own page in a chat app: what waits for them, and what they asked for."""

from core.chat.cards import Block, Card, Span, Styled, Text, code
from core.commands.missions import linked, waiting_for
from core.desk import Desk
from core.missions.brief import brief_of
from core.missions.status import status_words
from core.missions.threads import CHILD
from core.people.identity import Actor, Person, person_at
from core.wording import excerpt, moment
from storage.statuses import LIVE
from storage.transaction import Transaction

_MOST_LISTED = 10


def home_card(desk: Desk, tx: Transaction, platform: str, user: str) -> Card:
    person = person_at(desk, tx, platform, user)
    if not person.roles:
        how = "Send me a direct message, and you get a code with which an admin can let you in."
        return Card(title="You do not have access yet", blocks=(Text((how,)),))
    waiting = waiting_for(desk, tx, Actor(person=person, door=platform, user=user))
    drawn = moment(tx.now, person.timezone or desk.zone)
    return Card(
        title="Waiting for your decision",
        blocks=(*waiting.blocks, *map(Text, waiting.footer), *_under_way(tx, person)),
        footer=((f"As of {drawn}. Message me ", code("help"), " to see what I can do."),),
    )


def _under_way(tx: Transaction, person: Person) -> list[Block]:
    live = tx.missions.all("-created_at", 100, requester=person.id, status=LIVE)
    own = [mission for mission in live if mission.relation != CHILD]
    spans: list[Span] = [Styled("Your requests", "bold")]
    for mission in own[:_MOST_LISTED]:
        task = excerpt(brief_of(tx, mission).objective)
        spans += [f"\n{task} · mission ", linked(tx, mission), f" · {status_words(mission)}"]
    if len(own) > _MOST_LISTED:
        spans.append("\nOlder ones are not shown.")
    return [Text(tuple(spans))] if own else []
