"""An agent step: the model calls tools until it gives an answer that fits the step's schema."""

import asyncio
from collections.abc import Mapping
from typing import Any

from core.memory.guidance import guidance_for
from core.missions.crew import Step
from core.missions.panel import ask_panel
from core.missions.prompts import system_prompt, task_prompt
from core.missions.run import Failure, Run
from core.models.contract import Json, ToolOffer, ToolRequest, ToolTurn, UserTurn
from core.models.conversation import Conversation
from core.models.parsing import NotJson, load_json
from core.models.quoting import material
from core.models.summaries import half_context
from core.skills.using import with_skill_tool
from core.tools.calls import call_tool, side_by_side
from core.tools.contract import EVERY_TOOL, ToolFailed
from core.tools.offers import tools_of
from core.tools.records import Call

MOST_ROUNDS = 10
MOST_CALLS_AT_ONCE = 8


async def run_agent(run: Run, step: Step, outputs: Mapping[str, Any]) -> Json:
    step = await with_skill_tool(run.desk, step)
    offers = tuple(
        ToolOffer(name=tool.name, description=tool.description, arguments=tool.arguments)
        for tool in await tools_of(run.desk, step)
    )
    talk = Conversation(
        run,
        key=f"{run.draft}/{step.name}",
        name=step.name,
        system=system_prompt(step),
        schema=step.answer_schema,
        model=step.model or (run.plan.model if run.plan else None),
        tools=offers,
        preface=lambda: run.desk.read(guidance_for, run.mission.id, step),
    )
    # Three quarters of the context, which leaves the rest for the answer.
    room = half_context(run.desk, talk.model) * 3 // 2
    task = await asyncio.to_thread(task_prompt, run, outputs, room)
    talk.add(UserTurn(f"{task}\n\n{await ask_panel(run, step, task)}" if step.panel else task))
    for round_number in range(MOST_ROUNDS + 1):
        answer = await talk.next()
        if isinstance(answer, dict):
            return answer
        if round_number == MOST_ROUNDS:
            break
        key = f"{run.draft}/{step.name}/{round_number}"
        calls = (_use(run, step, talk, key, at, request) for at, request in enumerate(answer))
        talk.add(*await side_by_side(calls))
        if round_number == MOST_ROUNDS - 1:
            talk.add(UserTurn("That was the last round of tools. Answer with what you have."))
    raise Failure(
        f"the step {step.name} was still calling tools after {MOST_ROUNDS} rounds",
        "Ask for less at once, or try a stronger model.",
    )


async def _use(
    run: Run, step: Step, talk: Conversation, key: str, position: int, request: ToolRequest
) -> ToolTurn:
    arguments: Any = {}
    problem = ""
    try:
        arguments = talk.restore(load_json(request.arguments or "{}"))
    except NotJson as error:
        problem = f"The arguments are not JSON. {error}"
    if request.name not in step.tools and EVERY_TOOL not in step.tools:
        problem = f"This step may call only these tools: {', '.join(step.tools) or 'none'}."
    elif position >= MOST_CALLS_AT_ONCE:
        problem = f"Call at most {MOST_CALLS_AT_ONCE} tools at once."
    call = Call(f"{key}/{position}", step, request.name, arguments, problem)
    try:
        result = await call_tool(run, call)
    except ToolFailed as error:
        text = material(f"failure of {request.name}", str(error))
        return ToolTurn(request=request, text=text, failed=True)
    return ToolTurn(request=request, text=material(f"result of {request.name}", result))
