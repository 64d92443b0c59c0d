"""Reads the settings with which a person or an administrator switches an agent's hooks off."""

from collections.abc import Iterable
from pathlib import Path

from afterword.agents.config import jsonc
from afterword.agents.payload import Payload
from afterword.support.text_io import config_encoding


def read_settings(path: Path) -> Payload:
    """Return a JSON or TOML file's settings. Empty if it is missing or damaged."""
    import tomllib  # The spooler imports this module, and must start quickly.

    try:
        data = path.read_bytes()
        text = data.decode(config_encoding(data))
        return Payload(tomllib.loads(text) if path.suffix == ".toml" else jsonc.parse(text, json5=True).value)
    except (OSError, ValueError, RecursionError):
        return Payload(None)


def explain_if_switched_off(label: str, files: Iterable[Path], *keys: str, when: bool) -> str:
    """Return what to do if the setting at `keys` is `when`, and else nothing. The first file that has it decides."""
    for path in files:
        setting = read_settings(path)
        for key in keys:
            setting = setting[key]
        if setting.value is when:
            name, value = ".".join(keys), str(when).lower()
            return f"{label} is set to run none of Afterword's hooks: `{name}` is {value} in {path}. Take that out."
        if setting.value is not None:
            break
    return ""


def project_settings_files(*names: str) -> list[Path]:
    """Return the project's own settings files, which rank above the user's."""
    try:
        folder = Path.cwd()
    except OSError:
        return []
    return [] if folder == Path.home() else [folder / name for name in names]
