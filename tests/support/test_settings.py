"""Settings as people type them: in config.toml, in variables and in .afterword.toml."""

import pytest

from afterword.exclusions.capture_rules import rules_in
from afterword.model.errors import Invalid
from afterword.store.backups import copy_settings
from afterword.support.data_dir import DataDir
from afterword.support.settings import load_settings


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(typed):
        """Load a line of config.toml, or NAME=VALUE as a variable."""
        if typed.lower().startswith("afterword_"):
            monkeypatch.setenv(*typed.split("=", 1))
        else:
            (tmp_path / "config.toml").write_text(typed)
        return load_settings(DataDir(tmp_path))

    return load


@pytest.mark.parametrize(
    ("typed", "name", "value"),
    [
        *(("Brief-Tokens = '1,500'", "brief_tokens", 1500), ("briefTokens = ' 1500 '", "brief_tokens", 1500)),
        *(("native_memory = 'Off'", "native_memory", False), ("JSON_LOGS = 'yes'", "json_logs", True)),
        *(("llm = 'OpenAI'", "llm", "openai"), ("llm = 'Claude Code'", "llm", "claude-code")),
        *(("embedding = false", "embedding", "none"), ("hint_threshold = '.9'", "hint_threshold", 0.9)),
        ("mcp-toolsets = ['Curation', 'coordination']", "mcp_toolsets", "curation, coordination"),
        *(("AFTERWORD_NATIVE_MEMORY=no", "native_memory", False), ("AFTERWORD_EMBEDDING=None", "embedding", "none")),
        *(('AFTERWORD_HINTS="5"', "hints", 5), ("AFTERWORD_LLM_USES=Facts", "llm_uses", "facts")),
        *(("AFTERWORD_LLM_MODEL=Qwen3:8B\r", "llm_model", "Qwen3:8B"), ("AFTERWORD_HINTS= ", "hints", 3)),
        *(("AFTERWORD_EMBEDDING_KEY=k", "embedding_url", ""), ("AFTERWORD_SERVICE_HOST=x", "host", "127.0.0.1")),
    ],
)
def test_a_setting_reads_as_it_was_meant(load, typed, name, value):
    assert getattr(load(typed), name) == value


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("breif_tokens = 900", "config.toml: `breif_tokens` is not a setting; the closest is `brief_tokens`"),
        ("[brief]\ntokens = 900", "`brief.tokens` is not a setting; the closest is `brief_tokens`"),
        ("[llm]\nmodel = 'x'", "`llm` takes a value"),
        ("hints = 1\nHints = 2", "`hints` and `Hints` are one setting"),
        ("hints = 'many'", "`hints` must be a whole number from 0 to 10"),
        ("hint_threshold = '0,840'", "`hint_threshold` must be a number from 0 to 2"),
        ("llm = 'ollama'", "`llm` must be one of anthropic, claude-code"),
        ("llm_uses = 'all'", "`llm_uses` must be any of compress, pages"),
        ("llm_url = 'http://me:walrus@localhost'", "`llm_url` must be a URL that starts with http://"),
        ("AFTERWORD_JSON_LOGS=maybe", "AFTERWORD_JSON_LOGS: `json_logs` must be true or false"),
        ("AFTERWORD_BRIEF_TOKEN=900", "Rename it to AFTERWORD_BRIEF_TOKENS"),
        ("afterword_hints=1", "Rename it to AFTERWORD_HINTS"),
    ],
)
def test_a_mistake_is_named(load, typed, cause):
    with pytest.raises(Invalid) as raised:
        load(typed)

    assert cause in str(raised.value) and "walrus" not in str(raised.value)


@pytest.mark.parametrize("key", ["DATABASE_URL", "database-url", "cacheUrl", '"Cache URL"'])
def test_a_backup_leaves_out_a_url_however_its_key_is_spelt(tmp_path, key):
    (tmp_path / "config.toml").write_text(f"{key} = 'x://me:walrus@db'\nhints = 1\n")
    (copy := tmp_path / "copy").mkdir()

    copy_settings(DataDir(tmp_path), DataDir(copy))

    assert (copy / "config.toml").read_text() == "hints = 1\n"


def test_a_rules_file_in_any_spelling(tmp_path):
    for name, text in {
        "off": "[Capture]\nEnabled = 'No'",
        "on": "[CAPTURE]\nExclude = ['Données/', 'A\u0308*']",
    }.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / ".afterword.toml").write_text(text, "utf-8")
    rules = rules_in(str(tmp_path / "on"))

    assert not rules_in(str(tmp_path / "off")).enabled
    # macOS gives an accent apart from its letter.
    assert all(map(rules.forbids, ["DONNE\u0301ES/a.csv", "äb.txt", ".ENV", "server.PEM", ".SSH/id"]))
    assert rules.forbids_command("cat donne\u0301es/a.csv") and not rules.forbids("donnees/a.csv")
