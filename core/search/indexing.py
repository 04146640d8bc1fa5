"""Makes a mission findable, in the transaction that stores its request or its result."""

from collections.abc import Iterable
from contextlib import suppress

from core.approvals.content import load_content
from core.missions.brief import brief_of
from core.missions.threads import CHILD
from core.search.terms import terms_in
from storage.queries.search import index
from storage.tables.missions import Mission
from storage.transaction import Erased, Transaction

_LONGEST_TEXT = 100_000
_LONGEST_TERM = 60


def is_lesson(mission: Mission) -> bool:
    """It only asks to keep a memory or a skill. Its content must reach no prompt by this way."""
    return mission.crew_file is None and mission.crew in ("memory", "skill")


def index_mission(tx: Transaction, mission: Mission) -> None:
    if not is_lesson(mission) and mission.relation != CHILD:
        texts = (text[:_LONGEST_TEXT] for text in texts_of(tx, mission))
        index(tx, mission.id, distinct(terms_in("\n".join(texts), fillers=True)))


def distinct(terms: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(term[:_LONGEST_TERM] for term in terms))


def texts_of(tx: Transaction, mission: Mission) -> tuple[str, str]:
    """Its request, and what it handed over. A draft that nobody approved is neither."""
    request = result = ""
    with suppress(Erased):
        brief = brief_of(tx, mission)
        # A schedule's quotes may come from a chat other than the one that it reports to.
        quotes = [quote.text for quote in brief.quotes] if mission.inbox_id else []
        notes = [change.note for change in brief.changes]
        request = "\n".join(dict.fromkeys([brief.request, brief.objective, *notes, *quotes]))
        delivered = tx.deliverables.all(mission_id=mission.id)
        result = "\n\n".join(load_content(tx, row.content).text for row in delivered)
    return request.strip(), result
