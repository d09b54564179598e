import os
import re
import subprocess
import sys

import pytest

from cerne.errors import ConfigError, InputError
from cerne.tools import folders


def texts(project):
    return {file.name: file.text for file in project.instructions()}


def test_nothing_configured_reads_nothing(write, open_project, monkeypatch):
    monkeypatch.chdir(write("repo/CLAUDE.md", "rule").parent)
    write("home/.claude/CLAUDE.md", "rule")
    monkeypatch.setattr(folders, "_stamp", pytest.fail)
    project = open_project(root=None)
    assert (project.instructions(), project.skills(), project.problems, project.search_skills("x")) == ([], [], [], [])
    with pytest.raises(ConfigError, match="root"):
        project.remember("x")


def test_files_run_from_general_to_specific(write, open_project, tmp_path):
    slug = re.sub("[^A-Za-z0-9]", "-", str((tmp_path / "repo").resolve()))
    home = [".claude/CLAUDE.md", ".codex/AGENTS.md", f".claude/projects/{slug}/memory/MEMORY.md"]
    repo = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "api/AGENTS.override.md", "MEMORY.md"]
    unread = ["CLAUDE.md", "repo/api/AGENTS.md", "repo/web/CLAUDE.md"]
    for path in [*(f"home/{name}" for name in home), *(f"repo/{name}" for name in repo), *unread]:
        write(path, path)
    assert list(texts(open_project(workdir="api"))) == repo
    in_order = [f"~/{home[0]}", f"~/{home[1]}", *repo[:-1], f"~/{home[2]}", "MEMORY.md"]
    assert list(texts(open_project(workdir="api", home=True))) == in_order


@pytest.mark.parametrize("settings", [{"root": "no-such-folder"}, {"workdir": ".."}, {"skills": ["no-such-folder"]}])
def test_a_wrong_folder_is_the_operators_error(open_project, settings):
    with pytest.raises(ConfigError, match=next(iter(settings))):
        open_project(**settings)


@pytest.mark.parametrize("how", ["link", "copy"])
def test_a_twin_is_sent_once(write, open_project, tmp_path, how):
    agents = write("repo/AGENTS.md", "Use uv.")
    (tmp_path / "repo/CLAUDE.md").symlink_to(agents) if how == "link" else write("repo/CLAUDE.md", "Use uv.\r\n")
    assert texts(open_project()) == {"AGENTS.md": "Use uv."}


def test_imports_are_relative_and_stop_at_code_cycles_and_four_hops(write, open_project):
    write("repo/CLAUDE.md", "See @docs/1.md. Ask @alice, a@b.md.\n`@no.md`\n```\n@no.md\n```\n@gone.md @my\\ file.md")
    write("repo/no.md", "no")
    write("repo/my file.md", "spaced")
    for number in range(1, 7):
        write(f"repo/docs/{number}.md", f"@{number + 1}.md @../CLAUDE.md")
    project = open_project()
    assert list(texts(project)) == ["CLAUDE.md", *(f"docs/{number}.md" for number in range(1, 5)), "my file.md"]
    assert project.problems == [
        "docs/4.md: @5.md was not imported: it is more than 4 imports away.",
        "CLAUDE.md: @gone.md was not imported: there is no such file.",
    ]


@pytest.mark.parametrize("home", [False, True])
def test_nothing_leads_out_of_the_folders(write, open_project, tmp_path, home):
    outside = write("outside.md", "PRIVATE")
    for path in ("home/.claude/.credentials.json", "repo/.env", "repo/.git/config", "repo/data.txt"):
        write(path, "PRIVATE")
    write("repo/CLAUDE.md", f"@../outside.md @{outside} @link.md @~/.claude/.credentials.json @.env @.git/config")
    write("repo/MEMORY.md", "@data.txt")
    (tmp_path / "repo/link.md").symlink_to(outside)
    (tmp_path / "repo/AGENTS.md").symlink_to(outside)
    project = open_project(home=home)
    assert list(texts(project)) == ["CLAUDE.md", "MEMORY.md"]
    assert len(project.problems) == 7


def test_unusable_files_are_named_and_the_rest_load(write, open_project, tmp_path):
    write("repo/CLAUDE.md", "x" * (4 * 2**20 + 1))
    write("repo/CLAUDE.local.md", b"\x89PNG\0\0")
    write("repo/MEMORY.md", "fine")
    os.mkfifo(tmp_path / "repo/AGENTS.md")
    (tmp_path / "repo/AGENTS.override.md").symlink_to("AGENTS.override.md")
    project = open_project()
    assert texts(project) == {"MEMORY.md": "fine"}
    named = [problem.partition(":")[0] for problem in project.problems]
    assert named == ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md"]


def test_comments_go_except_in_code(write, open_project):
    write("repo/CLAUDE.md", "a\n<!-- for people\n@x.md -->\nb\n```html\n<!-- kept -->\n```\n<!-- unclosed")
    assert texts(open_project()) == {"CLAUDE.md": "a\nb\n```html\n<!-- kept -->\n```\n<!-- unclosed"}


def test_long_files_are_cut_at_a_line_and_say_so(write, open_project):
    write("repo/AGENTS.md", "ação longa\n" * 4_000)
    write("repo/MEMORY.md", "- note\n" * 300)
    project = open_project()
    agents, memory = texts(project).values()
    assert agents.endswith("longa")
    assert 32_700 < len(agents.encode()) <= 32_768
    assert (len(memory.splitlines()), len(project.problems)) == (200, 2)


def test_settled_files_are_not_read_again_until_they_change(write, open_project, monkeypatch):
    file = write("repo/CLAUDE.md", "one @later.md")
    os.utime(file, (1, 1))
    project = open_project()
    first = texts(project)
    with monkeypatch.context() as patch:
        patch.setattr(folders, "read_text", pytest.fail)
        assert texts(project) == first
    write("repo/later.md", "now")
    assert texts(project)["later.md"] == "now"
    write("repo/later.md", "new")
    assert texts(project)["later.md"] == "new"
    file.unlink()
    assert texts(project) == {}


def test_a_note_is_saved_once_on_one_line_without_secrets(open_project):
    project = open_project()
    assert project.remember("Use pnpm,\n# não npm.")
    assert not project.remember("- use  pnpm, # nao npm")
    project.remember("The password is hunter22")
    assert texts(project) == {"MEMORY.md": "- Use pnpm, # não npm.\n- The password is [secret]"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_note_follows_the_files_own_encoding(write, open_project, encoding):
    file = write("repo/MEMORY.md", "# Memória\r\n- ação".encode(encoding))
    open_project().remember("Só português")
    assert file.read_bytes().decode(encoding) == "# Memória\r\n- ação\r\n- Só português\r\n"


@pytest.mark.parametrize(
    ("held", "note", "cause"), [("- a\n" * 200, "b", "full"), ("", " ", "empty"), ("", "x" * 1_001, "1,000")]
)
def test_a_note_that_could_not_be_read_back_is_refused(write, open_project, held, note, cause):
    file = write("repo/MEMORY.md", held)
    with pytest.raises(InputError, match=cause):
        open_project().remember(note)
    assert file.read_text() == held


@pytest.mark.parametrize("target", ["outside.md", "repo/run.sh"])
def test_a_note_is_not_written_through_a_link(write, open_project, tmp_path, target):
    project, file = open_project(), write(target, "")
    (tmp_path / "repo/MEMORY.md").symlink_to(file)
    with pytest.raises(InputError, match="nothing was written"):
        project.remember("x")
    assert file.read_text() == ""


def test_processes_remember_at_once(open_project, tmp_path):
    project = open_project()
    code = "import pathlib, cerne.tools.project as n; [n.append_note(pathlib.Path.cwd(), f'n{i}') for i in range(30)]"
    writers = [subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path / "repo") for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert texts(project)["MEMORY.md"].splitlines() == [f"- n{number}" for number in range(30)]
