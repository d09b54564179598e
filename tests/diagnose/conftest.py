import pytest

from cerne.doors.cli import main


@pytest.fixture
def cerne(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, with embeddings off. Gives its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)
    for name in ("CERNE_STORE", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "test-key")
    (tmp_path / "cerne.toml").write_text('[search]\nembedder = "none"\n')

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        return stopped.value.code, *capsys.readouterr()

    return run
