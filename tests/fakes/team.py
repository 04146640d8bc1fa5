"""Steps that tests of approvals repeat."""

import re
from pathlib import Path

from core.people.identity import Actor, person_by_handle
from core.receipts.issuing import predicate_of


async def draft(harness, user="ben", crew="reply_desk", **where):
    """Ask for a reply, and return its card in the thread that asked."""
    root = await harness.say(user, f"run {crew} Dana wants to return her bike", **where)
    return harness.last(button="Approve", root=root)


async def edit(harness, user, card, **values):
    """Change some inputs of the edit form, and return the private answer."""
    form = await harness.tap(user, card, "Edit")
    return await harness.tap(user, card, "Edit", {i.name: i.value for i in form.inputs} | values)


def newest(harness, card):
    return harness.last(button="Approve", address=card.address)


def statuses(harness, table="missions"):
    return [row.status for row in harness.rows(table, "created_at")]


def predicate(harness):
    return predicate_of(harness.rows("receipts")[-1])


def events(harness, log="gateway"):
    return [event.kind for event in harness.rows("events", log=log)]


async def at_terminal(harness, handle, use_case, *arguments):
    def act(ctx, tx):
        actor = Actor(person=person_by_handle(ctx, tx, handle), door="terminal")
        return use_case(ctx, tx, actor, *arguments)

    result = await harness.ctx.write(act)
    await harness.settle()
    return result


def examples(page, language):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def example(page, name):
    """A function that the documentation gives its readers."""
    names = {}
    exec("\n".join(examples(page, "python")), names)
    return names[name]
