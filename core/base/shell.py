"""Splits a shell command into the simple commands that it runs, in linear time.

Only plain words joined by `;`, `&&`, `||`, `|`, `&` and newlines are read with certainty. Anything
else is cut roughly, which is good enough to forbid a command and never to allow one.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

_SHELLS = {"sh", "bash", "zsh", "dash"}
_SYSTEM_SHELLS = {folder + name for folder in ("", "/bin/", "/usr/bin/") for name in _SHELLS}
_KEYWORDS = {
    *("if", "then", "elif", "else", "fi", "for", "while", "until", "do", "done", "case", "esac"),
    *("select", "function", "coproc", "repeat", "foreach", "time", "!", "{", "}", "[[", "]]"),
}
_RUNNERS = {
    *("sudo", "doas", "su", "env", "command", "builtin", "exec", "eval", "nohup", "nice", "ionice"),
    *("timeout", "xargs", "watch", "setsid", "stdbuf", "flock", "busybox", "noglob", "trap", "ssh"),
    *("ksh", "fish", *_SHELLS, *_KEYWORDS),
}
"""They run a command that stands among their own arguments."""
_RUNNERS_WORDS = 8
_DEEPEST = 3

# A dollar sign stands for itself only where no shell takes what follows for an expansion.
_PIECE = (
    r"""[^\s\x00-\x1f\x7f'"\\$`;&|<>()]++|'[^']*+'|\\[^\n]"""
    r"""|"(?:[^"\\$`]++|\\[^\n]|\$(?=[ "|]))*+\""""
)
_TOKEN = re.compile(
    rf"""(?P<gap>[ \t](?:[ \t]|\\\n)*+)
    | (?P<operator>&&|\|\||\|&|[;|\n]|&(?!>))
    | (?P<silencer>(?:[12]?>&[12]|[12]?>>?[ ]?/dev/null|<[ ]?/dev/null)(?=[ \t\n;&|]|\Z))
    | (?P<word>(?!\#)(?:{_PIECE})++)""",
    re.X,
)
_PIECES = re.compile(_PIECE)
_ESCAPE_IN_QUOTES = re.compile(r"""\\(["\\$`])""")
_ASSIGNMENT = re.compile(r"\w++(?:\+?=|\[)")
_PLAIN_FLAGS = re.compile(r"(?:-[leux]++ )*+-[leux]*+c[leux]*+")
_ROUGH_CUT = re.compile(r"[;&|\n()`]|\s-(?:exec|execdir|ok|okdir)\s")
_ROUGH_REDIRECTION = re.compile(r"(?:(?<!\S)\d{1,3})?[<>]++&?[ \t]*+[^\s<>;&|()`]*+")
_ROUGH_QUOTING = re.compile(r"""\\\n|\$(?=['"])|['"\\]""")


@dataclass(frozen=True)
class Split:
    commands: tuple[str, ...]
    """Every simple command, without needless quotes and spaces. Empty if that is not certain."""
    readings: tuple[str, ...]
    """All that it may run: those too, and `rm x` for `sudo /bin/rm x` or `echo $(rm x)`."""


class _Uncertain(Exception):
    pass


@dataclass(frozen=True)
class _Word:
    value: str
    spelling: str


def split(script: str) -> Split:
    try:
        found = list(_simple_commands(script, 0))
    except _Uncertain:
        return Split((), tuple(dict.fromkeys(_rough_readings(script))))
    commands, readings = [], []
    for command in found:
        words, spelled = [word.value for word in command], " ".join(w.spelling for w in command)
        readings += [spelled, *_from_its_name(words)]
        if not _only_wraps(command):
            commands.append(spelled)
            if _name(words[0]) in _RUNNERS or _name(words[0]) == "find":
                readings += _rough_readings(" ".join(words))
    return Split(tuple(dict.fromkeys(commands)), tuple(dict.fromkeys(readings)))


def _simple_commands(script: str, depth: int) -> Iterator[list[_Word]]:
    words: list[_Word] = []
    at, needs_more = 0, True
    while at < len(script):
        if (token := _TOKEN.match(script, at)) is None:
            raise _Uncertain
        at = token.end()
        if token["word"]:
            words.append(_word(token["word"]))
        elif token["operator"] and words:
            yield from _unwrapped(words, depth)
            words, needs_more = [], token["operator"] not in (";", "&", "\n")
        elif token["operator"] not in (None, "\n"):
            raise _Uncertain
    if words:
        yield from _unwrapped(words, depth)
    elif needs_more:
        raise _Uncertain


def _word(source: str) -> _Word:
    pieces = _PIECES.findall(source)
    bare = "".join(piece for piece in pieces if piece[0] not in "'\"\\")
    if "{" in bare and ("," in bare or ".." in bare):
        raise _Uncertain
    value = "".join(map(_unquoted, pieces))
    plain = shlex.quote(value)
    return _Word(value, source if len(pieces) == 1 and plain != value else plain)


def _unquoted(piece: str) -> str:
    if piece[0] == '"':
        return _ESCAPE_IN_QUOTES.sub(r"\1", piece[1:-1])
    return {"'": piece[1:-1], "\\": piece[1:]}.get(piece[0], piece)


def _unwrapped(command: list[_Word], depth: int) -> Iterator[list[_Word]]:
    """`bash -lc SCRIPT` runs what the script does."""
    program, *arguments = words = [word.value for word in command]
    if not program or program in _KEYWORDS or _ASSIGNMENT.match(program) or {*program} & {*"*?["}:
        raise _Uncertain
    if _only_wraps(command) and depth < _DEEPEST:
        yield command
        yield from _simple_commands(arguments[-1], depth + 1)
        return
    if _name(program) in _RUNNERS:
        names = set(map(_name, words))
        has_script = names & _SHELLS and any(map(_is_script_flag, arguments))
        if has_script or names & {"eval", "trap"}:
            raise _Uncertain
    yield command


def _only_wraps(command: list[_Word]) -> bool:
    flags = " ".join(word.value for word in command[1:-1])
    return command[0].value in _SYSTEM_SHELLS and _PLAIN_FLAGS.fullmatch(flags) is not None


def _is_script_flag(word: str) -> bool:
    return word.startswith("-") and word[1:].isalpha() and "c" in word


def _name(program: str) -> str:
    return program.rpartition("/")[2]


def _from_its_name(words: list[str]) -> list[str]:
    return [" ".join(words), " ".join([_name(words[0]), *words[1:]])]


def _rough_readings(script: str) -> Iterator[str]:
    unquoted = _ROUGH_QUOTING.sub("", script)
    yield from filter(None, map(str.strip, _ROUGH_CUT.split(script)))
    for piece in _ROUGH_CUT.split(_ROUGH_REDIRECTION.sub(" ", unquoted)):
        words = piece.split()
        start = next((at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)), None)
        if start is not None:
            # Which of a runner's words are its options, and which its command, only it knows.
            is_open = start > 0 or _name(words[start]) in _RUNNERS
            for at in range(start, min(len(words), start + 1 + _RUNNERS_WORDS * is_open)):
                yield from _from_its_name(words[at:])
