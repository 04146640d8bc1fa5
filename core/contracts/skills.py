"""The open SKILL.md format, and where skills are kept.

Reading is lenient, as the format's authors advise: published skills bend its rules on names.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

SKILL_FILE = "SKILL.md"
SKILL_TOOL = "skill_read"
LONGEST_SKILL = 100_000
LONGEST_NAME, LONGEST_DESCRIPTION = 64, 1024
_PARTS = re.compile(r"\s*^---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)(.*)", re.DOTALL | re.MULTILINE)
_UNQUOTED = re.compile(r"^([\w-]+):[ \t]+([^\s\"'|>].*(?:\n[ \t]+\S.*)*)$", re.MULTILINE)


class BadSkill(Exception):
    """The message continues "SKILL.md ", and names the remedy."""


@dataclass(frozen=True, kw_only=True)
class Skill:
    name: str
    description: str
    body: str
    text: str
    """The whole of SKILL.md."""
    on_request: bool = False
    """Its author wants it used only where it is named."""

    @property
    def version(self) -> str:
        return hashlib.sha256(self.text.encode(errors="replace")).hexdigest()[:12]


class Skills(Protocol):
    """Every method may block."""

    def all(self) -> Mapping[str, Skill]: ...

    def problems(self) -> Mapping[str, str]:
        """What is wrong with each folder that could not be loaded."""

    def folder_of(self, name: str) -> Path:
        """Where it is, or would be saved."""

    def files(self, name: str) -> list[str]:
        """The paths of its other files."""

    def read(self, name: str, path: str) -> str:
        """Raises `Refusal`."""

    def save(self, skill: Skill) -> Path:
        """Write SKILL.md, whole or not at all, and return its folder. Raises `OSError`."""


def slug(name: str) -> str:
    """A name as the format wants it, which is also safe as a folder's name."""
    return "-".join(re.findall(r"[^\W_]+", name.lower()))[:LONGEST_NAME].rstrip("-")


def parse_skill(text: str, folder_name: str = "") -> Skill:
    text = re.sub("\r\n?", "\n", text.lstrip("\ufeff"))
    if len(text) > LONGEST_SKILL:
        raise BadSkill(f"is over {LONGEST_SKILL:,} characters. Move details to reference files.")
    parts = _PARTS.match(text)
    if not parts:
        raise BadSkill("must begin with name and description, between two lines of ---.")
    head = _front_matter(parts[1])
    name, description = head.get("name") or folder_name, head.get("description")
    if isinstance(name, dict | list) or not slug(str(name)):
        raise BadSkill("has no name. Add one of lowercase letters, digits and hyphens.")
    if not isinstance(description, str) or not description.strip():
        raise BadSkill("has no description. Say what the skill does and when to use it.")
    return Skill(
        name=slug(str(name)),
        description=" ".join(description.split())[:LONGEST_DESCRIPTION],
        body=parts[2].strip(),
        text=text,
        on_request=str(head.get("disable-model-invocation")).lower() == "true",
    )


def _front_matter(text: str) -> dict[str, Any]:
    from core.base.yaml_parser import BadYaml, Reading

    try:
        head = Reading(text.encode(errors="replace")).value
    except BadYaml as error:
        # Other programs take `description: Use when: …` for text, so published skills have it.
        quoted = _UNQUOTED.sub(lambda found: f"{found[1]}: {_quoted(found[2])}", text)
        try:
            head = Reading(quoted.encode(errors="replace")).value
        except BadYaml:
            raise BadSkill(f"line {error.line + 1}: {error}") from error
    return head if isinstance(head, dict) else {}


def _quoted(text: str) -> str:
    return json.dumps(" ".join(text.split()), ensure_ascii=False)


def skill_text(name: str, description: str, body: str, earlier: Skill | None = None) -> str:
    """An earlier version's other fields, such as its licence, stay as they are."""
    parts = _PARTS.match(earlier.text) if earlier else None
    head, line = parts[1] if parts else f"name: {name}\n", f"description: {_quoted(description)}\n"
    if not (earlier and earlier.description == " ".join(description.split())):
        head = re.sub(r"^[\"']?description[\"']? *:.*\n(?:[ \t].*\n|\n)*", "", head, flags=re.M)
        head += line
    return f"---\n{head}---\n\n{body.strip()}\n"
