"""What code can see to be wrong with a draft. The writer gets one round to mend it."""

import re
from dataclasses import dataclass
from datetime import datetime

from core.base.codec import Json
from core.base.i18n import tr
from core.base.wording import listing
from core.contracts.crew import Crew, Step
from core.engine.figures import unsourced
from core.engine.offline_extraction import days_named, find_clues
from core.engine.rewording import is_one_field
from core.engine.run import Run
from core.engine.step_prompt import instructions_of
from core.knowledge.guidance import recalled_texts
from core.models.context_window import as_text
from core.records.thread_record import Kind
from core.records.tool_calls import arguments_of
from storage.statuses import CallStatus
from storage.transaction import Transaction

_MOST_NAMED = 8
_COPIED_WORDS = 9
_ISO_DAY = re.compile(r"\b\d{4}-\d\d-\d\d\b")
_FIELD = re.compile(r"\b(\w+)\.(\w+)\b")
_NUMBER_MEANT = re.compile(r"(?i)\b(?:quote|name|mention|with) (?:\w+ )?(\w+) (?:no|number)\b")
_PROMPT_MARKS = re.compile(r"</?material\b|^(?:Objective|The request as it was written):", re.M)


@dataclass(frozen=True)
class Flaws:
    figures: list[str]
    references: list[str]
    """Those of the request, if the draft has none of them."""
    repeats_prompt: bool

    def __len__(self) -> int:
        return len(self.figures) + len(self.references) + self.repeats_prompt

    def for_the_writer(self) -> str:
        lines = [
            self.figures
            and f"These are in none of the sources: {', '.join(self.figures[:_MOST_NAMED])}. Put "
            "in what the sources say or add up to, or leave them out.",
            self.references and f"It must name {listing(self.references)}, as the request does.",
            self.repeats_prompt
            and "It repeats your instructions. Write only what its reader needs.",
        ]
        return " ".join([*(line for line in lines if line), "Keep the rest as it is."])

    def warnings(self) -> list[str]:
        rest = self.figures[_MOST_NAMED:]
        named = [*self.figures[:_MOST_NAMED], *([tr("{count} more", count=len(rest))] * bool(rest))]
        lines = [
            self.figures
            and tr(
                "Not in the request or its sources, so please check: {figures}.",
                figures=listing(named),
            ),
            self.references
            and tr("The draft does not name {reference}.", reference=listing(self.references)),
            self.repeats_prompt
            and tr("The draft repeats the instructions that the model was given."),
        ]
        return [line for line in lines if line]


def flaws_in(run: Run, crew: Crew, text: str, sources: str) -> Flaws:
    today = run.mission.created_at.astimezone(run.zone).date()
    days = [today, *days_named(run.asked, today)]
    # A reminder names the day of the letter that it follows, and a goal sets its own dates.
    letters = (one for one in run.thread.quotes if one.kind in (Kind.APPROVED, Kind.OUTSIDE))
    days += [datetime.fromtimestamp(one.at, run.zone).date() for one in letters]
    set_by_goal = _ISO_DAY.findall(run.brief.objective) if run.brief.is_step else []
    years = [today.year + step for step in (-1, 1)]
    calendar = " ".join(map(str, [*days, *set_by_goal, *years]))
    passages = _passages(text) - _passages(sources)
    return Flaws(
        figures=unsourced(text, f"{sources}\n{calendar}"),
        references=_left_out(run, crew, text, sources),
        repeats_prompt=bool(_PROMPT_MARKS.search(text) and not _PROMPT_MARKS.search(sources))
        or any(passages & _passages(_rules_of(run, step)) for step in crew.steps if step.prompt),
    )


def _rules_of(run: Run, step: Step) -> str:
    """What a prompt puts in quotation marks, it may well want to see in the draft."""
    rules = re.sub(r'"[^"]*+"|“[^”]*+”', " ", instructions_of(run, step))
    samples = step.small.samples if step.name in run.small_steps else ()
    return "\n".join([rules, *(as_text(v) for one in samples for v in one.answer.values())])


def _passages(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text[:100_000].lower())
    return set(zip(*(words[at:] for at in range(_COPIED_WORDS)), strict=False))


def _left_out(run: Run, crew: Crew, text: str, sources: str) -> list[str]:
    """A note or an answer may have corrected the number, and code's own text needs none."""
    if run.changes or run.answers or not is_one_field(crew):
        return []
    asked = run.brief.objective if run.brief.is_part else run.brief.request
    today = run.mission.created_at.date()
    references = find_clues(asked, today)["references"]
    if not references and (meant := _NUMBER_MEANT.search(asked)):
        found = find_clues(sources[:100_000], today)["references"]
        references = [one for one in found if one.startswith(meant[1].lower())][:1]
    numbers = {one: _bare(one.split()[-1]) for one in references if len(one.split()[-1]) > 2}
    return [] if any(number in _bare(text) for number in numbers.values()) else [*numbers]


def _bare(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).lower()


def checked_fields(run: Run, step: Step) -> list[str]:
    """Those of its answer that end up in the text of a draft whose facts are checked."""
    crew = run.definition
    if crew is None or not crew.deliverable.check_facts:
        return []
    used = _FIELD.findall(f"{crew.deliverable.title} {crew.deliverable.body}")
    for later in reversed(crew.steps):
        given = later.small.given if later.name in run.small_steps else {}
        handed_on = [given[field] for name, field in used if name == later.name and field in given]
        used += _FIELD.findall(str(handed_on))
    shapes = step.answer_schema.get("properties", {})
    named = dict.fromkeys(field for name, field in used if name == step.name)
    return [field for field in named if _is_text(shapes.get(field))]


def _is_text(shape: Json | None) -> bool:
    return isinstance(shape, dict) and shape.get("type") == "string" and "enum" not in shape


def sources_of(tx: Transaction, run: Run) -> str:
    """What people and tools supplied, as opposed to what a model wrote."""
    team = run.ctx.settings.team
    texts = [run.said, run.instructions, team.name, team.about, team.signature]
    texts += run.thread.texts(Kind.REQUEST, Kind.APPROVED)
    texts += (text for _, text in recalled_texts(tx, run.mission.id))
    for call in tx.tool_calls.all(mission_id=run.mission.id, status=CallStatus.FINISHED):
        result = tx.load_json(call.result) if call.result else {}
        # What a tool only hands back, or names a file after, may be a model's invention.
        given = arguments_of(tx, call)
        texts += _leaves([v for k, v in result.items() if k != "file" and given.get(k) != v])
    return "\n".join(texts)


def _leaves(value: object) -> list[str]:
    if not isinstance(value, dict | list):
        return [str(value)]
    inner = [*value, *value.values()] if isinstance(value, dict) else value
    return [leaf for part in inner for leaf in _leaves(part)]
