"""How to start the other agents against the mock model."""

import os
import uuid
from pathlib import Path

from launch import KEY, Launch, merge


def qwen(url: str, home: Path, prompt: str) -> Launch:
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "mock"}
    merge(home / ".qwen/settings.json", {"memory": {"enableManagedAutoMemory": False}})
    return Launch(["qwen", "--yolo", "--auth-type", "openai"], ["-p", prompt], env)


def pi(url: str, home: Path, prompt: str) -> Launch:
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": [{"id": "mock"}]}
    merge(home / ".pi/agent/models.json", {"providers": {"mock": provider}})
    return Launch(["pi", "--model", "mock/mock"], ["-p", prompt], {"PI_OFFLINE": "1"})


def droid(url: str, home: Path, prompt: str) -> Launch:
    model = {"model": "mock", "baseUrl": f"{url}/v1", "apiKey": KEY, "provider": "generic-chat-completion-api"}
    merge(home / ".factory/settings.json", {"customModels": [model], "cloudSessionSync": False})
    argv = ["droid", "exec", "--skip-permissions-unsafe", "--model", "custom:mock-0"]
    return Launch(argv, [prompt], {"FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"})


def cline(url: str, home: Path, prompt: str) -> Launch:
    settings = {"provider": "openai-compatible", "apiKey": KEY, "model": "mock", "baseUrl": f"{url}/v1"}
    provider = {"settings": settings, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
    merge(home / ".cline/data/settings/providers.json", {"version": 1, "providers": {"openai-compatible": provider}})
    env = {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_SESSION_BACKEND_MODE": "local"}
    return Launch(["cline", "--provider", "openai-compatible", "--model", "mock"], [prompt], env)


def openclaw(url: str, home: Path, prompt: str) -> Launch:
    models = [{"id": "mock", "name": "mock", "contextWindow": 200_000}]
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY, "models": models}
    defaults = {"model": {"primary": "mock/mock"}, "workspace": os.getcwd(), "skipBootstrap": True}
    settings = {"models": {"providers": {"mock": provider}}, "agents": {"defaults": defaults}}
    merge(home / ".openclaw/openclaw.json", settings)
    return Launch(["openclaw", "agent", "--local", "--session-id", str(uuid.uuid4())], ["--message", prompt], {})


def hermes(url: str, home: Path, prompt: str) -> Launch:
    argv = ["hermes", "chat", "--quiet", "--yolo", "--accept-hooks", "--provider", "custom", "--model", "mock"]
    return Launch(argv, ["--query", prompt], {"CUSTOM_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY})


def crush(url: str, home: Path, prompt: str) -> Launch:
    models = [{"id": "mock", "name": "mock", "context_window": 200_000, "default_max_tokens": 8_000}]
    provider = {"type": "openai-compat", "base_url": f"{url}/v1", "api_key": KEY, "models": models}
    options = {"disable_provider_auto_update": True, "disable_metrics": True, "data_directory": str(home / "tmp")}
    merge(home / ".config/crush/crush.json", {"providers": {"mock": provider}, "options": options})
    return Launch(["crush", "run", "--quiet"], [prompt], {})


def aider(url: str, home: Path, prompt: str) -> Launch:
    quiet = ["--no-check-update", "--no-analytics", "--no-show-model-warnings", "--no-gitignore", "--map-tokens=0"]
    quiet += ["--no-show-release-notes"]
    env = {"OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return Launch(["aider", "--model", "openai/mock", "--yes-always", *quiet], ["--message", prompt], env)


def prepend(path: Path, settings: str) -> None:
    """Top-level keys of a TOML file must come before its first table."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(settings + (path.read_text() if path.exists() else ""))


def grok(url: str, home: Path, prompt: str) -> Launch:
    prepend(home / ".grok/config.toml", f'model.mock = {{model = "mock", base_url = "{url}/v1", api_key = "{KEY}"}}\n')
    env = {"XAI_API_KEY": KEY, "GROK_DISABLE_AUTOUPDATER": "1"}
    return Launch(["grok", "--yolo", "--model", "mock"], ["-p", prompt], env)


def kimi(url: str, home: Path, prompt: str) -> Launch:
    model = {"NAME": "mock", "API_KEY": KEY, "BASE_URL": f"{url}/v1", "PROVIDER_TYPE": "openai"}
    return Launch(["kimi"], ["-p", prompt], {f"KIMI_MODEL_{name}": value for name, value in model.items()})


def vibe(url: str, home: Path, prompt: str) -> Launch:
    provider = f'providers = [{{name = "mock", api_base = "{url}/v1", api_key_env_var = "MOCK_KEY"}}]'
    model = 'active_model = "mock"\nmodels = [{name = "mock", provider = "mock", alias = "mock"}]'
    quiet = "enable_telemetry = false\nenable_update_checks = false"
    prepend(home / ".vibe/config.toml", f"{provider}\n{model}\n{quiet}\n")
    return Launch(["vibe", "--auto-approve", "--trust"], ["-p", prompt], {"MOCK_KEY": KEY})


def dcode(url: str, home: Path, prompt: str) -> Launch:
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY}
    env |= {"DEEPAGENTS_CODE_OFFLINE": "1", "DEEPAGENTS_CODE_NO_UPDATE_CHECK": "1"}
    model = ["--model", "openai:mock", "--model-params", '{"use_responses_api": false}']
    return Launch(["dcode", *model, "--shell-allow-list", "all"], ["-n", prompt], env)


def reasonix(url: str, home: Path, prompt: str) -> Launch:
    provider = f'{{name = "mock", kind = "openai", base_url = "{url}/v1", model = "mock", api_key_env = "MOCK_KEY"}}'
    prepend(home / ".reasonix/config.toml", f'default_model = "mock"\nproviders = [{provider}]\n')
    (home / ".reasonix/.env").write_text(f"MOCK_KEY={KEY}\n")
    return Launch(["reasonix", "run", "--permission-mode", "danger-full-access"], [prompt], {})


PROGRAMS = (qwen, pi, droid, cline, openclaw, hermes, crush, aider, grok, kimi, vibe, dcode, reasonix)
