"""A coding agent's tool call, and how it reads on a card without its secrets."""

import json
import re
import shlex
from dataclasses import dataclass, replace

from core.approvals.arguments import argument_blocks
from core.base.codec import Json
from core.base.errors import BadRequest
from core.base.i18n import tr
from core.base.masking import REMOVED, Masker, was_masked
from core.base.wording import excerpt
from core.contracts.cards import Card, plain_text
from core.contracts.content import Content
from core.contracts.hooks import AGENTS

_COMMAND_KEYS = ("command", "cmd")
_SHELL_SYNTAX = "\n;&|<>()`$'\"\\"
_VALUE = r"""(?:(?<=')[^'\n]++(?=')|(?<=")[^"\n$`]++(?=")|(?![-/~.])[^\s;&|<>()`$'"\\\[]++)"""
_SECRET_OPTIONS = [
    re.compile(rf"({option}){_VALUE}")
    for option in (
        r"""(?<!\S)--(?:[a-z]{1,20}-){0,3}(?:password|passwd|pass|passphrase|token|secret|api-?key)"""
        r"""(?:=|[ ]{1,8})['"]?""",
        r"""\bcurl\b[^\n;&|]{0,200}?[ ](?:-u[ ]?|--user[ =])['"]?[\w.@-]{0,64}:""",
        r"""\b(?:sshpass|(?:docker|podman)[ ]login\b[^\n;&|]{0,200}?)[ ]-p[ ]?['"]?""",
        r"""\b(?:mysql|mariadb)[^\n;&|]{0,200}?[ ]-p['"]?""",
        r"""(?<![A-Z0-9_])[A-Z0-9_]{0,40}_(?:KEY|PASS|PWD|PAT|AUTH)=['"]?""",
    )
]
"""How command lines pass a secret, beyond what the masker finds in any text."""


@dataclass(frozen=True, kw_only=True)
class AgentCall:
    agent: str
    tool: str
    input: Json
    folder: str
    session: str
    to: str
    """The chat that gets its card."""

    @property
    def command_key(self) -> str | None:
        """Whichever tool takes a command is treated as a shell, which errs towards asking."""
        for key in _COMMAND_KEYS:
            value = self.input.get(key)
            words = value if isinstance(value, list) else [value]
            if words and all(isinstance(word, str) for word in words):
                return key
        return None

    @property
    def command(self) -> str | None:
        """As text, also where the agent sent a list of words."""
        if self.command_key is None:
            return None
        value = self.input[self.command_key]
        return value if isinstance(value, str) else shlex.join(value)

    @property
    def script(self) -> str | None:
        """Codex calls the text of a patch its command."""
        return None if self.tool == "apply_patch" else self.command

    def with_command(self, command: str) -> Json:
        return self.input | {str(self.command_key): command}

    @property
    def essence(self) -> Json:
        """What a retry has in common with it. A model describes a command anew each time."""
        if self.command is None:
            return self.input
        return self.with_command(self.command) | {"description": None}


def masked(masker: Masker, call: AgentCall) -> AgentCall:
    given = call.input
    if (command := call.script) is not None:
        for pattern in _SECRET_OPTIONS:
            command = pattern.sub(rf"\1{REMOVED}", command)
        given = call.with_command(command)
    tool, folder = (masker.mask(" ".join(text.split())) for text in (call.tool, call.folder))
    return replace(call, tool=tool, folder=folder, input=masker.mask_json(given))


def summary_of(shown: AgentCall) -> str:
    what = shown.command or json.dumps(shown.input, ensure_ascii=False)
    return excerpt(f"{AGENTS[shown.agent]}, {shown.tool}: {what[:1000]}", 200)


def content_of(call: AgentCall, shown: AgentCall, token: str, why: tuple[str, ...]) -> Content:
    """`shown` is the call without its secrets. Raises `BadRequest` if that hides too much."""
    script, visible = call.script or "", shown.script or ""
    if any(script.count(sign) != visible.count(sign) for sign in _SHELL_SYNTAX):
        raise BadRequest(
            "Part of this command looks like a secret and may also be shell code, so no card can "
            "show what would run. Pass the secret in a variable or a file."
        )
    agent = AGENTS[call.agent]
    asker = tr("{agent}, with the API token {name}", agent=agent, name=token) if token else agent
    hidden = shown.essence != call.essence
    content = Content(
        fields=(("From", asker), ("Folder", shown.folder)),
        body=shown.command or "",
        warnings=(*why, *[was_masked(tr("The request"))] * hidden),
        data={"agent": agent, "tool": shown.tool, "runs": call.script is not None},
    )
    if shown.command is None:
        blocks = tuple(argument_blocks(shown.input, None))
        return replace(content, body=plain_text(Card(blocks=blocks)) or "{}", arguments=shown.input)
    options = {key: value for key, value in shown.input.items() if key != shown.command_key}
    if isinstance(said := options.get("description"), str):
        note = tr("{agent} says: “{words}”", agent=agent, words=excerpt(said, 200))
        content = replace(content, notes=(note,))
        del options["description"]
    if options:
        spelled = json.dumps(options, ensure_ascii=False)
        content = replace(content, fields=(*content.fields, ("Options", spelled)))
    return content


def as_approved(call: AgentCall, shown: AgentCall, content: Content) -> AgentCall:
    """The call itself, secrets and all, unless somebody edited its card."""
    if content.arguments is not None:
        same = content.arguments in (shown.input, call.input)
        return call if same else replace(call, input=content.arguments)
    if content.body in (shown.command, call.command):
        return call
    return replace(call, input=call.with_command(content.body))
