"""The chat command `search`."""

from core.chat.cards import Block, Card, Link, Span, Text, say
from core.commands.command import Asking
from core.errors import Refusal
from core.missions.status import status_words
from core.missions.threads import thread_link
from core.screening import show_invisible
from core.search import finding
from core.search.audience import audience_of_actor
from core.wording import excerpt, moment

_MOST_LISTED = 8
_PASSAGE = 160


def search(asking: Asking) -> Card:
    tx, actor, words = asking.tx, asking.actor, asking.command.text
    terms, asked = finding.wanted_terms(words), f"“{show_invisible(excerpt(words, 60))}”"
    if not terms:
        raise Refusal("I search by words and numbers. Give one, as in search: refund 4471")
    found = finding.search(tx, audience_of_actor(actor), words, _MOST_LISTED + 1)
    where = "" if actor.direct else " in this chat"
    if not found:
        return say(f"No request or result{where} has all of {asked}. Try fewer words.")
    blocks: list[Block] = []
    for one in found[:_MOST_LISTED]:
        mission, link = one.mission, thread_link(tx, one.mission.id)
        when = moment(mission.created_at, actor.person.timezone or asking.desk.zone)
        spans: list[Span] = ["Mission ", Link(mission.id, link) if link else mission.id]
        spans.append(f" · {mission.crew} · {status_words(mission)} · {when}")
        for label, text in (("Asked", one.request), ("Result", one.result)):
            if text:
                spans.append(f"\n{label}: {show_invisible(finding.passage(text, terms, _PASSAGE))}")
        blocks.append(Text(tuple(spans)))
    more = (("These are the newest. Add a word to reach older ones.",),)
    footer = more if len(found) > _MOST_LISTED else ()
    return Card(title=f"Found{where} for {asked}", blocks=tuple(blocks), footer=footer)
