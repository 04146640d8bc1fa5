"""Steps that tests of approvals repeat in an office."""

import re
from pathlib import Path

from core.people.identity import Actor, person_by_handle
from core.receipts.issuing import predicate_of


async def draft(office, user="ben", crew="reply_desk", **where):
    """Ask for a reply, and return its card in the thread that asked."""
    root = await office.say(user, f"run {crew} Dana wants to return her bike", **where)
    return office.last(button="Approve", root=root)


async def edit(office, user, card, **values):
    """Change some inputs of the edit form, and return the private answer."""
    form = await office.tap(user, card, "Edit")
    return await office.tap(user, card, "Edit", {i.name: i.value for i in form.inputs} | values)


def newest(office, card):
    return office.last(button="Approve", address=card.address)


def statuses(office, table="missions"):
    return [row.status for row in office.rows(table, "created_at")]


def predicate(office):
    return predicate_of(office.rows("receipts")[-1])


def events(office, log="gateway"):
    return [event.kind for event in office.rows("events", log=log)]


async def at_terminal(office, handle, use_case, *arguments):
    def act(desk, tx):
        actor = Actor(person=person_by_handle(desk, tx, handle), door="terminal")
        return use_case(desk, tx, actor, *arguments)

    result = await office.desk.write(act)
    await office.settle()
    return result


def examples(page, language):
    text = (Path(__file__).parents[2] / "docs" / f"{page}.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def example(page, name):
    """A function that the documentation gives its readers."""
    names = {}
    exec("\n".join(examples(page, "python")), names)
    return names[name]
