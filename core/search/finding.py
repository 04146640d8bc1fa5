"""Past requests and results, as far as everyone who will read the answer may see them."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from core.desk import Desk
from core.errors import Refusal
from core.models.contract import Json
from core.people.identity import ADMIN, APPROVER
from core.search.audience import Audience, audience_of_mission, names_of_room
from core.search.indexing import distinct, texts_of
from core.search.terms import terms_in
from core.wording import excerpt
from storage.queries.search import asked_by, matching, shown_in_each
from storage.tables.missions import Mission
from storage.transaction import Transaction

MOST_TERMS = 32
_FOR_A_CREW = 5
_PASSAGE_FOR_A_CREW = 2000
_SEARCHED_FOR_A_PASSAGE = 30_000


@dataclass(frozen=True)
class Found:
    mission: Mission
    request: str
    result: str


def wanted_terms(words: str) -> list[str]:
    return distinct(terms_in(words)) or distinct(terms_in(words, fillers=True))


def search(tx: Transaction, audience: Audience, words: str, limit: int) -> list[Found]:
    """Missions with all of the words, newest first. Nobody finds another's direct chat."""
    terms = wanted_terms(words)
    if len(terms) > MOST_TERMS:
        raise Refusal(f"That is more than {MOST_TERMS} words. Search for the few that matter.")
    if not terms:
        return []
    if person := audience.alone:
        visible = asked_by(person.id, or_in_a_shared_chat=bool(person.roles & {APPROVER, ADMIN}))
    else:
        visible = shown_in_each([names_of_room(tx, room) for room in audience.rooms])
    return [Found(one, *texts_of(tx, one)) for one in matching(tx, terms, visible, limit)]


def passage(text: str, terms: Collection[str], length: int) -> str:
    """The stretch of the text where one of the terms first occurs, or else its beginning."""
    words = re.finditer(r"\S+", text[:_SEARCHED_FOR_A_PASSAGE] if len(text) > length else "")
    at = next((w.start() for w in words if any(t in terms for t in terms_in(w[0]))), 0)
    if at < length // 2:
        return excerpt(text, length)
    start = text.find(" ", at - length // 3, at)
    return "…" + excerpt(text[at if start < 0 else start :], length - 1)


def search_for_crew(desk: Desk, tx: Transaction, viewer: Mission, words: str) -> list[Json]:
    found = search(tx, audience_of_mission(desk, tx, viewer), words, _FOR_A_CREW + 1)
    terms = wanted_terms(words)
    return [
        {
            "mission": one.mission.id,
            "crew": one.mission.crew,
            "status": one.mission.status.lower(),
            "date": one.mission.created_at.astimezone(desk.zone).date().isoformat(),
            "request": passage(one.request, terms, _PASSAGE_FOR_A_CREW),
            "result": passage(one.result, terms, _PASSAGE_FOR_A_CREW),
        }
        for one in found
        if one.mission.id != viewer.id
    ][:_FOR_A_CREW]
