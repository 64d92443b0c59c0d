"""The server's log: redacted, and bounded in size."""

import logging
from logging.handlers import RotatingFileHandler
from pathlib import Path

from afterword.capture.cleaning import clean

MAX_BYTES = 1024 * 1024


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return clean(super().format(record))[:20_000]


def log_to(path: Path) -> None:
    handler = RotatingFileHandler(path, maxBytes=MAX_BYTES, backupCount=2, encoding="utf-8")
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("afterword").setLevel(logging.INFO)
    # A failing handler would print the unredacted record to stderr.
    logging.raiseExceptions = False
    logging.captureWarnings(True)
