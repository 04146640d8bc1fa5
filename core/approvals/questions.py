"""A card's first line: what approval brings about, and for whom. It promises nothing more."""

import re

from core.approvals.arguments import flattened, in_words
from core.approvals.handlers import changes_documents
from core.base.i18n import tr, trn
from core.base.screening import show_invisible
from core.base.wording import excerpt, listing
from core.contracts.addresses import Address
from core.contracts.content import DELIVERABLE, MAIL_KINDS, Content
from core.effects.mail import DRAFT, SEND
from core.knowledge.documents import document_question
from core.knowledge.memory.items import owner_of, room_of
from core.people.identity import name_of
from storage.statuses import ApprovalKind
from storage.tables.approvals import Approval
from storage.transaction import Transaction

_LONGEST_QUOTE = 100
_MOST_VALUES = 3
# No comma and no bracket, so that one value cannot read as two.
_BRIEF_VALUE = re.compile(r"[\w@#€$£+-][\w@.#€$£%+'/ -]{0,39}")
_PARTIES = {"to", "recipient", "recipients", "email", "customer", "user", "account", "channel"}
_BUILT_IN = {
    "terminal_exec": tr("Run this command?"),
    "python_rpc": tr("Run this calculation?"),
    "web_search": tr("Search the web for this?"),
    "image_generate": tr("Have this picture made?"),
    "text_to_speech": tr("Have this text read aloud?"),
    "vision_analyze": tr("Have this picture described?"),
    "document_extract": tr("Read this file?"),
    "knowledge_search": tr("Search the team's documents for this?"),
}
_VISITS = {
    "web_snapshot": tr("Open this page on {site}?"),
    "browser_qa_audit": tr("Check {site} for faults?"),
}


def tool_of(approval: Approval, content: Content) -> str:
    """The tool's name, if the card is about one call of it."""
    is_call = approval.key != DELIVERABLE and content.arguments is not None
    return dict(content.fields).get("Tool", "") if is_call else ""


def question_for(
    tx: Transaction, approval: Approval, content: Content, where: Address | None = None
) -> str:
    """`where` is the chat that shows it."""
    ways, to = (
        {effect.way for effect in content.effects},
        _short(dict(content.fields).get("To", "")),
    )
    if SEND in ways:
        question = tr("Send this email to {to}?", to=to)
    elif DRAFT in ways and to:
        question = tr("File this email to {to} under Drafts?", to=to)
    else:
        question = _question(tx, approval, content, where)
    if not (others := [one.name for one in content.effects if one.way not in (SEND, DRAFT)]):
        return question
    places = listing(others)
    return question + " " + tr("It then goes to {places}.", places=places)


def _question(tx: Transaction, approval: Approval, content: Content, where: Address | None) -> str:
    fields, kind = dict(content.fields), approval.kind
    title = _short(content.title or fields.get("Title", ""))
    if tool := tool_of(approval, content):
        return _about_call(tool, content)
    if kind == ApprovalKind.EXTERNAL and (call := content.data) and "agent" in call:
        if call["runs"]:
            return tr("Let {agent} run this command?", agent=call["agent"])
        return tr("Let {agent} use {tool}?", agent=call["agent"], tool=_short(call["tool"]))
    if kind in MAIL_KINDS:
        return _about_mail(kind, _short(fields.get("To", "")))
    if scope := memory_scope(approval, content):
        return _about_memory(tx, scope, where)
    if changes_documents(tx, approval):
        return document_question(content)
    if "New skill" in fields:
        return tr("Save the skill “{name}” for the whole team?", name=fields["New skill"])
    if name := fields.get("Changes the skill"):
        return tr("Change the skill “{name}” for the whole team?", name=name)
    if kind == ApprovalKind.FORM_ACTION and "Forms" in fields:
        count, site = int(fields["Forms"]), _site(fields["Site"])
        return trn("Submit {n} form on {site}?", "Submit {n} forms on {site}?", count, site=site)
    if kind == ApprovalKind.REPORT_EXPORT and "File" in fields:
        return tr("Save the report “{title}” as {file}?", title=title, file=_short(fields["File"]))
    if not title:
        return tr("Approve this text?")
    if kind == ApprovalKind.REPORT_EXPORT:
        return tr("Release the report “{title}”?", title=title)
    if kind == ApprovalKind.TRADE_SIMULATION:
        return tr("Record “{title}” as a simulated trade?", title=title)
    if kind == ApprovalKind.EXTERNAL:
        return tr("Give the go-ahead for “{title}”?", title=title)
    return tr("Approve “{title}”?", title=title)


def _short(text: str) -> str:
    return excerpt(show_invisible(text), _LONGEST_QUOTE)


def _site(url: str) -> str:
    """The host alone, since a name before an @ can pose as one. A long host keeps its end."""
    authority = re.split(r"[/?#\\]", url.partition("://")[2] or url)[0]
    host = show_invisible("".join(authority.rpartition("@")[2].split()))
    return host if len(host) <= _LONGEST_QUOTE else "…" + host[-_LONGEST_QUOTE:]


def _about_mail(kind: ApprovalKind, to: str) -> str:
    if kind == ApprovalKind.FOLLOW_UP:
        if to:
            return tr("Approve this follow-up draft to {to}?", to=to)
        return tr("Approve this follow-up? It has no email address yet.")
    if to:
        return tr("Approve this email draft to {to}?", to=to)
    return tr("Approve this email draft? It has no email address yet.")


def memory_scope(approval: Approval, content: Content) -> str:
    is_memory = approval.kind == ApprovalKind.MEMORY and "For" in dict(content.fields)
    return str((content.data or {}).get("scope", "")) if is_memory else ""


def is_elsewhere(scope: str, where: Address | None) -> bool:
    """The memory is for a chat other than the one that shows its card."""
    room = room_of(scope)
    return room is not None and (where is None or room not in (where.room, str(where)))


def _about_memory(tx: Transaction, scope: str, where: Address | None) -> str:
    if owner := owner_of(scope):
        return tr("Remember this for {name} only, in direct chats?", name=name_of(tx, owner))
    if not room_of(scope):
        return tr("Remember this for the whole team?")
    if is_elsewhere(scope, where):
        return tr("Remember this for the chat named below?")
    return tr("Remember this for this chat?")


def _about_call(tool: str, content: Content) -> str:
    arguments = content.arguments or {}
    if tool in _BUILT_IN:
        return _BUILT_IN[tool]
    if tool in _VISITS and arguments.get("url"):
        return _VISITS[tool].format(site=_site(str(arguments["url"])))
    server, _, name = tool.partition("__") if "__" in tool else ("", "", tool)
    act = in_words(name)
    if server:
        act = tr("{act} in {service}", act=act, service=in_words(server))
    # A name, a figure or a single word. Whoever is affected comes first, then the figures.
    brief = [
        one
        for one in flattened(arguments, content.schema)
        if len(one.path) == 1 and len(one.label) < 30 and _BRIEF_VALUE.fullmatch(one.shown)
        if one.path[0] in _PARTIES or " " not in one.shown
    ]
    brief.sort(key=lambda one: (one.path[0] not in _PARTIES, not re.search(r"[\d@]", one.shown)))
    values = ", ".join(f"{one.label.lower()} {one.shown}" for one in brief[:_MOST_VALUES])
    return tr("{act} ({values})?", act=act, values=values) if values else tr("{act}?", act=act)
