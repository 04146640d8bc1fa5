"""The commands about the person who asks."""

from core.commands.invocation import Invocation
from core.contracts.cards import Block, Card, Fields, Link, Styled, Text, say
from core.models.budgets import usage_this_month
from core.outbox.queue import post_privately
from core.people.identity import ADMIN, APPROVER
from core.people.sign_in import LINK_LIFE, sign_in_link

_MOST_ROWS = 10


def whoami(call: Invocation) -> Card:
    person, address = call.actor.person, call.thread.address
    roles = ", ".join(sorted(person.roles)) or "none; anyone may ask in this channel"
    pairs = (
        ("Roles", roles),
        ("Account", f"{address.platform}:{call.actor.user}"),
        ("This chat", str(address)),
        ("Time zone", (person.timezone or call.ctx.settings.zone).key),
    )
    return Card(title=f"You are {person.name}", blocks=(Fields(pairs),))


def login(call: Invocation) -> Card | None:
    ctx, tx, actor = call.ctx, call.tx, call.actor
    if not actor.person.roles:
        return say("Signing in needs a role. An admin can give you one.")
    link = sign_in_link(ctx, tx, actor.person)
    rule = f"\nIt works once, for {LINK_LIFE.seconds // 60} minutes, and signs in as you."
    post_privately(ctx, tx, actor, say("Sign in: ", Link(link, link), rule))
    return None


def usage(call: Invocation) -> None:
    """Private, because it sums over chats that this one may not see."""
    ctx, tx, actor = call.ctx, call.tx, call.actor
    everyone = bool(actor.person.roles & {ADMIN, APPROVER})
    report = usage_this_month(ctx, tx, None if everyone else actor.person.id)
    blocks: list[Block] = [Fields(tuple(report.budgets.items()))]
    for heading, rows in report.groups.items():
        if rows:
            lines = [f"\n{row.name}: {row.words}" for row in rows[:_MOST_ROWS]]
            if len(rows) > _MOST_ROWS:
                lines.append(f"\nand {len(rows) - _MOST_ROWS} more")
            blocks.append(Text((Styled(f"By {heading}", "bold"), *lines)))
    title = "Usage this month" if everyone else "Your usage this month"
    post_privately(ctx, tx, actor, Card(title=title, blocks=tuple(blocks)))
