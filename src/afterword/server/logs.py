"""Sets up the server's log, which is redacted and bounded in size."""

import json
import logging
import os
import re
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from urllib.parse import unquote

from afterword.redaction.cleaning import clean
from afterword.support.settings import Settings

MAX_BYTES = 1024 * 1024
_MAX_RECORD_CHARS = 20_000
_PASSWORD_IN_URL = re.compile(r"://[^:/]*:(.+)@|[?&](?:ssl)?password=([^&]+)")


class _RedactingFormatter(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._known_secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._redact(super().format(record))

    def _redact(self, text: str) -> str:
        for secret in self._known_secrets:
            text = text.replace(secret, "[redacted]")
        return clean(text)[:_MAX_RECORD_CHARS]


class _JsonFormatter(_RedactingFormatter):
    def format(self, record: logging.LogRecord) -> str:
        """Return a line of JSON.

        Each text is redacted before it is escaped, which would hide a secret from the patterns.
        """
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redact(record.getMessage()),
        }
        if record.exc_info:
            line["exception"] = self._redact(self.formatException(record.exc_info))
        return json.dumps(line)


def build_handlers(path: Path, settings: Settings) -> list[logging.Handler]:
    """Return a handler for the rotating log file and, with `json_logs`, one for standard error."""
    secrets = _known_secrets(settings)
    to_file = RotatingFileHandler(path, maxBytes=MAX_BYTES, backupCount=2, encoding="utf-8")
    to_file.setFormatter(_RedactingFormatter(secrets))
    if not settings.json_logs:
        return [to_file]
    to_stderr = logging.StreamHandler()
    to_stderr.setFormatter(_JsonFormatter(secrets))
    return [to_file, to_stderr]


def log_to(path: Path, settings: Settings) -> None:
    """Send this process's log and warnings to the file."""
    logging.basicConfig(level=logging.WARNING, handlers=build_handlers(path, settings))
    logging.getLogger("afterword").setLevel(logging.INFO)
    # A failing handler would print the unredacted record to stderr.
    logging.raiseExceptions = False
    logging.captureWarnings(True)


def _known_secrets(settings: Settings) -> list[str]:
    """Return the server's own passwords and token, which no pattern would recognise by themselves.

    The longest come first, since one may hold another.
    """
    urls = (settings.database_url.strip(), settings.cache_url.strip())
    written = [password for url in urls for found in _PASSWORD_IN_URL.findall(url) for password in found]
    given = [os.environ.get(name, "").strip() for name in ("PGPASSWORD", "AFTERWORD_TOKEN")]
    return sorted({*written, *map(unquote, written), *given} - {""}, key=len, reverse=True)
