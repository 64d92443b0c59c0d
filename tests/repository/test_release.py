"""scripts/release, and the install.sh that it writes."""

import hashlib
import os
import pty
import shutil
import subprocess
import sys
import zipfile

import pytest

from afterword import __version__

from tests.helpers.installs import ROOT, run, serving, with_installer

WHEEL = f"afterword-{__version__}-py3-none-any.whl"
# Makes its input the controlling terminal, as a login does, and runs the rest of its arguments.
AT_A_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


def sum_line(path):
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"


def type_at_a_terminal(env, line, answer, cwd):
    """Run a shell line at a terminal, answer its question, and return its status and all that it showed."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", AT_A_TERMINAL, "sh", "-c", line]
    with subprocess.Popen(command, env=env, cwd=cwd, stdin=theirs) as shell, open(ours, "r+b", 0) as terminal:
        os.close(theirs)
        terminal.write(answer)
        shown = b""
        try:
            while chunk := terminal.read(4096):
                shown += chunk
        except OSError:
            pass  # How Linux says that the other side has closed.
        return shell.wait(), shown.decode()


@pytest.mark.install
@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=pytest.mark.more_installs)])
def test_a_release_installs_from_its_address_in_one_line(machine, env, source, installer):
    if installer == "uv":
        env = with_installer("uv", machine, env)
    elif shutil.which("uv", path=env["PATH"]):
        pytest.skip("The system has uv, which install.sh prefers")
    (source / "src/afterword/stray.py").touch()
    out, afterword = machine.folder / "out put", machine.user_home / ".local/bin/afterword"

    with serving(out) as url:
        run(env | {"RELEASE_URL": url}, source / "scripts/release", "out put", cwd=machine.folder)
        shutil.rmtree(source)
        line = f"curl -fsSL {url}/install.sh | sh -s -- --agent=claude-code --no-service"
        status, shown = type_at_a_terminal(env, line, b"y\n", cwd=machine.repo)

    assert (out / "SHA256SUMS").read_text() == sum_line(out / WHEEL) + sum_line(out / "install.sh")
    with zipfile.ZipFile(out / WHEEL) as archive:
        assert {"afterword/py.typed", "afterword/client/__init__.py"} <= set(archive.namelist())
        assert "afterword/stray.py" not in archive.namelist()
    assert status == 0, shown
    assert "Go ahead?" in shown and "The hook and the MCP server ran and answered for Claude Code." in shown
    assert ("/uv/tools/" if installer == "uv" else "/afterword-venv/") in str(afterword.resolve())
    assert "## Still failing" in run(env, afterword, "demo", cwd=machine.user_home)


@pytest.mark.parametrize(
    ("readme", "url", "cause"), [("Changed", "", "README.md"), (None, "http://127.0.0.1/a'b", "a plain address")]
)
def test_no_release_is_built_from_uncommitted_changes_or_for_an_odd_address(env, source, readme, url, cause):
    if readme:
        (source / "README.md").write_text(readme)

    refused = subprocess.run(
        [source / "scripts/release"], env=env | {"RELEASE_URL": url}, capture_output=True, text=True
    )

    assert (refused.returncode, (source / "dist").exists()) == (1, False)
    assert cause in refused.stderr


@pytest.fixture
def release(machine):
    """A folder with a release's files. No installer may get as far as its wheel."""
    (folder := machine.folder / "release").mkdir()
    (folder / WHEEL).write_bytes(bytes(range(256)) * 100)
    (folder / "SHA256SUMS").write_text(sum_line(folder / WHEEL))
    return folder


def refusal(machine, url, script=None):
    """Pipe install.sh into a shell, check that it fails and leaves nothing, and return what it said."""
    (temporary := machine.folder / "tmp").mkdir(exist_ok=True)
    env = machine.env | {"AFTERWORD_RELEASE_URL": url, "TMPDIR": str(temporary)}
    script = script or (ROOT / "install.sh").read_text()
    done = subprocess.run(["sh"], input=script, env=env, capture_output=True, text=True, start_new_session=True)
    assert done.returncode != 0
    assert (done.stdout, [*machine.user_home.iterdir(), *temporary.iterdir()]) == ("", [])
    return done.stderr


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (WHEEL, "Another file", "does not have the sum in SHA256SUMS"),
        (WHEEL, "", "does not have the sum in SHA256SUMS"),
        (WHEEL, None, f"{WHEEL} could not be downloaded"),
        ("SHA256SUMS", f"{'0' * 64}  {WHEEL}\n", "does not have the sum in SHA256SUMS"),
        ("SHA256SUMS", None, "SHA256SUMS could not be downloaded"),
        ("SHA256SUMS", "", "has no sum for Afterword's wheel"),
        ("SHA256SUMS", f"{'0' * 64}  install.sh\n", "has no sum for Afterword's wheel"),
        ("SHA256SUMS", f"{'0' * 64}  ../{WHEEL}\n", "has no sum for Afterword's wheel"),
        ("SHA256SUMS", "<html>Sign in to this network</html>", "has no sum for Afterword's wheel"),
    ],
)
def test_a_wrong_or_missing_file_installs_nothing(machine, release, name, content, cause):
    if content is None:
        (release / name).unlink()
    else:
        (release / name).write_text(content)

    with serving(release) as url:
        assert cause in refusal(machine, url)


@pytest.mark.parametrize("name", [WHEEL, "SHA256SUMS"])
def test_a_download_that_is_cut_off_installs_nothing(machine, release, name):
    with serving(release, cut_off=name) as url:
        assert f"{name} could not be downloaded" in refusal(machine, url)


def test_a_script_that_is_cut_off_runs_nothing(machine, release):
    script = (ROOT / "install.sh").read_text().rstrip().removesuffix("}")

    with serving(release) as url:
        assert "syntax error" in refusal(machine, url, script).lower()


def test_a_copy_that_is_not_from_a_release_says_so(machine):
    assert "Set AFTERWORD_RELEASE_URL" in refusal(machine, "")
