import re

import pytest


@pytest.fixture
def remembered(harness):
    """Propose and approve a memory in chat. Returns its id."""

    async def remember(words, user="ana", approver="ana", **where):
        await harness.say(user, f"remember {words}", **where)
        assert await harness.tap(approver, harness.last(button="Approve"), "Approve") is None
        return re.search(r"as memory (\w+)", harness.last("Remembered for").text)[1]

    return remember


@pytest.fixture
def prompt_for(harness, model):
    """Ask for a draft. Returns what its writer was told."""

    async def ask(user="ben", task="Dana wants to return her bike", **where):
        await harness.say(user, f"run reply_desk {task}", **where)
        return model.calls_to("writer")[-1].text

    return ask
