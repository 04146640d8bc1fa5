"""Bad input ends a command with a message and an exit status, never with a traceback."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from core.base.errors import BadSetting, Refusal
from core.base.screening import show_invisible

FAILED, WRONG_USAGE = 1, 2


@contextmanager
def errors_as_exits(arguments: Sequence[str]) -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    for argument in arguments:
        if argument.encode(errors="ignore").decode() != argument:
            _exit(f"{argument!a} is not UTF-8 text. Check the terminal's encoding.", WRONG_USAGE)
    try:
        yield
    except BadSetting as error:
        _exit(str(error), WRONG_USAGE)
    except Refusal as error:
        _exit(str(error), FAILED)
    except Exception as error:
        if explanation := _message_for(error):
            _exit(explanation, FAILED)
        raise


def _message_for(error: BaseException) -> str | None:
    # Imported here because most commands that succeed never need the database's library.
    from storage.errors import StorageUnavailable, UnusableDatabase
    from storage.transaction import Erased

    match error:
        case BaseExceptionGroup():
            return _message_for(error.exceptions[0])
        case StorageUnavailable():
            return f"{error} Nothing has changed; try again."
        case UnusableDatabase():
            return str(error)
        case Erased():
            return "That content was erased. Its receipt still verifies."
        case OSError(strerror=str(reason)):
            return f"{error.filename}: {reason}." if error.filename else f"{reason}."
    return None


def _exit(message: str, status: int) -> NoReturn:
    print(show_invisible(message), file=sys.stderr)
    sys.exit(status)
