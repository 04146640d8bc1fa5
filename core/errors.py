"""Errors whose message is written for a person: it names the cause and the remedy."""

import shlex
import sys


class Refusal(Exception):
    """The act is not allowed or not possible. Nothing has changed."""


class BadSetting(Exception):
    """A setting is wrong, and trying again will not help until someone corrects it."""


def needs_extra(what: str, extra: str) -> str:
    # This very Python has Countersign already, so its pip adds only what the extra lists.
    command = shlex.join([sys.executable, "-m", "pip", "install", f"countersign-gateway[{extra}]"])
    return f"{what} needs the {extra} extra. Add it with `{command}`."
