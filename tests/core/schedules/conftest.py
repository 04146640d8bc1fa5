import re

import pytest

DIGEST = """
name: digest
description: Reports what is new.
keywords: [new, news]
steps:
  - name: reporter
    prompt: Report what is new.
    output:
      type: object
      properties: {text: {type: string}}
      required: [text]
deliverable: {kind: REPORT, title: Digest, body: "{{ reporter.text }}"}
"""


@pytest.fixture
def harness(harness, model):
    """It is Tuesday 2 March 2027, 14:05 in Berlin. The crew digest always has news."""
    harness.setup.add_crew(DIGEST)
    model.always("reporter", {"text": "Panels got cheaper."})
    return harness


@pytest.fixture
def scheduled(harness):
    """Make and confirm a schedule in chat. Returns its card, with its id as `schedule`."""

    async def make(when, task="the news", user="ben", **where):
        await harness.say(user, f"schedule {when}: {task}", **where)
        card = harness.last(button="Confirm")
        assert await harness.tap(user, card, "Confirm") is None
        card = harness.again(card)
        card.schedule = re.search(r"Schedule (\w+) · for", card.text)[1]
        return card

    return make
