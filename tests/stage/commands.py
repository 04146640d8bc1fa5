"""How a method becomes a command, and how words become a call of it."""

import argparse
import inspect
from pathlib import Path


class Mistake(Exception):
    """Its message names the cause and the remedy."""

    def __init__(self, message, status=2):
        super().__init__(message)
        self.status = status


class _Parser(argparse.ArgumentParser):
    def error(self, message):
        raise Mistake(f"{self.prog}: {message}\n{self.format_usage()}")


def argument(*names, **options):
    return names, options


LIMIT = argument("--limit", type=float, default=60, metavar="SECONDS", help="default: 60")


def command(*arguments):
    """The method gets the parsed arguments and returns what to print. Its docstring is the help."""

    def mark(method):
        about = inspect.getdoc(method)
        method.parser = _Parser(prog=method.__name__, description=about, add_help=False)
        method.parser.formatter_class = argparse.RawDescriptionHelpFormatter
        for names, options in arguments:
            method.parser.add_argument(*names, **options)
        return method

    return mark


class Given(argparse.Namespace):
    """A command's arguments, beside what the client sent: words, stdin, cwd and at_prompt."""

    def text_of(self, word):
        return self.stdin.removesuffix("\n") if word == "-" else word

    def bytes_of(self, name):
        return self.stdin.encode() if name == "-" else self.path_of(name).read_bytes()

    def path_of(self, name):
        return Path(self.cwd, name) if name[:1] != "~" else Path(name).expanduser()


def numbered(items, word, letter, listing):
    """The item that a word such as m4, or just 4, refers to."""
    digits = word.removeprefix(letter)
    if not (digits.isdecimal() and 1 <= int(digits) <= len(items)):
        raise Mistake(f"There is no {word}. Give a number such as {letter}1, from `{listing}`.")
    return items[int(digits) - 1]


class Commands:
    def __init__(self, groups):
        self.groups = {
            title: {name: getattr(owner, name) for name in _names(owner)}
            for title, owner in groups.items()
        }
        self.methods = {name: each for g in self.groups.values() for name, each in g.items()}

    def overview(self):
        lines = []
        for title, methods in self.groups.items():
            lines += ["", title]
            lines += [f"  {name:12}{m.__doc__.splitlines()[0]}" for name, m in methods.items()]
        ending = "`help COMMAND` gives its arguments. A text or file named - is standard input."
        return "\n".join([*lines[1:], "", ending])

    async def run(self, order):
        name, *words = order["words"]
        if name in ("help", "--help", "-h"):
            return self._method(words[0]).parser.format_help() if words else self.overview()
        method, given = self._method(name), Given(**order)
        if name == "countersign":
            return await method(given)
        if words[-1:] in (["--help"], ["-h"]):
            return method.parser.format_help()
        return await method(method.parser.parse_intermixed_args(words, given))

    def _method(self, name):
        if name not in self.methods:
            raise Mistake(f"{name} is not a command. Use help, {', '.join(self.methods)}.")
        return self.methods[name]


def _names(owner):
    return [name for name, member in vars(type(owner)).items() if hasattr(member, "parser")]
