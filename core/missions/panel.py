"""One question put to several models, whose answers another one combines."""

from core.audit import notice
from core.memory.guidance import guidance_for
from core.missions.crew import Step
from core.missions.prompts import system_prompt
from core.missions.run import Run
from core.models.contract import ModelError, UserTurn
from core.models.conversation import Conversation
from core.models.quoting import material
from core.tools.calls import side_by_side

_COMBINE = (
    "Colleagues answered this separately, above. Give the one best answer. Keep what they agree "
    "on and the material supports; where they differ, decide by the evidence, and say that they "
    "differed if it matters."
)


async def ask_panel(run: Run, step: Step, task: str) -> str:
    """The answers as material. The step goes on without a member that fails, unless all do."""

    failures: list[ModelError] = []

    async def ask(seat: int, model: str) -> str:
        talk = Conversation(
            run,
            key=f"{run.draft}/{step.name}/panel{seat}",
            name=step.name,
            system=system_prompt(step),
            schema=step.answer_schema,
            model=model,
            preface=lambda: run.desk.read(guidance_for, run.mission.id, step),
        )
        talk.add(UserTurn(task))
        try:
            return material(f"answer {seat}", await talk.answer())
        except ModelError as error:
            text = f"The panel's model {model} failed, so its answer is missing."
            await run.write(lambda _, tx: notice(tx, run.log, "medium", text, on_card=True))
            failures.append(error)
            return ""

    outcomes = await side_by_side(ask(seat, model) for seat, model in enumerate(step.panel, 1))
    if not any(outcomes):
        raise failures[0]
    return "\n\n".join([*filter(None, outcomes), _COMBINE])
