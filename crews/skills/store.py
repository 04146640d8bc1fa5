"""The skills in the home folder, read again when they change. A broken one hides only itself.

Links are never followed, so a skill cannot reach a file outside itself.
"""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from core.base.decoding import Decoded, NotText, decode
from core.base.errors import Refusal
from core.base.files import FileVersion, file_version
from core.base.scratch import scratch_folder
from core.base.wording import listing
from core.contracts.skills import SKILL_FILE, BadSkill, Skill, parse_skill

log = logging.getLogger(__name__)

Versions = dict[str, FileVersion]
LARGEST_FILE = 5_000_000
MOST_FILES = 1000
_NOT_CONTENT = ("node_modules", "__pycache__", "__MACOSX")


@dataclass(frozen=True)
class _Contents:
    versions: Versions = field(default_factory=dict)
    skills: dict[str, Skill] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


class SkillStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._contents = _Contents()

    def all(self) -> Mapping[str, Skill]:
        return self._current().skills

    def problems(self) -> Mapping[str, str]:
        return self._current().problems

    def folder_of(self, name: str) -> Path:
        return self._current().folders.get(name, self.folder / name)

    def files(self, name: str) -> list[str]:
        return [path for path in files_in(self.folder_of(name)) if path != SKILL_FILE]

    def read(self, name: str, path: str) -> str:
        files = self.files(name)
        # Published skills often write FORMS.md for forms.md.
        alike = [file for file in files if file.lower() == path.lower()]
        if not alike:
            others = f"It has {listing(files[:30])}." if files else "It has no other files."
            raise Refusal(f"The skill {name} has no file {path}. {others}")
        try:
            file = read_text(self.folder_of(name) / (path if path in alike else alike[0]))
        except BadSkill as error:
            raise Refusal(f"{path} {error}") from error
        return f"{file.text}\n\n({file.note})" if file.note else file.text

    def save(self, skill: Skill) -> Path:
        folder = self.folder_of(skill.name)
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder, self.folder.parent) as aside:
            unfinished = aside / "new"
            with unfinished.open("wb") as file:
                file.write(skill.text.encode(errors="replace"))
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(folder / SKILL_FILE)
        return folder

    def _current(self) -> _Contents:
        try:
            with os.scandir(self.folder) as entries:
                names = sorted(e.name for e in entries if is_content(e.name) and e.is_dir())
        except FileNotFoundError:
            names = []
        except OSError as error:
            problem = f"{self.folder.name}/ cannot be read: {error.strerror}."
            return _Contents(problems={self.folder.name: problem})
        versions = {
            name: file_version(self.folder / name / SKILL_FILE, follow_symlinks=False)
            for name in names
        }
        if versions != self._contents.versions:
            self._contents = self._load(versions)
        return self._contents

    def _load(self, versions: Versions) -> _Contents:
        contents = _Contents(versions)
        for name in versions:
            try:
                skill = load_skill(self.folder / name)
                if other := contents.folders.get(skill.name):
                    raise BadSkill(f"has the same name as the one in {other.name}/. Keep one.")
            except BadSkill as error:
                contents.problems[name] = f"{name}/{SKILL_FILE} {error}"
            else:
                contents.skills[skill.name] = skill
                contents.folders[skill.name] = self.folder / name
        return contents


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


def read_text(path: Path) -> Decoded:
    """Raises `BadSkill`."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise BadSkill(f"is larger than {LARGEST_FILE // 1_000_000} MB. Shorten it.")
        decoded = decode(path.read_bytes())
        return replace(decoded, text=decoded.text.replace("\0", ""))
    except NotText:
        raise BadSkill("is not text. Only text can be read.") from None
    except OSError as error:
        raise BadSkill(f"cannot be read: {error.strerror}.") from error


def load_skill(folder: Path) -> Skill:
    """Raises `BadSkill`."""
    if not is_plain_file(folder / SKILL_FILE):
        raise BadSkill("is missing, or is a link. Put the file itself into the folder.")
    file = read_text(folder / SKILL_FILE)
    if file.note:
        log.warning("%s/%s: %s", folder.name, SKILL_FILE, file.note)
    return parse_skill(file.text, folder.name)
