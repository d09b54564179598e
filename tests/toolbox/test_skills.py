import pytest

from cerne.errors import InputError, NotFoundError

PDF = "repo/.agents/skills/pdf"


def skill(name, description="Fills in forms.", extra=""):
    return f"---\nname: {name}\ndescription: {description}\n{extra}---\n\n# Steps\n"


def test_a_skill_with_its_files(write, open_project):
    write(f"{PDF}/SKILL.md", skill("pdf"))
    for path in ("scripts/fill.py", "forms.md", ".env", "scripts/__pycache__/fill.pyc"):
        write(f"{PDF}/{path}", path)
    project = open_project()
    found = project.skill("/PDF")
    assert (found.name, found.description, found.body) == ("pdf", "Fills in forms.", "# Steps")
    assert found.files == ("forms.md", "scripts/fill.py")
    assert project.read_skill_file("pdf", "scripts\\fill.py") == "scripts/fill.py"
    with pytest.raises(NotFoundError, match=r"forms\.md"):
        project.read_skill_file("pdf", "form.md")
    with pytest.raises(NotFoundError, match="closest: pdf"):
        project.skill("pdfs")


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf---\r\nname: pdf\r\ndescription: 'Use when: a form'\r\n---\r\nBody",
        "---\nname: 'pdf'\ndescription: >\n  Use when:\n  a form\nmetadata:\n  version: 1.0\n---\nBody",
        '\n---  \nName: PDF\nDescription: "Use when: a form"\nallowed-tools: [Read, Bash]\n---\nBody',
        "---\ndescription: |\n  Use when: a form\nargument-hint: '[file] [page]'\n---\nBody".encode("utf-16"),
        "---\nname: PDF Forms\ndescription: 'Use when:\n  a form'\n---\nBody",
    ],
)
def test_front_matter_as_people_write_it(write, open_project, content):
    write(f"{PDF}/SKILL.md", content)
    project = open_project()
    assert [(each.name, each.description, each.body) for each in project.skills()] == [
        ("pdf", "Use when: a form", "Body")
    ]
    assert project.problems == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# No front matter", "description"),
        ("---\nname: bad\n", "never closed"),
        (skill("bad", '"open'), "YAML"),
        (skill("bad", "Use when: a form"), "quotes around a value"),
        (b"\0\1\2abcdefg", "not a text"),
    ],
)
def test_a_broken_skill_is_named_and_skipped(write, open_project, content, cause):
    write(f"{PDF}/SKILL.md", skill("pdf"))
    write("repo/.claude/skills/bad/SKILL.md", content)
    project = open_project()
    (problem,) = project.problems
    assert problem.startswith(".claude/skills/bad/SKILL.md")
    assert cause in problem
    assert [each.name for each in project.skills()] == ["pdf"]


def test_the_nearest_of_a_name_wins(write, open_project, tmp_path):
    for place in ("team/office", "repo/.claude/skills", "home/.claude/skills"):
        write(f"{place}/pdf/SKILL.md", skill("pdf", place))
    write("home/.agents/skills/mine/SKILL.md", skill("mine"))
    assert [each.description for each in open_project().skills()] == ["repo/.claude/skills"]
    project = open_project(skills=[tmp_path / "team"], home=True)
    assert [each.description for each in project.skills()] == ["Fills in forms.", "team/office"]
    assert len(project.problems) == 2


def test_links_are_followed_only_within_the_folders(write, open_project, tmp_path):
    write(f"{PDF}/SKILL.md", skill("pdf"))
    write("elsewhere/stray/SKILL.md", skill("stray"))
    (tmp_path / "repo/.claude").mkdir()
    (tmp_path / "repo/.claude/skills").symlink_to("../.agents/skills")
    (tmp_path / "repo/.agents/skills/stray").symlink_to(tmp_path / "elsewhere/stray")
    project = open_project()
    assert [each.name for each in project.skills()] == ["pdf"]
    assert project.problems
    assert all("stray: it leads outside" in problem for problem in project.problems)


@pytest.mark.parametrize("path", ["../../../notes.md", "{notes}", "link.md", ".env", "a\0b", "x" * 5_000])
def test_only_a_skills_own_files_can_be_read(write, open_project, tmp_path, path):
    write(f"{PDF}/SKILL.md", skill("pdf"))
    write(f"{PDF}/.env", "private")
    notes = write("repo/notes.md", "private")
    (tmp_path / PDF / "link.md").symlink_to(notes)
    project = open_project()
    assert project.skill("pdf").files == ()
    with pytest.raises((InputError, NotFoundError)):
        project.read_skill_file("pdf", path.format(notes=notes))


def test_search_follows_edits_and_leaves_out_what_only_users_load(write, open_project):
    write(f"{PDF}/SKILL.md", skill("pdf"))
    write("repo/.agents/skills/deploy/SKILL.md", skill("deploy", "Ships forms.", "disable-model-invocation: true\n"))
    project = open_project()
    assert [each.name for each in project.search_skills("a form")] == ["pdf"]
    assert project.skill("deploy").user_only
    write("repo/.agents/skills/sheets/SKILL.md", skill("sheets", "Edits spreadsheets."))
    assert [each.name for each in project.search_skills("my spreadsheet")] == ["sheets"]
