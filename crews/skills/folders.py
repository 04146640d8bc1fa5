"""One skill's folder. Links are never followed, so a skill cannot reach a file outside itself."""

import os
from pathlib import Path

from core.base.decoding import NotText, decode
from core.contracts.skills import SKILL_FILE, BadSkill, Skill, parse_skill

LARGEST_FILE = 5_000_000
MOST_FILES = 1000
_NOT_CONTENT = ("node_modules", "__pycache__", "__MACOSX")


def is_content(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_CONTENT


def files_in(folder: Path) -> list[str]:
    """Its plain files, as paths from the folder. It stops after one more than `MOST_FILES`."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(filter(is_content, folders))
        for path in (Path(parent, name) for name in sorted(filter(is_content, names))):
            if is_plain_file(path):
                found.append(path.relative_to(folder).as_posix())
            if len(found) > MOST_FILES:
                return found
    return found


def is_plain_file(path: Path) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)  # noqa: PTH113, PTH114 (never raise)


def text_of(path: Path) -> str:
    """Raises `BadSkill`."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise BadSkill(f"is larger than {LARGEST_FILE // 1_000_000} MB. Shorten it.")
        return decode(path.read_bytes()).text
    except NotText:
        raise BadSkill("is not text. Only text can be read.") from None
    except OSError as error:
        raise BadSkill(f"cannot be read: {error.strerror}.") from error


def load_skill(folder: Path) -> Skill:
    """Raises `BadSkill`."""
    if not is_plain_file(folder / SKILL_FILE):
        raise BadSkill("is missing, or is a link. Put the file itself into the folder.")
    return parse_skill(text_of(folder / SKILL_FILE), folder.name)
