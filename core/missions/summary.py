"""A short summary of what a mission did, from which "why did you say that?" is answered."""

import json

from core.base.wording import excerpt
from core.knowledge.guidance import recalled_texts
from core.knowledge.memory.items import scopes_for
from core.people.identity import Actor, name_of
from core.people.permissions import Level, level_for, level_for_other_work
from core.records.audience import audience_of_actor
from core.records.content import brief_of, current_content, deliverable_approval, latest_text
from core.records.tool_calls import arguments_of
from storage.tables.missions import Mission
from storage.transaction import Transaction


def latest_text_for(tx: Transaction, actor: Actor, mission: Mission) -> str:
    """Its result or its draft. A chat that got only its card does not learn what came after."""
    if level_for(tx, actor, mission) >= Level.TASK:
        return latest_text(tx, mission)
    approval = None if mission.erased_at else deliverable_approval(tx, mission.id)
    return current_content(tx, approval).text if approval else ""


def summary_for(tx: Transaction, actor: Actor, mission: Mission) -> str:
    """With the memories that it used, as far as all of that may be told where the actor asks."""
    if level_for_other_work(tx, audience_of_actor(actor), mission) < Level.RECORD:
        return "It was asked for in another chat, and its record is not shown in this one."
    here = scopes_for(tx, audience_of_actor(actor))
    used = [text for scope, text in recalled_texts(tx, mission.id) if scope in here]
    lines = [f"Memory used: {excerpt(text, 150)}" for text in used]
    return "\n".join([*lines, summary_of(tx, mission)])


def summary_of(tx: Transaction, mission: Mission) -> str:
    if mission.erased_at:
        return "Its content was erased."

    def brief(value: object, length: int) -> str:
        return excerpt(json.dumps(value, ensure_ascii=False), length)

    lines = [
        f"Asked by {name_of(tx, mission.requester)}: {excerpt(brief_of(tx, mission).request, 500)}"
    ]
    for call in tx.tool_calls.all(mission_id=mission.id):
        lines.append(
            f"Tool {call.tool} {brief(arguments_of(tx, call), 150)}: {call.status.lower()}"
        )
    for step in tx.steps.all(mission_id=mission.id):
        lines.append(f"Step {step.name} gave: {brief(tx.load_json(step.output)['output'], 500)}")
    for approval in tx.approvals.all("created_at", mission_id=mission.id):
        for vote in tx.votes.all(approval_id=approval.id):
            who = name_of(tx, vote.person)
            note = excerpt(tx.load_text(vote.note), 200) if vote.note else ""
            lines.append(f"{who}, revision {vote.revision}: {vote.choice.lower()} {note}")
    return "\n".join([*lines, *(row.text for row in tx.notices.all(log=mission.id))])
