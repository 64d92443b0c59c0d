"""Completion, by pressing Tab in the real shells."""

import os
import pty
import select
import shutil
import subprocess

import pytest

from afterword.main import main

# What is typed, and what the line then holds.
CASES = {
    "doct": "doctor",
    "doctor --f": "doctor --fix",
    "setup --yes --agent gem": "setup --yes --agent gemini",
    "search walrus --mode sem": "search walrus --mode semantic",
    "remember --type deci": "remember --type decision",
    "run gem": "run gemini",
    "import walr": "import walrus.jsonl",
    "completion z": "completion zsh",
}
# Each with a command that loads the script, as the docs install it.
SHELLS = {
    "bash": (["--norc", "-i"], "_afterword", "source ./_afterword"),
    "zsh": (["-f", "-i"], "_afterword", "fpath+=$PWD; autoload -U compinit; compinit -u -D"),
    "fish": (["-i"], ".config/fish/completions/afterword.fish", "true"),
}


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        assert select.select([terminal], [], [], 30)[0], seen
        seen += (chunk := os.read(terminal, 65536))
        if b"\x1b[0c" in chunk or b"\x1b[c" in chunk:  # fish 4 waits to hear what terminal this is.
            os.write(terminal, b"\x1b[?62c")


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_values_and_paths(shell, tmp_path, capsys):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    flags, name, load = SHELLS[shell]
    assert main(["completion", shell]) == 0
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(capsys.readouterr().out, encoding="utf-8")
    (tmp_path / "walrus.jsonl").touch()
    # Or fish would leave a process behind that reads every manual page.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    (tmp_path / ".cache/fish/generated_completions").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/afterword").write_text('#!/bin/sh\necho "$*" >>lines; echo RAN\n')
    (tmp_path / "bin/afterword").chmod(0o755)
    env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "TERM": "xterm", "LANG": "C.UTF-8"}

    terminal, inner = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
    with subprocess.Popen([shell, *flags], cwd=tmp_path, env=env, preexec_fn=lambda: os.login_tty(0), **streams) as run:
        try:
            for line in (f"{load}; afterword", *(f"afterword {typed}\t" for typed in CASES)):
                os.write(terminal, f"{line}\n".encode())
                read_until(terminal, b"RAN")
        finally:
            run.kill()
            os.close(terminal)
            os.close(inner)

    assert (tmp_path / "lines").read_text().splitlines()[1:] == list(CASES.values())
