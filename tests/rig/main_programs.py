"""How to start Claude Code, Codex, Gemini CLI and Copilot CLI against the mock model."""

import json
from pathlib import Path

from launch import KEY, Launch


def claude(url: str, home: Path, prompt: str) -> Launch:
    return Launch(
        [
            "claude",
            "--allowedTools",
            "Bash,Read,Edit,Write,Agent,Skill,mcp__afterword",
            "--permission-mode",
            "acceptEdits",
        ],
        ["-p", prompt],
        {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "MCP_CONNECT_TIMEOUT_MS": "60000",
            "ENABLE_TOOL_SEARCH": "false",
        },  # Otherwise MCP tools are deferred and a script cannot call them.
    )


def codex(url: str, home: Path, prompt: str) -> Launch:
    (home / ".codex").mkdir(exist_ok=True)
    overrides = [
        'model_provider="mock"',
        "analytics.enabled=false",
        "mcp_optional_startup_grace_ms=60000",  # Otherwise it waits a second for a server's tools.
        "check_for_update_on_startup=false",
        f'model_providers.mock={{name="mock",base_url="{url}/v1",env_key="MOCK_KEY",wire_api="responses"}}',
    ]
    return Launch(
        [
            "codex",
            "exec",
            "--skip-git-repo-check",
            "--sandbox",
            "danger-full-access",
            *(part for override in overrides for part in ("-c", override)),
        ],
        [prompt],
        {"MOCK_KEY": KEY},
    )


def gemini(url: str, home: Path, prompt: str) -> Launch:
    path = home / ".gemini/settings.json"  # These have no flag, so they are merged into the user's file.
    settings = json.loads(path.read_text()) if path.exists() else {}
    settings.setdefault("security", {})["auth"] = {"selectedType": "gemini-api-key"}
    settings.setdefault("general", {}).update(enableAutoUpdate=False, enableAutoUpdateNotification=False)
    settings.setdefault("privacy", {})["usageStatisticsEnabled"] = False
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(settings, indent=2))
    return Launch(
        ["gemini", "--yolo", "--model", "gemini-2.5-pro"],
        ["-p", prompt],
        {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",  # Otherwise it starts twice, to get a larger heap.
        },
    )


def copilot(url: str, home: Path, prompt: str) -> Launch:
    return Launch(
        ["copilot", "--allow-all-tools", "--no-auto-update"],
        ["-p", prompt],
        {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_PROVIDER_API_KEY": KEY,
            "COPILOT_MODEL": "gpt-4.1",
            "COPILOT_OFFLINE": "true",
        },
    )


PROGRAMS = (claude, codex, gemini, copilot)
