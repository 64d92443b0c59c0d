"""The server's settings: config.toml in the data dir, each overridden by its AFTERWORD_* variable."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from afterword.files import decode
from afterword.home import Home
from afterword.model.errors import Invalid

Weight = Annotated[float, Meta(ge=0, le=100)]


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    port: Annotated[int, Meta(ge=0, le=65535)] = 7394
    brief_tokens: Annotated[int, Meta(ge=100)] = 2000
    handoff_days: Annotated[int, Meta(ge=1, le=36500)] = 14
    hints: Annotated[int, Meta(ge=0, le=10)] = 3

    embedding: Literal["local", "none", "openai", "gemini", "voyage", "cohere"] = "local"
    embedding_model: str = ""
    embedding_url: Annotated[str, Meta(pattern=r"^(https?://[^\s/@\[\]]+(/\S*)?|https?://\[::1\]\S*)?$")] = ""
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
    weight_use: Weight = 0.02


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(path.read_bytes()))
    except (OSError, ValueError, RecursionError) as error:
        raise Invalid(f"{path} cannot be read as TOML: {error}.", fix="Correct it, and save it as UTF-8.") from error


def load_settings(home: Home) -> Settings:
    names = Settings.__struct_fields__
    values: dict[str, Any] = {}
    sources = {str(home.config): read_toml(home.config) if home.config.exists() else {}}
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
