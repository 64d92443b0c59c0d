"""The server's log: redacted, and bounded in size."""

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
_LONGEST = 20_000
_PASSWORD_IN_URL = re.compile(r"://[^:/]*:(.+)@|[?&](?:ssl)?password=([^&]+)")


class _Redacting(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._redacted(super().format(record))

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return clean(text)[:_LONGEST]


class _Json(_Redacting):
    def format(self, record: logging.LogRecord) -> str:
        """Each text is redacted before it is escaped, which would hide a secret from the patterns."""
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._redacted(record.getMessage()),
        }
        if record.exc_info:
            line["exception"] = self._redacted(self.formatException(record.exc_info))
        return json.dumps(line)


def build_handlers(path: Path, settings: Settings) -> list[logging.Handler]:
    secrets = _secrets(settings)
    chosen: list[logging.Handler] = [RotatingFileHandler(path, maxBytes=MAX_BYTES, backupCount=2, encoding="utf-8")]
    chosen[0].setFormatter(_Redacting(secrets))
    if settings.json_logs:
        chosen.append(logging.StreamHandler())
        chosen[1].setFormatter(_Json(secrets))
    return chosen


def log_to(path: Path, settings: Settings) -> None:
    logging.basicConfig(level=logging.WARNING, handlers=build_handlers(path, settings))
    logging.getLogger("afterword").setLevel(logging.INFO)
    # A failing handler would print the unredacted record to stderr.
    logging.raiseExceptions = False
    logging.captureWarnings(True)


def _secrets(settings: Settings) -> list[str]:
    """By themselves, no pattern would know them. The longest come first, since one may hold another."""
    urls = (settings.database_url.strip(), settings.cache_url.strip())
    written = [password for url in urls for found in _PASSWORD_IN_URL.findall(url) for password in found]
    given = [os.environ.get(name, "").strip() for name in ("PGPASSWORD", "AFTERWORD_TOKEN")]
    return sorted({*written, *map(unquote, written), *given} - {""}, key=len, reverse=True)
