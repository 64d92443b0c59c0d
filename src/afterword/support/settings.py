"""Declares and loads the settings: config.toml in the data dir, each overridden by its AFTERWORD_* variable."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from afterword.model.decay import HalfLives
from afterword.model.errors import Invalid
from afterword.support.data_dir import DataDir
from afterword.support.text_io import read_user_text
from afterword.support.typed_values import convert_fields, nearest_name
from afterword.text.keys import plain_key

Weight = Annotated[float, Meta(ge=0, le=100)]
Days = Annotated[float, Meta(ge=0, le=36500)]
Url = Annotated[
    str,
    Meta(
        pattern=r"^(https?://[^\s/@\[\]]+(/\S*)?|https?://\[::1\]\S*)?$",
        description="a URL that starts with http:// or https://, without a user or password",
    ),
]
Host = Annotated[str, Meta(pattern=r"^[\w.:%-]+$", description="a host name or an IP address")]
PublicUrl = Annotated[
    str, Meta(pattern=r"^(https?://[\w.:\[\]-]+/?)?$", description="a URL like https://example.com, without a path")
]
MAX_TOML = 1024 * 1024
_MAX_KEY_PARTS = 100
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = rf"(?m)(?:^|[{{,])[ \t\[]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{_MAX_KEY_PARTS}}}"
LLM_USES = ("compress", "pages", "facts", "rules", "reflect", "dream")
LlmUses = Annotated[str, Meta(pattern=rf"^({'|'.join(LLM_USES)}|,| )*$", description=f"any of {', '.join(LLM_USES)}")]
Toolsets = Annotated[str, Meta(pattern=r"^(curation|coordination|,| )*$", description="curation, coordination or both")]
# The settings that hold several names.
_NAME_LISTS = ("llmuses", "mcptoolsets")
# Variables that are no settings, though their names are close to one.
_KEY_VARIABLES = ("AFTERWORD_LLM_KEY", "AFTERWORD_EMBEDDING_KEY")
# A variable's name is misspelt if it is this close to a setting's: about one letter in ten is wrong.
_MISSPELT_SIMILARITY = 0.88


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """All settings. Their reference page is made from these docstrings. Each weight is of one part of a score."""

    port: Annotated[int, Meta(ge=0, le=65535)] = 7394
    """For REST and MCP over HTTP; 0 picks any. If it is taken, another is used and `status` says so."""
    host: Host = "127.0.0.1"
    """The address to listen on."""
    public_url: PublicUrl = ""
    """The URL that a proxy serves it under, without a path."""
    tls_cert: str = ""
    """A PEM certificate chain, absolute or from the data dir. With it the port speaks only HTTPS."""
    tls_key: str = ""
    """Its key, if that is another file."""
    rate_limit: Annotated[int, Meta(ge=0)] = 1200
    """Requests a minute for each user's token; 0 for no limit. The owner's has none."""
    database_url: str = ""
    """A PostgreSQL database to use in place of the local store."""
    wiki_mirror: bool = True
    """With a database, whether this server mirrors the wiki to markdown in git."""
    cache_url: str = ""
    """A Valkey or Redis for servers to share."""
    json_logs: bool = False
    """Whether the log also goes to standard error, as JSON lines. It is for `afterword serve`."""
    drain_seconds: Annotated[float, Meta(ge=0, le=30)] = 0
    """How long a server that is stopping goes on serving."""
    brief_tokens: Annotated[int, Meta(ge=100)] = 2000
    """The brief's budget."""
    handoff_days: Annotated[int, Meta(ge=1, le=36500)] = 14
    """How long a handoff is offered."""
    hints: Annotated[int, Meta(ge=0, le=10)] = 3
    """The most hints with one prompt or file; 0 for none at all."""
    hint_threshold: Annotated[float, Meta(ge=0, le=2)] = 0.84
    """The evidence that a prompt needs for a hint from earlier sessions. Raise it for fewer and surer ones."""

    ask_for_rules: bool = True
    """Whether an agent is invited, once in a session, to save a rule when a prompt looks like a correction."""
    personal_profile: bool = True
    """Whether general preferences reach other projects."""
    native_memory: bool = True
    """Whether what Claude Code, Codex and Gemini CLI keep in their own memory files reaches the other agents."""
    mcp_toolsets: Toolsets = ""
    """`curation` and `coordination`, in one string, give agents more tools."""

    half_life_episodic_days: Days = 30
    """How fast sessions and tasks fade; 0 for never."""
    half_life_semantic_days: Days = 90
    """The same for facts, decisions, notes and the like."""
    half_life_procedural_days: Days = 180
    """The same for preferences, lessons, workflows and patterns."""
    output_days: Days = 90
    """How long raw tool output, and the text of what agents were told, is kept; 0 for ever."""

    llm: Literal["none", "anthropic", "openai", "gemini", "claude-code", "codex", "copilot"] = "none"
    """The protocol that the LLM speaks, or the installed agent that is asked."""
    llm_model: str = ""
    """The provider's name for a model."""
    llm_url: Url = ""
    """Another server that speaks the provider's protocol."""
    llm_uses: LlmUses = "compress, pages, facts, rules, dream"
    """Any of these, and `reflect`, in one string."""
    llm_daily_tokens: Annotated[int, Meta(ge=0)] = 200_000
    """The most that is spent in a UTC day."""

    embedding: Literal["local", "none", "openai", "gemini", "voyage", "cohere"] = "local"
    """Where vectors come from."""
    embedding_model: str = ""
    """A local model's folder, or a provider's name for one."""
    embedding_url: Url = ""
    """Another server that speaks the provider's protocol."""
    embedding_daily_tokens: Annotated[int, Meta(ge=0)] = 5_000_000
    """The most that is sent to a provider in a UTC day."""

    fusion: Literal["sum", "rrf"] = "sum"
    """Whether the parts of a score are added up, or their ranks are fused."""
    graph_depth: Annotated[int, Meta(ge=0, le=4)] = 2
    """How many links are followed from the best results."""
    weight_passage: Weight = 0.4
    weight_turn: Weight = 0.6
    weight_session: Weight = 0.7
    weight_exact: Weight = 1.0
    weight_meaning: Weight = 2.0
    weight_date: Weight = 0.8
    weight_graph: Annotated[float, Meta(ge=0, le=1)] = 0.9
    weight_saved: Weight = 0.1
    weight_recency: Weight = 0.02
    weight_importance: Weight = 0.1
    weight_confidence: Weight = 0.1
    weight_use: Weight = 0.05
    weight_fading: Weight = 0.1

    @property
    def slot_bytes(self) -> int:
        """The limit for all slots together: half of a brief, which has four bytes a token and at most 9,800."""
        return min(self.brief_tokens * 2, 4_900)

    @property
    def half_lives(self) -> HalfLives:
        return HalfLives(self.half_life_episodic_days, self.half_life_semantic_days, self.half_life_procedural_days)


def address_in(url: str) -> str:
    """Return the address in a database's or a cache's URL, or nothing if its secrets cannot be told from the rest."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return ""
    return "" if "@" in parts.path + parts.query + parts.fragment else parts.netloc.rpartition("@")[2] + parts.path


def database_in(settings: Settings) -> str:
    """Return the database's address for display, or nothing for the local store. A URL may leave it to libpq."""
    return settings.database_url and (address_in(settings.database_url) or "PostgreSQL")


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML, or raise ValueError or RecursionError.

    Very long dotted keys are refused, since tomllib's memory grows with the square of their length.
    """
    if text.count(".") >= _MAX_KEY_PARTS and re.search(_LONG_KEY, text):
        raise ValueError(f"a key has more than {_MAX_KEY_PARTS} parts")
    return tomllib.loads(text)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file that a person wrote, or raise Invalid."""
    try:
        # A repository can make it a link to a device or a pipe, which may never end or never begin.
        if not path.is_file() and not path.samefile(os.devnull):
            raise ValueError("it is not a regular file")
        with path.open("rb") as file:
            data = file.read(MAX_TOML + 1)
        if len(data) > MAX_TOML:
            raise ValueError(f"it is larger than {MAX_TOML >> 20} MiB")
        return parse_toml(read_user_text(data))
    except (OSError, ValueError, RecursionError) as error:
        raise Invalid(f"{path} cannot be read as TOML: {error}.", fix="Correct it, and save it as UTF-8.") from error


def _saved_url(path: Path) -> str:
    try:
        return read_user_text(path.read_bytes()).strip()
    except UnicodeError as error:
        raise Invalid(f"{path} is not text.", fix="Write the database's URL into it, as UTF-8.") from error


def load_settings(data_dir: DataDir) -> Settings:
    """Return the settings from the data dir and the environment, or raise Invalid."""
    sources: dict[str, dict[str, Any]] = {}
    if data_dir.database_url.exists():  # `migrate` left it, for the servers that hooks start.
        sources[str(data_dir.database_url)] = {"database_url": _saved_url(data_dir.database_url)}
    sources[str(data_dir.config)] = read_toml(data_dir.config) if data_dir.config.exists() else {}
    values: dict[str, Any] = {}
    for source, given in (sources | _variables()).items():
        joined = {key: _joined(value) if plain_key(key) in _NAME_LISTS else value for key, value in given.items()}
        try:
            values |= convert_fields(joined, Settings)
        except ValueError as error:
            raise Invalid(f"{source}: {error}.", fix="docs/reference/settings.md lists the settings.") from error
    return Settings(**values)


def _variables() -> dict[str, dict[str, Any]]:
    """Return the setting and the value of each AFTERWORD_* variable. Raise Invalid for one that is misspelt."""
    found = {}
    for variable, value in os.environ.items():
        prefix, _, rest = variable.partition("_")
        if prefix.upper() != "AFTERWORD" or variable in _KEY_VARIABLES or not value.strip():
            continue
        if name := nearest_name(rest, Settings.__struct_fields__, _MISSPELT_SIMILARITY):
            if variable != (meant := f"AFTERWORD_{name.upper()}"):
                raise Invalid(f"The variable {variable} is not a setting.", fix=f"Rename it to {meant}, or unset it.")
            found[variable] = {name: value}
    return found


def _joined(names: object) -> object:
    """Return a list of names, or a string of them, as one string in lower case."""
    if isinstance(names, list):
        names = ", ".join(map(str, names))
    return names.lower() if isinstance(names, str) else names
