"""The Python that the Dockerfile runs. The image itself is built by the workflow."""

import json
import re
import subprocess
import sys

from afterword.embeddings.download import DEFAULT_MODEL, is_downloaded

from tests.helpers.installs import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def test_the_build_step_fetches_the_model(machine, mock_server, model):
    mock_server.answer = lambda path, _: (200, (model / path.split("/", 5)[5]).read_bytes())
    [code] = re.findall(r'python -c "(.*?)"', DOCKERFILE)
    command = [sys.executable, "-c", code.replace("/opt/afterword", str(machine.folder))]

    subprocess.run(command, env=machine.env | {"HF_ENDPOINT": mock_server.url}, check=True)

    assert is_downloaded(machine.folder / "models" / DEFAULT_MODEL)


def test_the_health_check_passes_only_while_a_server_runs(machine):
    [listed] = re.findall(r"HEALTHCHECK .* CMD (\[.*\])", DOCKERFILE)
    command = [sys.executable, *json.loads(listed)[1:]]

    assert subprocess.run(command, env=machine.env, capture_output=True).returncode == 1
    machine.json("status")
    assert subprocess.run(command, env=machine.env).returncode == 0
