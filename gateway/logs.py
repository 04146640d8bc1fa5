"""Logging. Every line passes the masker, tracebacks included."""

import logging
import sys

from core.jobs import WORKING_ON
from core.masking import Masker

_OURS = ("adapters", "core", "crews", "gateway", "storage")


class _Lines(logging.Formatter):
    def __init__(self, masker: Masker) -> None:
        super().__init__("%(message)s", "%H:%M:%S")
        self._masker = masker

    def format(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        subject = f"[{WORKING_ON.get()}] " if WORKING_ON.get() else ""
        line = f"{self.formatTime(record, self.datefmt)} {subject}{level}{super().format(record)}"
        return self._masker.mask(line)


def start_logging(masker: Masker, level: int = logging.INFO) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Lines(masker))
    # Libraries log request URLs at INFO, and Telegram's hold the token.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in _OURS:
        logging.getLogger(package).setLevel(level)
