"""Which messages are commands, and the function behind each."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from core.base.i18n import tr
from core.base.ids import SHORT_ID
from core.commands import (
    deadlines,
    goals,
    knowledge,
    memory,
    missions,
    personal,
    schedules,
    standing,
)
from core.commands.invocation import PAGE, Command, Invocation, lines
from core.contracts.cards import Card, Text, code, say, with_commands
from core.contracts.context import AppContext
from core.contracts.documents import ADD_DOCUMENTS
from core.contracts.menus import MenuEntry
from core.learning import skills
from core.outbox.queue import post
from core.people.identity import Actor
from core.records.thread_record import note_command
from storage.tables.chat import InboxItem
from storage.transaction import Transaction

_MISSION = rf"(?:\s+(?P<target>{SHORT_ID}))?"
_NAME = re.compile(r"\s*+/?([a-z]++)(?:\s++([a-z]++))?", re.IGNORECASE)


def _help(call: Invocation) -> Card:
    if one := COMMANDS.get(call.command.target):
        return say(one.summary, ". ", tr("Write it like this:"), " ", code(one.usage))
    if call.command.target:
        rows = ((code(one.usage), "  ", one.summary) for one in COMMANDS.values() if one.listed)
        return Card(title=tr("Commands"), blocks=(lines(rows),))
    examples = (
        tr("“Acme charged us twice for order 4471. Ask for a refund by Friday.”"),
        tr("“Dana wants to return her bike. Draft a reply.”"),
        tr("“Remind me at 3 to ring the printer.”"),
        tr("“Every weekday at 8, brief me on e-bike news.”"),
        tr("In a thread: “Make it shorter”, “Stop that” or “They paid, drop it”."),
    )
    closing = tr("A letter waits here until someone approves it. `help all` lists the commands.")
    return Card(
        title=tr("Tell me what you need, for example:"),
        blocks=(lines((example,) for example in examples), Text(with_commands(closing))),
    )


def _names_a_crew(ctx: AppContext, command: Command) -> bool:
    crews = ctx.services.crews
    return command.target.lower() in map(str.lower, [*crews.all(), *crews.problems()])


@dataclass(frozen=True)
class Definition:
    usage: str
    summary: str
    run: Callable[[Invocation], Card | None] | None
    """None for `run`, which goes through the inbox like any request."""
    arguments: str | Callable[[str], Command | None] = ""
    """A pattern for what follows the name, or a function that reads the whole text."""
    read_only: bool = True
    only_if: Callable[[AppContext, Command], bool] | None = None
    """Typed text that fails this is a request. What triage names is run all the same."""
    confirms_itself: bool = False
    """It has its own Confirm or approval, so triage adds none."""
    describe: Callable[[Invocation], str] | None = None
    """The question on the Confirm card, with details from its second line on.

    It changes nothing, and raises `Refusal` if the command finds nothing or is not allowed. It is
    asked again at the tap, which counts only if the answer is the same.
    """
    resolve: Callable[[Invocation], str] | None = None
    """The `target` that is meant now. The Confirm card keeps to it, whatever is posted later."""
    by_words: bool = False
    """Triage sees few ids, so it may give words from the target, which arrive as `text`."""
    for_triage: bool = True
    listed: bool = True
    """In `help all` and the platforms' menus."""


_DECISION = Definition("", "", personal.point_to_the_card, for_triage=False, listed=False)

COMMANDS = {
    "run": Definition(
        "run CREW TEXT",
        tr("Give a task straight to a crew"),
        None,
        r"\s+(?P<target>[\w-]+):?(?:\s+(?P<text>.+))?",
        read_only=False,
        only_if=_names_a_crew,
    ),
    "crews": Definition("crews", tr("The kinds of work that I do here"), missions.crews, PAGE),
    "status": Definition(
        "status",
        tr("What is running, and my own health"),
        missions.status,
        _MISSION + PAGE,
        by_words=True,
    ),
    "stop": Definition(
        "stop",
        tr("Stop the work in this thread"),
        missions.stop,
        _MISSION,
        read_only=False,
        describe=missions.describe_stop,
        resolve=missions.to_stop,
        by_words=True,
    ),
    "pending": Definition("pending", tr("What waits for your decision"), missions.pending),
    "approve": replace(_DECISION, usage="approve", summary=tr("Approve a draft")),
    "reject": replace(_DECISION, usage="reject", summary=tr("Reject a draft")),
    "receipt": Definition(
        "receipt [MISSION]",
        tr("The receipt of some work, by its id or subject"),
        missions.receipt,
        _MISSION,
        by_words=True,
    ),
    "standing": Definition(
        "standing",
        tr("What may run without asking, for a while"),
        standing.standing,
        r"(?:\s+list)?" + PAGE,
    ),
    "standing revoke": Definition(
        "standing revoke ID",
        tr("End a standing approval"),
        standing.revoke,
        rf"\s+(?P<target>{SHORT_ID})",
        read_only=False,
        for_triage=False,
    ),
    "deadlines": Definition("deadlines", tr("The open deadlines"), deadlines.deadlines, PAGE),
    "deadline close": Definition(
        "deadline close [ID]",
        tr("Close a deadline that is settled"),
        deadlines.close,
        deadlines.DEADLINE,
        read_only=False,
        describe=deadlines.describe_close,
        resolve=deadlines.to_close,
        by_words=True,
    ),
    "schedule": Definition(
        "schedule WHEN: TEXT",
        tr("Do something later, or again and again"),
        schedules.schedule,
        r"\s++(?P<target>[^\n]+?):\s++(?P<text>.+)",
        read_only=False,
        confirms_itself=True,
    ),
    "schedules": Definition(
        "schedules", tr("List and manage schedules"), schedules.schedules, PAGE
    ),
    "schedule pause": Definition(
        "schedule pause [ID]",
        tr("Pause a schedule"),
        schedules.pause,
        schedules.ID,
        read_only=False,
        describe=schedules.describe_pause,
        resolve=schedules.resolve,
        by_words=True,
    ),
    "schedule resume": Definition(
        "schedule resume [ID]",
        tr("Resume a schedule"),
        schedules.resume,
        schedules.ID,
        read_only=False,
        describe=schedules.describe_resume,
        resolve=schedules.resolve,
        by_words=True,
    ),
    "schedule delete": Definition(
        "schedule delete [ID]",
        tr("Delete a schedule or a reminder"),
        schedules.delete,
        schedules.ID,
        read_only=False,
        describe=schedules.describe_delete,
        resolve=schedules.resolve,
        by_words=True,
    ),
    "schedule change": Definition(
        "schedule change [ID]: TEXT",
        tr("Give a schedule a new time, place or task"),
        schedules.change,
        schedules.CHANGE,
        read_only=False,
        confirms_itself=True,
    ),
    "goal": Definition(
        "goal: TEXT",
        tr("Pursue a matter over days or weeks"),
        goals.goal,
        goals.TEXT,
        read_only=False,
        for_triage=False,
    ),
    "goals": Definition("goals", tr("The open goals, and who they wait for"), goals.goals, PAGE),
    "goal done": Definition(
        "goal done [ID]",
        tr("Mark a goal as met"),
        partial(goals.close, met=True),
        goals.ID,
        read_only=False,
        for_triage=False,
    ),
    "goal stop": Definition(
        "goal stop [ID]",
        tr("Stop pursuing a goal"),
        partial(goals.close, met=False),
        goals.ID,
        read_only=False,
        for_triage=False,
    ),
    "remind": Definition(
        "remind WHEN: TEXT",
        tr("Remind you at that time"),
        schedules.remind,
        schedules.reminder_command,
        read_only=False,
        confirms_itself=True,
    ),
    "reminders": Definition(
        "reminders", tr("List and cancel your reminders"), schedules.reminders, PAGE
    ),
    "remember": Definition(
        "remember TEXT",
        tr("Keep something in mind, once it is approved"),
        memory.remember,
        memory.REMEMBER,
        read_only=False,
        confirms_itself=True,
    ),
    "memory": Definition("memory", tr("What I remember here"), memory.memory, _MISSION + PAGE),
    "forget": Definition(
        "forget ID",
        tr("Drop a memory at once"),
        memory.forget,
        rf"\s+(?:memory\s+)?(?P<target>{SHORT_ID})",
        read_only=False,
        describe=memory.describe_forget,
        resolve=memory.to_forget,
        by_words=True,
    ),
    "search": Definition(
        "search: WORDS",
        tr("Find earlier requests and results"),
        missions.search,
        r"\s*:\s*(?P<text>.*)",
        by_words=True,
    ),
    "skills": Definition("skills", tr("The procedures that I know"), memory.skills, PAGE),
    "save": Definition(
        "save this as a skill",
        tr("In the thread of finished work, keep how it was done"),
        memory.draft_skill,
        skills.SAVE,
        read_only=False,
        for_triage=False,
    ),
    "improve": Definition(
        "improve skill NAME: TEXT",
        tr("Propose a change to a skill"),
        memory.draft_skill,
        skills.IMPROVE,
        read_only=False,
        for_triage=False,
    ),
    "knowledge": Definition("knowledge", tr("The team's documents"), knowledge.knowledge, PAGE),
    ADD_DOCUMENTS: Definition(
        "knowledge add",
        tr("Propose a file as a team document"),
        knowledge.add,
        read_only=False,
        confirms_itself=True,
    ),
    "knowledge remove": Definition(
        "knowledge remove NAME",
        tr("Propose to remove a team document"),
        knowledge.remove,
        r"\s+(?P<text>.+)",
        read_only=False,
        only_if=knowledge.names_a_document,
        confirms_itself=True,
    ),
    "usage": Definition("usage", tr("What was spent this month"), personal.usage),
    "whoami": Definition("whoami", tr("Your ids and roles"), personal.whoami),
    "login": Definition(
        "login", tr("A private sign-in link"), personal.login, read_only=False, for_triage=False
    ),
    "help": Definition("help", tr("Examples of what to ask"), _help, r"(?:\s+(?P<target>all))?"),
}


def names_in(text: str) -> Iterator[tuple[str, str]]:
    """The names that the text begins with, the longer first, each with what follows it."""
    head = _NAME.match(text)
    for count in (2, 1):
        if head and head[count] and (name := " ".join(head.groups()[:count]).lower()) in COMMANDS:
            yield name, text[head.end(count) :].rstrip()


def forms_of(text: str) -> Iterator[Command]:
    """The commands whose form all of the text fits."""
    for name, rest in names_in(text):
        entry = COMMANDS[name]
        if callable(entry.arguments):
            yield from filter(None, [entry.arguments(text)])
            continue
        # A menu writes the name and a space, and people go on from there without the colon.
        if (
            _is_slashed(text)
            and entry.usage.startswith(f"{name}:")
            and re.match(r"\s+[^\s:]", rest)
        ):
            rest = f":{rest}"
        form = re.compile(entry.arguments + r"\s*", re.IGNORECASE | re.DOTALL)
        if found := form.fullmatch(rest) or form.fullmatch(rest.rstrip(".!?")):
            yield Command(name, **found.groupdict(default=""))


def _is_slashed(text: str) -> bool:
    return text.lstrip().startswith("/")


def parse_command(ctx: AppContext, text: str) -> Command | None:
    """A message is a command only if all of it fits the command's form."""
    for command in forms_of(text):
        only_if = COMMANDS[command.name].only_if
        if only_if is None or only_if(ctx, command):
            return command
    # Telegram sends a choice from its menu at once, before anything can be added to it.
    bare = (name for name, rest in names_in(text) if _is_slashed(text) and not rest)
    return next((Command("help", name) for name in bare), None)


def run_command(
    ctx: AppContext, tx: Transaction, actor: Actor, command: Command, item: InboxItem
) -> None:
    if actor.thread and (
        card := outcome_of(Invocation(ctx, tx, actor, actor.thread, item, command))
    ):
        post(ctx, tx, actor.thread, card)


def outcome_of(call: Invocation) -> Card | None:
    """Runs the command, and returns what it has to say beyond the cards that it posted."""
    entry = COMMANDS[call.command.name]
    card = entry.run(call) if entry.run else None
    if not entry.read_only:
        note_command(call.tx, call.item, f"ran the command: {call.command.name}")
    return card


MENU = tuple(
    MenuEntry(name, entry.summary, entry.usage)
    for name, entry in COMMANDS.items()
    # No platform's menu takes a name with a space in it.
    if entry.listed and " " not in name
)
