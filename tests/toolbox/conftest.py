import pytest

from cerne.config.sections import ProjectSettings
from cerne.tools.project import Project


@pytest.fixture
def write(tmp_path):
    """Writes a file under the test's folder, in which "repo" is the project and "home" the home folder."""

    def write(path, content):
        file = tmp_path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    return write


@pytest.fixture
def open_project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "repo").mkdir(exist_ok=True)
    return lambda **settings: Project(ProjectSettings(**{"root": tmp_path / "repo", **settings}), None)
