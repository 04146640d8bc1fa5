"""`knowledge_search`: the team's own files as passages, ranked with BM25.

A file is read again when it changes.
"""

import asyncio
import math
import os
import re
import stat
import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from core.base.codec import Json
from core.base.decoding import well_formed
from core.base.files import FileVersion
from core.contracts.tools import Tool, ToolContext, ToolFailed
from core.knowledge.terms import terms_in
from crews.tools.documents.document import MAX_FILE_BYTES, Document, Unreadable, check_size
from crews.tools.documents.reader import read_document
from crews.tools.schemas import STRING, arguments_of, array_of, object_of, strings, text_up_to

PASSAGE_CHARACTERS = 1200
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_HEADING = re.compile(r"(#{1,6}) +(\S.{0,200})")

MAX_FILES = 5000
MAX_TOTAL_CHARACTERS = 20_000_000
READING_SECONDS = 60
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


MAX_PASSAGES = 8
# A folder this small goes to the model whole: a customer seldom uses the policy's words.
SMALL_FOLDER_CHARACTERS = 10_000


@dataclass(frozen=True, slots=True)
class Passage:
    file: str
    heading: str
    text: str
    terms: tuple[str, ...]
    notes: tuple[str, ...]
    """What was left out or guessed when the file was read."""


def split(file: str, document: Document) -> list[Passage]:
    passages = []
    for heading, section in _sections(document.text):
        # Rows mean little without the names of their columns.
        columns = section.partition("\n")[0][:300] if document.kind in ("csv", "xlsx") else ""
        for number, piece in enumerate(_pieces(section)):
            text = f"{columns}\n{piece}" if columns and number else piece
            # The heading counts twice, because it says what the whole passage is about.
            words = f"{file.rpartition('.')[0]} {heading} {heading} {text}"
            passages.append(Passage(file, heading, text, tuple(terms_in(words)), document.notes))
    return passages


def rank(passages: Sequence[Passage], query: str) -> list[tuple[int, float]]:
    """Each passage's place in `passages` and its score, best first."""
    wanted = set(terms_in(query))
    matches = [Counter(filter(wanted.__contains__, passage.terms)) for passage in passages]
    spread = Counter(term for found in matches for term in found)
    rarity = {t: math.log(1 + (len(passages) - n + 0.5) / (n + 0.5)) for t, n in spread.items()}
    mean_length = sum(len(passage.terms) for passage in passages) / max(1, len(passages)) or 1

    def score(passage: Passage, found: Counter[str]) -> float:
        length = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(passage.terms) / mean_length
        return sum(rarity[term] * n / (n + _SATURATION * length) for term, n in found.items())

    return sorted(enumerate(map(score, passages, matches)), key=lambda entry: -entry[1])


def _sections(text: str) -> Iterator[tuple[str, str]]:
    """Each stretch of text with the headings above it. A heading with nothing below is text."""
    trail: dict[int, str] = {}
    lines: list[str] = []
    fenced = False
    for line in [*text.split("\n"), None]:
        fenced ^= line is not None and line.startswith("```")
        heading = None if line is None or fenced else _HEADING.fullmatch(line.rstrip())
        if line is not None and not heading:
            lines.append(line)
            continue
        level = len(heading[1]) if heading else 0
        body = "\n".join(lines).strip()
        if not body and trail and level <= max(trail):
            body = trail[max(trail)]
        if body:
            yield " > ".join(trail.values()), body
        lines = []
        if heading:
            trail = {above: title for above, title in trail.items() if above < level}
            trail[level] = heading[2]


def _pieces(text: str, separators: tuple[str, ...] = ("\n\n", "\n")) -> list[str]:
    if len(text) <= PASSAGE_CHARACTERS:
        return [text] if text.strip() else []
    if not separators:
        return textwrap.wrap(text, PASSAGE_CHARACTERS)
    pieces: list[str] = []
    for part in text.split(separators[0]):
        for piece in _pieces(part, separators[1:]):
            if pieces and len(pieces[-1]) + len(separators[0]) + len(piece) <= PASSAGE_CHARACTERS:
                pieces[-1] += separators[0] + piece
            else:
                pieces.append(piece)
    return pieces


@dataclass(frozen=True)
class _Entry:
    version: FileVersion
    passages: list[Passage]
    characters: int = 0
    problem: str = ""


class DocumentIndex:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: dict[str, _Entry] = {}
        self._reading = asyncio.Lock()

    async def contents(self) -> tuple[list[Passage], dict[str, str]]:
        """Every passage, in the order of the files, and why each missing file is missing."""
        stop_at = time.monotonic() + READING_SECONDS
        async with self._reading:
            versions, problems = await asyncio.to_thread(_scan, self._folder)
            self._entries = {n: e for n, e in self._entries.items() if versions.get(n) == e.version}
            passages: list[Passage] = []
            characters = 0
            for name, version in versions.items():
                if characters > MAX_TOTAL_CHARACTERS:
                    problems[name] = (
                        f"was left out: the folder has more than {MAX_TOTAL_CHARACTERS:,} "
                        "characters. Remove what is out of date."
                    )
                    continue
                if name not in self._entries:
                    if time.monotonic() > stop_at:
                        problems[name] = "has not been read yet. The next search goes on with it."
                        continue
                    self._entries[name] = await self._read(name, version)
                entry = self._entries[name]
                passages += entry.passages
                characters += entry.characters
                if entry.problem:
                    problems[name] = entry.problem
        return passages, {
            well_formed(n): f"{well_formed(n)} {why}" for n, why in sorted(problems.items())
        }

    async def _read(self, name: str, version: FileVersion) -> _Entry:
        try:
            document = await read_document(
                name, await asyncio.to_thread(_load, self._folder / name)
            )
        except Unreadable as error:
            return _Entry(version, [], problem=str(error))
        if document.kind == "image":
            return _Entry(version, [], problem="is an image. Add its content as text.")
        passages = await asyncio.to_thread(split, well_formed(name), document)
        return _Entry(version, passages, len(document.text))


def _scan(folder: Path) -> tuple[dict[str, FileVersion], dict[str, str]]:
    root = folder.resolve()
    paths = list(islice(_walk(root), MAX_FILES + 1)) if root.is_dir() else []
    if len(paths) > MAX_FILES:
        raise ToolFailed(
            f"{folder.name}/ has more than {MAX_FILES:,} files. Remove what is out of date."
        )
    versions: dict[str, FileVersion] = {}
    problems = {}
    for path in paths:
        name = path.relative_to(root).as_posix()
        try:
            versions[name] = _version(path, root)
        except Unreadable as error:
            problems[name] = str(error)
    return versions, problems


def _walk(path: Path) -> Iterator[Path]:
    """Every file and link below `path`, and each folder that cannot be listed."""
    try:
        children = sorted(path.iterdir())
    except OSError:
        yield path
        return
    for child in children:
        if child.name.startswith((".", "~$")) or child.name.lower() in _SYSTEM_FILES:
            continue
        yield from _walk(child) if child.is_dir() and not child.is_symlink() else [child]


def _version(path: Path, root: Path) -> FileVersion:
    if not Path(os.path.realpath(path)).is_relative_to(root):
        raise Unreadable("is a link to something outside the folder. Copy it in instead.")
    try:
        status = path.stat()
    except OSError as error:
        raise _cannot_open(error) from error
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("is neither a file nor a folder that can be listed. Check or remove it.")
    check_size(status.st_size)
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _load(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _cannot_open(error) from error


def _cannot_open(error: OSError) -> Unreadable:
    return Unreadable(f"cannot be opened ({error.strerror}). Check it and its permissions.")


def knowledge_search(folder: Path) -> Tool:
    index = DocumentIndex(folder)

    async def run(context: ToolContext, arguments: Json) -> Json:
        passages, unreadable = await index.contents()
        chosen = await asyncio.to_thread(_choose, passages, arguments["query"])
        notes = (f"{p.file}: {note}" for _, p in chosen for note in p.notes)
        note = " ".join(dict.fromkeys(notes))
        if not passages:
            note = f"There is nothing to search. Put the team's documents in {folder.name}/."
        elif not chosen:
            note = "No passage has any of these words. Try others that the team might use."
        return {
            "note": note,
            "unreadable": [{"file": file, "reason": why} for file, why in unreadable.items()],
            "passages": [
                {"id": f"P{number}", "file": p.file, "heading": p.heading, "text": p.text}
                for number, p in chosen
            ],
        }

    return Tool(
        name="knowledge_search",
        description="Search the team's own documents, such as policies and manuals. "
        "Gives the best passages first, each with an id to cite.",
        arguments=arguments_of(query=text_up_to(200_000)),
        result=object_of(
            note=STRING,
            unreadable=array_of(object_of(**strings("file", "reason"))),
            passages=array_of(object_of(**strings("id", "file", "heading", "text"))),
        ),
        run=run,
        repeatable=True,
        timeout=240,
    )


def _choose(passages: list[Passage], query: str) -> list[tuple[int, Passage]]:
    """Numbered by their place in the folder, so that two searches agree on what P3 is."""
    ranked = rank(passages, query)
    size = sum(len(p.file) + len(p.heading) + len(p.text) for p in passages)
    if size > SMALL_FOLDER_CHARACTERS:
        ranked = [(place, score) for place, score in ranked[:MAX_PASSAGES] if score]
    return [(place + 1, passages[place]) for place, _ in ranked]
