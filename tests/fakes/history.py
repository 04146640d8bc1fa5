"""Missions with a past, for tests of what is done with one afterwards."""

from core.people.identity import Actor, person_by_handle

LOOKUP = """
name: lookup
description: Looks a thing up, and answers.
steps:
  - name: policy
    tool: knowledge_search
    with: {query: "{{ objective }}"}
  - name: writer
    prompt: Answer from the policy.
    output:
      type: object
      properties: {subject: {type: string}, body: {type: string}}
      required: [subject, body]
deliverable:
  kind: DRAFT
  title: "{{ writer.subject }}"
  body: "{{ writer.body }}"
  notes: "{{ policy.passages | length }} passages"
  approval: EMAIL_DRAFT
"""


def actor(harness, handle="ana"):
    with harness.ctx.db.snapshot() as tx:
        return Actor(person=person_by_handle(harness.ctx, tx, handle), door="terminal")


async def drafted(harness, text="Dana wants a refund", *, crew="reply_desk", by="ben", **details):
    """The id of a new mission, once it waits or has ended."""
    before = {mission.id for mission in harness.rows("missions")}
    await harness.say(by, f"run {crew} {text}", **details)
    (new,) = {mission.id for mission in harness.rows("missions")} - before
    return new


async def decide(harness, mission, label="Approve", values=None, by="ana"):
    await harness.tap(by, harness.last(button=label, mission_id=mission), label, values)


async def approved(harness, text="Dana wants a refund", **details):
    mission = await drafted(harness, text, **details)
    await decide(harness, mission)
    return mission


def status_of(harness, mission):
    return harness.rows("missions", id=mission)[0].status
