"""What a crew file says."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from core.base.wording import listing
from core.contracts.section import Section, Words
from core.contracts.settings import ApprovalKindName, Policies


def _name_with(signs: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(rf"[A-Za-z][A-Za-z0-9{signs}]{{0,47}}", name):
            allowed = listing(["letters", "digits", *signs])
            raise ValueError(f"a name starts with a letter and has up to 48 {allowed}")
        return name

    return AfterValidator(check)


CrewName = Annotated[str, _name_with("_-")]
StepName = Annotated[str, _name_with("_")]
TEXT_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


class Sample(Section):
    request: str = Field(description="A made-up task, with its material.")
    tool: str = Field("", description="Then it is shown only when this tool is to be called.")
    answer: dict[str, Any] = Field(description="A good answer to it, or the tool's arguments.")


class ForSmallModel(Section):
    prompt: str = Field("", description="A shorter prompt.")
    closing: str = Field(
        "", description="A template, said last, where a small model heeds it best."
    )
    samples: tuple[Sample, ...] = Field((), description="Shown first, as work that it did well.")
    given: dict[str, Any] = Field({}, description="Templates for fields that it is not asked for.")
    examples: dict[str, tuple[str, ...]] = Field(
        {}, description="Requests that need a tool, under its name, or that need `none`."
    )


class Step(Section):
    """An agent (with `prompt`) or a direct tool call (with `tool`)."""

    model_config = ConfigDict(serialize_by_alias=True)

    name: StepName = Field(description="Later steps read its output by this name.")
    title: str = Field("", description="What the progress message says while it runs.")
    when: str = Field("", description="A template. The step is skipped if it comes out false.")
    prompt: str = Field("", description="What the agent is to do.")
    tools: Words = Field((), description="The only tools that the agent may call.")
    output: dict[str, Any] | None = Field(
        None, description="JSON Schema of the agent's answer. Default: one string, `text`."
    )
    model: str | None = Field(None, description="A model named in the settings.")
    panel: Words = Field(
        (), max_length=5, description="Models that each answer first. `model` combines the answers."
    )
    offline: dict[str, Any] | None = Field(
        None, description="Templates for the answer that the offline responder gives."
    )
    small: ForSmallModel = Field(
        ForSmallModel.model_construct(), description="What differs for a small model."
    )
    tool: str = Field("", description="The tool to call directly.")
    arguments: dict[str, Any] | str = Field({}, alias="with", description="Templates.")
    for_each: str = Field("", description="A template for a list: one call for each `item`.")
    optional: bool = Field(False, description="A failure becomes the output's `error`.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.prompt.strip()) == bool(self.tool):
            raise ValueError("a step needs either a prompt or a tool, and not both")
        if self.tool and (self.tools or self.output or self.model or self.offline):
            raise ValueError("tools, output, model and offline belong to a step with a prompt")
        if self.prompt and (self.arguments or self.for_each or self.optional):
            raise ValueError("with, for_each and optional belong to a step with a tool")
        if self.panel and (self.tool or self.tools):
            raise ValueError("a step with a panel calls no tools; fetch in an earlier step")
        return self

    @property
    def answer_schema(self) -> dict[str, Any]:
        return self.output or TEXT_SCHEMA


class Result(Section):
    """Every string but `kind` is a template."""

    kind: Literal["REPORT", "DRAFT", "TRADE_JOURNAL", "BUG_REPORT"] = Field(
        description="A DRAFT is shown as it is; the others are Markdown."
    )
    title: str = Field("", description="The subject, for a mail.")
    body: str = Field(description="Blank means that there is nothing to report.")
    to: str = Field("", description="A mail's recipient. Kept only if the request names it.")
    cc: str = Field("", description="Who gets a copy. Kept only if someone of the team names them.")
    notes: list[str] | str = Field([], description="Remarks to whoever decides.")
    files: list[str] | str = Field([], description="Names of files that tools added.")
    data: dict[str, Any] | str = Field({}, description="Figures kept for tools to read later.")


class AfterApproval(Section):
    steps: tuple[Step, ...] = Field((), description="Run once the deliverable is approved.")
    deliverable: Result = Field(description="Handed over in place of the approved one.")


class DeliverableSpec(Result):
    approval: ApprovalKindName | None = Field(None, description="Leave out to deliver at once.")
    check_facts: bool = Field(
        False, description="Warn of numbers and addresses that are in none of the sources."
    )
    remember: str = Field("", description="Proposed as a memory after the hand-over, unless blank.")
    edit_step: str = Field("", description="A tool step. Edit changes its arguments, not the text.")


class Crew(Section):
    name: CrewName = Field(description="The same as the file's name.")
    description: str = Field(min_length=1, description="Triage reads this.")
    label: str = Field(
        "", max_length=60, description="Its work in a few plain words, for a small model's triage."
    )
    examples: tuple[str, ...] = Field(
        (), max_length=20, description="Requests that belong to it, as people would write them."
    )
    cues: Words = Field(
        (),
        description="A small model may choose it only if one of these or a keyword occurs.",
    )
    keywords: Words = Field((), description="What the offline responder's triage listens for.")
    model: str | None = Field(None, description="A model named in the settings, for every step.")
    approvals: Policies = Field({}, description="Tightens the approval policies for this crew.")
    steps: tuple[Step, ...] = Field(min_length=1, max_length=30, description="Run in order.")
    deliverable: DeliverableSpec = Field(description="What the thread gets.")
    after_approval: AfterApproval | None = Field(None, description="Work that follows approval.")
