from dataclasses import dataclass

import pytest

from cerne.doors.cli import main


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cerne(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder. What would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CERNE_STORE", raising=False)
    monkeypatch.setenv("COLUMNS", "160")

    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(list(arguments))
        return Outcome(exit.value.code, *capsys.readouterr())

    return run
