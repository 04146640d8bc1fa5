"""What the steps after an approval read: the signed revision, and never what an edit replaced."""

import re

from core.base.codec import Json
from core.contracts.content import Content
from core.contracts.context import AppContext
from core.contracts.crew import Crew
from core.engine.compose import compose
from core.engine.run import Failure, Run
from core.engine.steps import recorded_outputs
from core.records.drafts import current_content, current_revision
from core.records.tool_calls import arguments_of
from storage.statuses import CallStatus
from storage.tables.approvals import Approval
from storage.transaction import Transaction

_FIELD = re.compile(r"\b(\w+)\.(\w+)\b")
_ONLY_A_FIELD = re.compile(r"\s*\{\{\s*\w+\.\w+\s*\}\}\s*")


def approved_outputs(
    ctx: AppContext, tx: Transaction, run: Run, crew: Crew, approval: Approval
) -> Json:
    """The outputs so far, with people's edits worked in, and the revision itself as `approved`."""
    outputs, content = recorded_outputs(ctx, tx, run), current_content(tx, approval)
    signed, edited = _texts(content), current_revision(tx, approval).editor or run.brief.editors
    if edited and content.step:
        outputs |= _recomputed(tx, run, content)
    elif edited:
        drafted = _texts(compose(ctx, tx, run, crew.deliverable, outputs))
        for part, text in signed.items():
            if text != drafted[part]:
                _work_in(crew, outputs, part, text)
    return outputs | {"approved": signed}


def _texts(content: Content) -> dict[str, str]:
    return {"title": content.title, "to": dict(content.fields).get("To", ""), "body": content.body}


def _recomputed(tx: Transaction, run: Run, content: Content) -> Json:
    calls = tx.tool_calls.all(
        mission_id=run.mission.id, step=content.step, status=CallStatus.FINISHED
    )
    same = [call for call in calls if arguments_of(tx, call) == content.arguments]
    return {content.step: tx.load_json(same[-1].result or "")} if same else {}


def _work_in(crew: Crew, outputs: Json, part: str, text: str) -> None:
    template = getattr(crew.deliverable, part)
    agents = {step.name for step in crew.steps if step.prompt} & outputs.keys()
    read_later = _FIELD.findall(crew.model_dump_json(include={"after_approval"}).replace("\\", " "))
    for step, field in _FIELD.findall(template):
        if step not in agents:
            continue
        if _ONLY_A_FIELD.fullmatch(template):
            outputs[step][field] = text
        elif (step, field) in read_later:
            raise Failure(
                f"the draft was edited, and after_approval reads {step}.{field} as it was before",
                f"Use approved.{part} there in the crew file, then ask again.",
            )
        else:
            outputs[step].pop(field, None)
