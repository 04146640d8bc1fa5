"""The chat commands `remember`, `memory`, `forget`, `skills`, and those that draft a skill."""

import re

from core.chat.cards import Block, Card, Span, Styled, Text, code, say
from core.commands.command import Asking
from core.errors import Refusal
from core.ids import SHORT_ID
from core.memory import forgetting, scopes
from core.memory.hygiene import findings_in
from core.memory.items import Item, find_item, items_in, uses_of, versions_of
from core.memory.proposing import propose_memory
from core.people.identity import name_of, require_member
from core.screening import show_invisible
from core.search.audience import audience_of_actor
from core.wording import counted, excerpt, moment
from storage.statuses import InboxStatus, JobKind

_WHOSE = (
    r"(?:just |only )?for (?:(?P<own>me)|(?P<team>the (?:whole )?team|everyone)"
    r"|(?P<here>(?:this|the) (?:channel|chat|group)))\b(?: only)?(?:\s*[:,]|\s+that\b)"
    rf"|instead of (?P<replaces>{SHORT_ID}(?:(?:,? and |,? |,){SHORT_ID})*)\s*:"
)
_WISH = re.compile(rf"(?:{_WHOSE})?\s*(?:that\s+(?=\S))?(?P<text>.*)", re.I | re.DOTALL)
# "Remember to …" is a request, "remember when …" a question, and "remember this" has no text.
_NO_MEMORY = r"to\b|(?:when|how|what|who|why)\b[^,:]*$|(?:this|that|it|me)\W*$"
REMEMBER = rf"(?::\s*|,?\s+(?!\s|{_NO_MEMORY}))(?P<text>.+)"
_MOST_FINDINGS = 5


def remember(asking: Asking) -> Card | None:
    actor, wish = asking.actor, _WISH.fullmatch(asking.command.text)
    assert wish is not None
    if wish["here"] and actor.direct:
        raise Refusal("This is a direct chat. For a channel's memory, write in that channel.")
    scope = scopes.TEAM if wish["team"] else scopes.personal(actor.person.id) if wish["own"] else ""
    replaces = re.findall(SHORT_ID, (wish["replaces"] or "").lower())
    propose_memory(
        asking.desk, asking.tx, actor, wish["text"], scope, replaces=replaces, item=asking.item
    )
    moved = wish["own"] and not actor.direct
    return say("That is personal, so its card is in our direct chat.") if moved else None


def memory(asking: Asking) -> Card:
    desk, tx = asking.desk, asking.tx
    if asking.command.target:
        return _history(asking, find_item(tx, asking.actor, asking.command.target))
    here = scopes.scopes_for(tx, audience_of_actor(asking.actor))
    blocks: list[Block] = []
    for scope in here:
        if items := items_in(tx, [scope]):
            full = 100 * sum(len(i.text) for i in items) // desk.rules.memory.scope_characters
            spans: list[Span] = [Styled(f"For {scopes.scope_words(tx, scope)}", "bold")]
            spans.append(f" · {full}% full")
            for item in items:
                spans += ["\n", code(item.row.id), f"  {show_invisible(item.text)}"]
            blocks.append(Text(tuple(spans)))
    if not blocks:
        return say("I remember nothing here yet. Try ", code("remember we sign as Support"))
    if findings := findings_in(desk, tx, here)[:_MOST_FINDINGS]:
        spans = [Styled("Worth tidying", "bold")]
        for finding in findings:
            spans += ["\n", code(f"forget {finding.item.row.id}"), f"  It {finding.reason}."]
        blocks.append(Text(tuple(spans)))
    hint = "memory ID shows its history · remember instead of ID: TEXT changes it · forget ID"
    return Card(title="What I remember here", blocks=tuple(blocks), footer=((hint,),))


def _history(asking: Asking, item: Item) -> Card:
    tx, row, zone = asking.tx, item.row, asking.desk.zone
    forgetting.require_active(row)
    blocks: list[Block] = []
    for version in versions_of(tx, item)[-5:]:
        made = version.row
        when = moment(made.created_at, zone)
        spans: list[Span] = [f"Version {made.number} · {name_of(tx, made.author)} · {when}\n"]
        for kind, piece in version.diff:
            text, plain = show_invisible(piece), kind == "same" or made.number == 1
            spans.append(text if plain else Styled(text, "bold" if kind == "added" else "strike"))
        blocks.append(Text(tuple(spans)))
    last = uses_of(tx, item, 1)
    used = f"Last used {moment(last[0].used_at, zone)}" if last else "Not used yet"
    footer = (f"{used} · for {scopes.scope_words(tx, row.scope)}",)
    return Card(title=f"Memory {row.id}", blocks=tuple(blocks), footer=(footer,))


def forget(asking: Asking) -> Card:
    row = forgetting.forget(asking.desk, asking.tx, asking.actor, asking.command.target)
    return say(f"Memory {row.id} is forgotten. No crew will see it again.")


def skills(asking: Asking) -> Card:
    shelf = asking.desk.skills
    spans: list[Span] = []
    for name, skill in shelf.all().items():
        spans += [code(name), f"  {show_invisible(excerpt(skill.description, 160))}\n"]
    for name in shelf.problems():
        spans += [code(show_invisible(name)), "  Switched off: its SKILL.md has a mistake.\n"]
    hint = "In a finished mission's thread, write: save this as a skill"
    if not spans:
        return say(f"There are no skills yet. {hint}")
    title = counted(len(shelf.all()), "skill")
    return Card(title=title, blocks=(Text(tuple(spans)),), footer=((hint,),))


def draft_skill(asking: Asking) -> None:
    """Drafting takes a model call, so it happens in the item's own job."""
    require_member(asking.desk, asking.tx, asking.actor)
    asking.tx.inbox.update(asking.item.id, status=InboxStatus.NEW)
    asking.tx.enqueue(JobKind.TRIAGE_INBOX, asking.item.id, person=asking.item.person)
