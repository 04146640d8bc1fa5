"""The skills in the home folder, read again when they change. A broken one hides only itself."""

import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from core.base.errors import Refusal
from core.base.wording import listing
from core.contracts.skills import SKILL_FILE, BadSkill, Skill
from crews.skills.folders import files_in, is_content, load_skill, text_of

Stamps = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class _Contents:
    stamps: Stamps = field(default_factory=dict)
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
            return text_of(self.folder_of(name) / (path if path in alike else alike[0]))
        except BadSkill as error:
            raise Refusal(f"{path} {error}") from error

    def save(self, skill: Skill) -> Path:
        folder = self.folder_of(skill.name)
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = folder / f".{secrets.token_hex(8)}"
        try:
            with unfinished.open("wb") as file:
                file.write(skill.text.encode(errors="replace"))
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(folder / SKILL_FILE)
        finally:
            unfinished.unlink(missing_ok=True)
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
        stamps = {name: _stamp(self.folder / name / SKILL_FILE) for name in names}
        if stamps != self._contents.stamps:
            self._contents = self._load(stamps)
        return self._contents

    def _load(self, stamps: Stamps) -> _Contents:
        contents = _Contents(stamps)
        for name in stamps:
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


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        found = path.lstat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
