"""`may_see` for a whole list at once, in the terms that the database can apply."""

from core.people.identity import ADMIN, APPROVER, Person
from core.search.finding import MOST_TERMS, wanted_terms
from storage.queries.browsing import Search
from storage.queries.sight import Viewer


def viewer_of(person: Person) -> Viewer:
    return Viewer(
        person=person.id,
        roles=person.roles,
        sees_all=ADMIN in person.roles,
        sees_shared=APPROVER in person.roles,
    )


def search_for(words: str) -> Search | None:
    return Search(wanted_terms(words)[:MOST_TERMS], words.lower()) if words else None
