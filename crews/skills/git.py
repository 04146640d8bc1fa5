"""Gets the files of a git repository without checking it out.

A checkout would run filters and hooks, and make links. Reading the objects does none of that.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path, PurePosixPath

from core.base.errors import Refusal
from crews.skills.store import LARGEST_FILE, is_content

_URL = re.compile(r"(?:https?|ssh|file)://\S|\w[\w.-]*@[\w.-]+:\S")
_FOLDER_PAGE = re.compile(r"(https://[^/]+/[^/]+/[^/]+?)(?:/-)?/tree/([^/]+)/?(.*)")
_SECONDS = 120
_MOST_BYTES = 200_000_000
_PLAIN_FILE = ("100644", "100755")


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
