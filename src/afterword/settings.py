"""The server's settings: config.toml in the data dir, each overridden by its AFTERWORD_* variable."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from afterword.files import decode
from afterword.home import Home
from afterword.model.errors import Invalid
from afterword.model.fading import HalfLives

Weight = Annotated[float, Meta(ge=0, le=100)]
Days = Annotated[float, Meta(ge=0, le=36500)]
Url = Annotated[str, Meta(pattern=r"^(https?://[^\s/@\[\]]+(/\S*)?|https?://\[::1\]\S*)?$")]
MAX_TOML = 1024 * 1024
_MOST_KEY_PARTS = 100
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{_MOST_KEY_PARTS}}}"
LLM_USES = ("compress", "pages", "facts", "reflect", "dream")


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    port: Annotated[int, Meta(ge=0, le=65535)] = 7394
    host: Annotated[str, Meta(pattern=r"^[\w.:%-]+$")] = "127.0.0.1"
    public_url: Annotated[str, Meta(pattern=r"^(https?://[\w.:\[\]-]+/?)?$")] = ""
    tls_cert: str = ""
    tls_key: str = ""
    rate_limit: Annotated[int, Meta(ge=0)] = 1200
    database_url: str = ""
    wiki_mirror: bool = True
    cache_url: str = ""
    json_logs: bool = False
    drain_seconds: Annotated[float, Meta(ge=0, le=30)] = 0
    brief_tokens: Annotated[int, Meta(ge=100)] = 2000
    handoff_days: Annotated[int, Meta(ge=1, le=36500)] = 14
    hints: Annotated[int, Meta(ge=0, le=10)] = 3

    personal_profile: bool = True
    mcp_toolsets: Annotated[str, Meta(pattern=r"^(curation|coordination|,| )*$")] = ""

    half_life_episodic_days: Days = 30
    half_life_semantic_days: Days = 90
    half_life_procedural_days: Days = 180
    output_days: Days = 90

    llm: Literal["none", "anthropic", "openai", "gemini"] = "none"
    llm_model: str = ""
    llm_url: Url = ""
    llm_uses: Annotated[str, Meta(pattern=rf"^({'|'.join(LLM_USES)}|,| )*$")] = "compress, pages, facts, dream"
    llm_daily_tokens: Annotated[int, Meta(ge=0)] = 200_000

    embedding: Literal["local", "none", "openai", "gemini", "voyage", "cohere"] = "local"
    embedding_model: str = ""
    embedding_url: Url = ""
    embedding_daily_tokens: Annotated[int, Meta(ge=0)] = 5_000_000

    fusion: Literal["sum", "rrf"] = "sum"
    graph_depth: Annotated[int, Meta(ge=0, le=4)] = 2
    weight_passage: Weight = 0.4
    weight_session: Weight = 0.5
    weight_exact: Weight = 1.0
    weight_meaning: Weight = 2.0
    weight_date: Weight = 0.5
    weight_graph: Annotated[float, Meta(ge=0, le=1)] = 0.9
    weight_saved: Weight = 0.1
    weight_recency: Weight = 0.02
    weight_importance: Weight = 0.1
    weight_confidence: Weight = 0.1
    weight_use: Weight = 0.05
    weight_fading: Weight = 0.1

    @property
    def slot_bytes(self) -> int:
        """Half of a brief, which has four bytes a token and at most 9,800."""
        return min(self.brief_tokens * 2, 4_900)

    @property
    def half_lives(self) -> HalfLives:
        return HalfLives(self.half_life_episodic_days, self.half_life_semantic_days, self.half_life_procedural_days)


def address_in(url: str) -> str:
    """Where a database's or a cache's URL leads, without its secrets. Empty if they cannot be told from the rest."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return ""
    return "" if "@" in parts.path + parts.query + parts.fragment else parts.netloc.rpartition("@")[2] + parts.path


def database_in(settings: Settings) -> str:
    """Empty for the local store. A URL may leave its address to libpq's variables."""
    return settings.database_url and (address_in(settings.database_url) or "PostgreSQL")


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError or RecursionError. tomllib's memory grows with the square of a dotted key's length."""
    if text.count(".") >= _MOST_KEY_PARTS and re.search(_LONG_KEY, text):
        raise ValueError(f"a key has more than {_MOST_KEY_PARTS} parts")
    return tomllib.loads(text)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        # A repository can make it a link to a device or a pipe, which may never end or never begin.
        if not path.is_file() and not path.samefile(os.devnull):
            raise ValueError("it is not a regular file")
        with path.open("rb") as file:
            data = file.read(MAX_TOML + 1)
        if len(data) > MAX_TOML:
            raise ValueError(f"it is larger than {MAX_TOML >> 20} MiB")
        return parse_toml(decode(data))
    except (OSError, ValueError, RecursionError) as error:
        raise Invalid(f"{path} cannot be read as TOML: {error}.", fix="Correct it, and save it as UTF-8.") from error


def _saved_url(path: Path) -> str:
    try:
        return decode(path.read_bytes()).strip()
    except UnicodeError as error:
        raise Invalid(f"{path} is not text.", fix="Write the database's URL into it, as UTF-8.") from error


def load_settings(home: Home) -> Settings:
    names = Settings.__struct_fields__
    values: dict[str, Any] = {}
    sources: dict[str, dict[str, Any]] = {}
    if home.database_url.exists():  # `migrate` left it, for the servers that hooks start.
        sources[str(home.database_url)] = {"database_url": _saved_url(home.database_url)}
    sources[str(home.config)] = read_toml(home.config) if home.config.exists() else {}
    for name in names:
        variable = f"AFTERWORD_{name.upper()}"
        if os.environ.get(variable):
            sources[variable] = {name: os.environ[variable]}
    settings = Settings()
    for source, given in sources.items():
        values |= given
        try:
            settings = msgspec.convert(values, Settings, strict=False)
        except msgspec.ValidationError as error:
            raise Invalid(f"{source}: {error}.", fix="docs/settings.md lists the settings and their values.") from error
    return settings
