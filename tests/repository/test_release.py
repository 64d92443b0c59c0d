"""scripts/release."""

import hashlib
import subprocess
import zipfile

import pytest

from afterword import __version__

from tests.helpers.installs import run

pytestmark = pytest.mark.install


def test_a_release_is_the_commits_wheel_with_its_sum(machine, env, source):
    (source / "src/afterword/stray.py").touch()
    wheel = machine.folder / f"out put/afterword-{__version__}-py3-none-any.whl"

    run(env, source / "scripts/release", "out put", cwd=machine.folder)

    assert (
        wheel.with_suffix(".whl.sha256").read_text()
        == f"{hashlib.sha256(wheel.read_bytes()).hexdigest()}  {wheel.name}\n"
    )
    with zipfile.ZipFile(wheel) as archive:
        assert {"afterword/py.typed", "afterword/client/__init__.py"} <= set(archive.namelist())
        assert "afterword/stray.py" not in archive.namelist()

    (source / "README.md").write_text("Changed")
    refused = subprocess.run([source / "scripts/release"], env=env, capture_output=True, text=True)
    assert (refused.returncode, (source / "dist").exists()) == (1, False)
    assert "README.md" in refused.stderr
