"""Logging. Every line passes the masker, tracebacks included."""

import json
import logging
import os
import sys
from collections.abc import Mapping
from datetime import UTC, datetime

from core.base.errors import BadSetting
from core.base.masking import Masker
from core.base.screening import show_invisible
from core.base.wording import listing
from core.runtime.jobs import WORKING_ON

_OURS = ("adapters", "core", "crews", "gateway", "storage")
_LEVELS = ("debug", "info", "warning", "error")
_DIM, _CYAN, _YELLOW, _RED = "2", "36", "33", "31"


def _subject(record: logging.LogRecord) -> str:
    """The id of the mission, or of whatever else the job at hand works on."""
    return str(getattr(record, "subject", "") or WORKING_ON.get())


class _Lines(logging.Formatter):
    def __init__(self, masker: Masker, coloured: bool) -> None:
        super().__init__("%(message)s", "%H:%M:%S")
        self._masker = masker
        self._coloured = coloured

    def format(self, record: logging.LogRecord) -> str:
        parts = [self._paint(_DIM, self.formatTime(record, self.datefmt))]
        if subject := _subject(record):
            parts.append(self._paint(_CYAN, f"[{subject}]"))
        if record.levelno != logging.INFO:
            colour = {logging.DEBUG: _DIM, logging.WARNING: _YELLOW}.get(record.levelno, _RED)
            parts.append(self._paint(colour, f"{record.levelname.lower()}:"))
        text = show_invisible(self._masker.mask(super().format(record)))
        # Indented, quoted text cannot pass for a line of ours.
        return " ".join([*parts, text.replace("\n", "\n    ")])

    def _paint(self, colour: str, text: str) -> str:
        return f"\x1b[{colour}m{text}\x1b[0m" if self._coloured else text


class _JsonLines(logging.Formatter):
    def __init__(self, masker: Masker) -> None:
        super().__init__()
        self._masker = masker

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "mission": _subject(record) or None,
            "message": self._masker.mask(record.getMessage()),
        }
        if record.exc_info:
            line["traceback"] = self._masker.mask(self.formatException(record.exc_info))
        return json.dumps(line)


def wants_json(env: Mapping[str, str]) -> bool:
    return _choice(env, "COUNTERSIGN_LOG_FORMAT", ("text", "json"), "text") == "json"


def _choice(env: Mapping[str, str], name: str, known: tuple[str, ...], default: str) -> str:
    if (value := env.get(name, default).lower()) not in known:
        raise BadSetting(f"{name} is {env[name]!r}. Use {listing(known, 'or')}.")
    return value


def start_logging(
    masker: Masker, level: int = logging.INFO, env: Mapping[str, str] | None = None
) -> None:
    """`env` may name another level, and ask for JSON."""
    env = env or {}
    if "COUNTERSIGN_LOG_LEVEL" in env:
        level = getattr(logging, _choice(env, "COUNTERSIGN_LOG_LEVEL", _LEVELS, "").upper())
    coloured = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonLines(masker) if wants_json(env) else _Lines(masker, coloured))
    # Libraries log request URLs at INFO, and Telegram's hold the token.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in _OURS:
        logging.getLogger(package).setLevel(level)
