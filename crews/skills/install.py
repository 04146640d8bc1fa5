"""Finds the skills in a folder or a repository, scans them, and installs them."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from core.base.errors import Refusal
from core.contracts.skills import SKILL_FILE, BadSkill, Skill
from core.knowledge.skills.scanner import scan
from crews.skills.git import fetch, is_git_url
from crews.skills.store import LARGEST_FILE, MOST_FILES, SkillStore, files_in, load_skill, text_of

_MOST_FOLDERS = 5000
_PROGRAMS = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe")


@dataclass(frozen=True)
class Candidate:
    skill: Skill
    folder: Path
    findings: list[str]


@dataclass(frozen=True)
class Offer:
    candidates: list[Candidate]
    broken: list[str]
    left_out: list[str]
    """Links, submodules and files that are too large."""


@contextmanager
def offered_by(source: str) -> Iterator[Offer]:
    """The folders are private copies, so what is added is exactly what was scanned."""
    with TemporaryDirectory() as scratch:
        root, left_out = (
            fetch(source, Path(scratch)) if is_git_url(source) else (_local(source), [])
        )
        offer = Offer([], [], left_out)
        for number, folder in enumerate(_skill_folders(root)):
            copy = Path(scratch, "copies", str(number), folder.name)
            try:
                offer.left_out.extend(_copy(folder, copy))
                offer.candidates.append(Candidate(load_skill(copy), copy, findings_in(copy)))
            except BadSkill as error:
                offer.broken.append(f"{folder.name}/{SKILL_FILE} {error}")
            except OSError as error:
                offer.broken.append(f"{folder.name} cannot be read: {error.strerror}.")
        if not (offer.candidates or offer.broken):
            raise Refusal(f"There is no {SKILL_FILE} there. A skill is a folder with that file.")
        yield offer


def _local(source: str) -> Path:
    path = Path(source).expanduser().resolve()
    folder = path.parent if path.name == SKILL_FILE else path
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises if access is denied)
        raise Refusal("That is neither a folder nor a git URL, such as https://host/team/skills.")
    return folder


def _skill_folders(root: Path) -> Iterator[Path]:
    for number, (parent, folders, names) in enumerate(os.walk(root)):
        if number > _MOST_FOLDERS:
            raise Refusal("That holds too many folders to search. Name the skill's own folder.")
        folders[:] = sorted(name for name in folders if name not in (".git", "node_modules"))
        if SKILL_FILE in names:
            folders.clear()
            yield Path(parent)


def _copy(folder: Path, to: Path) -> list[str]:
    """Returns what was left out. No copy is executable."""
    files = files_in(folder)
    if len(files) > MOST_FILES:
        raise BadSkill(f"comes with more than {MOST_FILES:,} files. Remove those it does not need.")
    left_out = [path for path in folder.rglob("[!.]*") if path.is_symlink()]
    to.mkdir(parents=True)
    for name in files:
        if (folder / name).stat().st_size > LARGEST_FILE:
            left_out.append(folder / name)
        else:
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, to / name)
    return [path.relative_to(folder.parent).as_posix() for path in left_out]


def findings_in(folder: Path) -> list[str]:
    findings = []
    for name in files_in(folder):
        with suppress(OSError), (folder / name).open("rb") as file:
            if (head := file.read(64)).startswith(_PROGRAMS) and b"\0" in head:
                findings.append(f"{name} is a compiled program, which cannot be scanned.")
        with suppress(BadSkill):
            findings += [f"{name} holds {found}." for found in scan(text_of(folder / name))]
    return findings


def install(store: SkillStore, candidate: Candidate) -> None:
    """It arrives by a rename, so that a running gateway never reads half a skill."""
    target = store.folder_of(candidate.skill.name)
    staged = store.folder / f".{secrets.token_hex(8)}"
    try:
        shutil.copytree(candidate.folder, staged)
        if os.path.lexists(target):
            remove(target)
        staged.rename(target)
    except OSError as error:
        raise Refusal(f"{store.folder} cannot be written: {error.strerror}.") from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)


def remove(folder: Path) -> None:
    renamed = folder.rename(folder.with_name(f".{secrets.token_hex(8)}"))
    if renamed.is_symlink() or renamed.is_file():
        renamed.unlink()
    else:
        shutil.rmtree(renamed)
