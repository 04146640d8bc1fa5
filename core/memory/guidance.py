"""Memories and skills together, as a mission meets them."""

from core.desk import Desk
from core.memory.recalling import memory_prompt, recall
from core.missions.brief import brief_of
from core.missions.crew import Crew, Step
from core.skills.using import choose_skills, skill_prompt
from storage.tables.missions import Mission
from storage.transaction import Transaction

_READ_OF_A_QUOTE = 5000


def choose_guidance(desk: Desk, tx: Transaction, mission: Mission, crew: Crew) -> None:
    """Where no model will read them, none are chosen, so that the receipt claims none."""
    later = crew.after_approval.steps if crew.after_approval else ()
    agents = [step for step in (*crew.steps, *later) if step.prompt]
    if agents and desk.models.configured:
        brief = brief_of(tx, mission)
        asked = "\n".join([brief.request, brief.objective, *(c.note for c in brief.changes)])
        quoted = (quote.text[:_READ_OF_A_QUOTE] for quote in brief.quotes)
        recall(desk, tx, mission, "\n".join([asked, *quoted]))
        # Forwarded text is a stranger's, and so does not get to name a skill.
        choose_skills(desk, tx, mission, agents, asked)


def guidance_for(desk: Desk, tx: Transaction, mission_id: str, step: Step) -> str:
    parts = [skill_prompt(desk, tx, mission_id, step), memory_prompt(tx, mission_id)]
    return "\n\n".join(filter(None, parts))
