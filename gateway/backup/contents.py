"""Which of the home folder's files a backup holds: all but the live database and passing state."""

from dataclasses import dataclass, field
from pathlib import Path

from gateway.backup.archive import MANIFEST, is_backup
from gateway.environment import DATABASE_FILE, GATEWAY_LOCK
from storage.files import SCRATCH_PREFIX

BACKUPS = "backups"
DATABASE_LOGS = tuple(f"{DATABASE_FILE}-{suffix}" for suffix in ("wal", "shm", "journal"))
_NEVER = {BACKUPS, MANIFEST, GATEWAY_LOCK, *DATABASE_LOGS, "runners", "work", "lost+found"}


@dataclass
class Contents:
    files: dict[str, Path] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    """Links that lead nowhere or in a circle, sockets and the like."""


def may_be_kept(name: str) -> bool:
    """For a name at the top of the home folder."""
    return name not in _NEVER and not name.startswith(SCRATCH_PREFIX)


def contents_of(home: Path) -> Contents:
    """Links are followed, because what they lead to may be gone when the backup is needed."""
    found = Contents()

    def add(path: Path, above: tuple[Path, ...]) -> None:
        name = path.relative_to(home).as_posix()
        if path.is_file():
            found.files[name] = path
        elif path.is_dir() and not any(folder.is_relative_to(path.resolve()) for folder in above):
            for inner in sorted(path.iterdir()):
                if inner.name != "__pycache__" and not inner.name.startswith(SCRATCH_PREFIX):
                    add(inner, (*above, path.resolve()))
        else:
            found.skipped.append(name)

    for path in sorted(home.iterdir()):
        if path.name != DATABASE_FILE and may_be_kept(path.name) and not is_backup(path):
            add(path, (home.resolve(),))
    return found
