"""Finds the skills in a folder or a git repository, scans them, and installs them.

A repository is never checked out, because that would run filters and hooks, and make links.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import gettempdir

from core.base.errors import Refusal
from core.base.paths import expanded
from core.base.scratch import scratch_folder
from core.contracts.skills import SKILL_FILE, BadSkill, Skill
from core.knowledge.skills.scanner import scan
from crews.skills.store import (
    LARGEST_FILE,
    MOST_FILES,
    SkillStore,
    files_in,
    is_content,
    load_skill,
    read_text,
)

_MOST_FOLDERS = 5000
_PROGRAMS = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe")

_URL = re.compile(r"(?:https?|ssh|file)://\S|\w[\w.-]*@[\w.-]+:\S")
_FOLDER_PAGE = re.compile(r"(https://[^/]+/[^/]+/[^/]+?)(?:/-)?/tree/([^/]+)/?(.*)")
_SECONDS = 120
_MOST_BYTES = 200_000_000
_PLAIN_FILE = ("100644", "100755")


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
def offered_by(source: str, home: Path) -> Iterator[Offer]:
    """The folders are private copies, so what is added is exactly what was scanned."""
    with scratch_folder(Path(gettempdir()), home) as scratch:
        root, left_out = fetch(source, scratch) if is_git_url(source) else (_local(source), [])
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
    path = expanded(source).resolve()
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
            findings += [f"{name} holds {found}." for found in scan(read_text(folder / name).text)]
    return findings


def install(store: SkillStore, candidate: Candidate) -> None:
    """It arrives by a rename, so that a running gateway never reads half a skill."""
    target = store.folder_of(candidate.skill.name)
    try:
        store.folder.mkdir(parents=True, exist_ok=True)
        with scratch_folder(store.folder, store.folder.parent) as aside:
            shutil.copytree(candidate.folder, aside / "new")
            if os.path.lexists(target):
                target.rename(aside / "old")
            (aside / "new").rename(target)
    except OSError as error:
        raise Refusal(f"{store.folder} cannot be written: {error.strerror}.") from error


def remove(folder: Path) -> None:
    with scratch_folder(folder.parent, folder.parent.parent) as aside:
        folder.rename(aside / "old")


def is_git_url(source: str) -> bool:
    return _URL.match(source) is not None


def split_url(source: str) -> tuple[str, str, str]:
    """The repository, a branch or tag, and a folder: from URL#REF, or a folder's web page."""
    url, _, ref = source.partition("#")
    page = _FOLDER_PAGE.fullmatch(url)
    return (page[1], page[2], page[3].rstrip("/")) if page else (url, ref, "")


def fetch(source: str, scratch: Path) -> tuple[Path, list[str]]:
    """The folder that was asked for, and the paths of what was left out of it."""
    url, ref, folder = split_url(source)
    bare = scratch / "objects.git"
    branch = [f"--branch={ref}"] if ref else []
    _git(
        scratch, "clone", "--bare", "--quiet", "--depth=1", "--template=", *branch, "--", url, bare
    )
    wanted, left_out, size = {}, [], 0
    listed = _git(bare, "ls-tree", "-r", "-l", "-z", "HEAD").decode(errors="replace")
    for entry in filter(None, listed.split("\0")):
        details, _, name = entry.partition("\t")
        (mode, _, object_id, length), path = details.split(), PurePosixPath(name)
        if path.is_relative_to(folder) and not path.is_absolute() and _is_wanted(path):
            if mode in _PLAIN_FILE and int(length) <= LARGEST_FILE:
                wanted[path], size = (object_id, int(length)), size + int(length)
            else:
                left_out.append(path.relative_to(folder).as_posix())
    if size > _MOST_BYTES:
        raise Refusal("That repository is too large. Clone it, and add the one skill's folder.")
    # A skill at the top of a repository may take its name from the folder.
    root = scratch / "files" / (PurePosixPath(url).stem.lstrip(".") or "skill")
    ids = "".join(f"{object_id}\n" for object_id, _ in wanted.values())
    objects, at = _git(bare, "cat-file", "--batch", given=ids.encode()), 0
    (root / folder).mkdir(parents=True)
    for path, (_, length_of_file) in wanted.items():
        start = objects.index(b"\n", at) + 1
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(objects[start : start + length_of_file])
        at = start + length_of_file + 1
    return root / folder, left_out


def _is_wanted(path: PurePosixPath) -> bool:
    """Skills are often published under a hidden folder, such as .agents/skills."""
    outside = {"..", ".git"} & {part.lower() for part in path.parts}
    return not outside and is_content(path.name)


def _git(where: Path, *arguments: str | Path, given: bytes = b"") -> bytes:
    if shutil.which("git") is None:
        raise Refusal("git is not installed. Install it, or add a downloaded folder instead.")
    guarded = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "http:https:ssh:file"}
    try:
        done = subprocess.run(
            ["git", "-c", f"core.hooksPath={os.devnull}", f"--git-dir={where}", *arguments],
            input=given,
            capture_output=True,
            env=os.environ | guarded,
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"git took over {_SECONDS} s, so nothing was added. Try again.") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["no reason given"]
        cause = next((line for line in lines if line.startswith("fatal")), lines[-1])
        cause = re.sub(r"://[^/\s]*@", "://", cause).removeprefix("fatal: ").rstrip(".")
        raise Refusal(f"git could not read that repository: {cause}. Check the URL and the branch.")
    return done.stdout
