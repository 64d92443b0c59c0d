import pytest

from afterword.main import main


@pytest.fixture
def afterword(machine, monkeypatch, capsys):
    """Runs a command of the machine in this process, which is quicker than starting one, and returns its output."""
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(machine.repo)

    def run(*words):
        status = main(words)
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run
