"""Memories and skills together, as a mission meets them."""

from core.contracts.context import AppContext
from core.contracts.crew import Crew, Step
from core.knowledge.memory.recall import memory_prompt, recall
from core.knowledge.skills.selection import choose_skills, skill_prompt
from core.records.brief import brief_of
from storage.tables.missions import Mission
from storage.transaction import Transaction

_READ_OF_A_QUOTE = 5000


def choose_guidance(ctx: AppContext, tx: Transaction, mission: Mission, crew: Crew) -> None:
    """Where no model will read them, none are chosen, so that the receipt claims none."""
    later = crew.after_approval.steps if crew.after_approval else ()
    agents = [step for step in (*crew.steps, *later) if step.prompt]
    if agents and ctx.services.models.configured:
        brief = brief_of(tx, mission)
        asked = "\n".join([brief.request, brief.objective, *(c.note for c in brief.changes)])
        quoted = (quote.text[:_READ_OF_A_QUOTE] for quote in brief.quotes)
        recall(ctx, tx, mission, "\n".join([asked, *quoted]))
        # Forwarded text is a stranger's, and so does not get to name a skill.
        choose_skills(ctx, tx, mission, agents, asked)


def guidance_for(ctx: AppContext, tx: Transaction, mission_id: str, step: Step) -> str:
    parts = [skill_prompt(ctx, tx, mission_id, step), memory_prompt(tx, mission_id)]
    return "\n\n".join(filter(None, parts))
