"""An agent's digest opens with where the work stands, in quotes."""

import pytest

import cerne
from tests.context.client import chat, filler
from tests.digest.test_transcript import used, work


@pytest.fixture(scope="module")
def digest():
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        yield lambda *messages, budget=1200: engine.digest(chat(*messages)["messages"], budget=budget)


def edit(id, path, new="b"):
    return used(id, "Edit", "Updated.", file_path=path, old_string="a", new_string=new)


def shell(*commands):
    return [message for n, command in enumerate(commands) for message in used(f"s{n}", "Bash", "", command=command)]


TODOS = [
    {"content": "Lex commas", "status": "completed", "activeForm": "Lexing commas"},
    {"content": "Parse commas", "status": "in_progress"},
]


def test_the_request_plan_runs_and_files_come_first_and_each_run_only_once(digest):
    made = digest(
        "Make the parser accept trailing commas.",
        *used("p", "TodoWrite", "ok", todos=TODOS),
        *used("t", "Bash", f"Exit code 1\n{filler(1, 600)}\nFAILED test_list\n1 failed", command="pytest -q"),
        *work(30),
        *edit("e", "src/lex.py"),
        *used("l", "Bash", "Exit code 1\nlex.py:3: unused name", command="ruff check"),
    )
    titles = ["Last request up to here", "Plan", "Last test run", "Failed, and not run again with success"]
    assert list(made.sections)[:5] == [*titles, "Files written"]
    (task,), (plan,), (test,), (failed,) = (made.sections[title] for title in titles)
    assert task == "user: Make the parser accept trailing commas."
    assert "completed=Lex commas" in plan and "Parse commas, status=in_progress" in plan and "Lexing" not in plan
    assert "Exit code 1" in test and test.endswith("FAILED test_list\n1 failed [files were edited after this]")
    assert failed.endswith("unused name") and made.text.count("unused name") == 1


def test_a_plan_from_before_the_request_says_so(digest):
    planned = used("p", "TodoWrite", "ok", todos=TODOS)
    made = digest("Fix the parser.", *planned, *work(30), "Done.", "Now write a page about it.")
    assert made.sections["Plan"][0].endswith("[from before that request]")


def test_a_long_plan_loses_its_code_before_any_step(digest):
    plan = "\n".join(f"{n}. Move the module number {n}.\n```\n{filler(n, 200)}\n```" for n in range(1, 9))
    (shown,) = digest("Split it.", *used("p", "ExitPlanMode", "Approved.", plan=plan), *work(20)).sections["Plan"]
    assert all(f"{n}. Move the module number {n}." in shown for n in range(1, 9))


@pytest.mark.parametrize("budget", [700, 1200, 2000])
@pytest.mark.parametrize("answer", ["yeah, do it all", "the second one", "ok"])
def test_a_short_answer_comes_with_the_reply_that_it_answered(digest, answer, budget):
    offer = f"{filler(1, 400)}. I could also drop the cache, or rename the flags."
    said = ("Find out why the build is slow.", *work(10), offer, answer, *work(30))
    made = digest(*said, budget=budget)
    assert made.sections["Last request up to here"] == ["user: Find out why the build is slow."]
    offered, answered = made.sections["Said after it"]
    assert offered.endswith("rename the flags.") and answered == f"user: {answer}"
    assert made.text.count(f"rename the flags.\nuser: {answer}\n") == 1


def test_a_short_request_is_the_request_if_it_is_the_first(digest):
    assert digest("Fix it", *work(30)).sections["Last request up to here"] == ["user: Fix it"]


def test_older_edits_are_quoted_whole_or_not_at_all(digest):
    edits = [message for n in range(12) for message in edit(f"e{n}", "a.py", filler(n, 700) if n % 2 else f"x = {n}")]
    quoted = [line for line in digest("Tidy a.py.", *edits).sections["Conversation"] if "Edit(" in line]
    assert ["[…]" in line for line in quoted] == [False] * 6 + [True]


@pytest.mark.parametrize(
    ("commands", "written", "deleted"),
    [
        (["echo 1 > a.py", "echo 1 > b.py", "rm -f a.py 2>/dev/null"], ["b.py"], ["a.py"]),
        (["echo 1 > a.py && python a.py; rm 'a.py'"], [], ["a.py"]),
        (["rm a.py; echo 1 > a.py"], ["a.py"], []),
        (["git rm a.py", "echo 1 > a.py"], ["a.py"], []),
        (["echo 1 > tmp/a.py", "echo 1 > try_1.py", "rm -rf tmp/ try_*.py"], [], ["tmp/", "try_*.py"]),
        (["echo 1 > /app/a.py", "rm ./a.py"], [], ["./a.py"]),
        (["echo 1 > src/a.py", "rm a.py"], ["src/a.py"], ["a.py"]),
        (["echo 1 > a.py", "git rm --cached a.py", "echo 'then; rm a.py'"], ["a.py"], []),
        (["echo 1 > a.py", "cat <<EOF > b.sh\nrm a.py\nEOF"], ["a.py", "b.sh"], []),
        (["echo 1 > a.py", "mv a.py b.py"], ["b.py"], ["a.py"]),
        (["echo 1 > a.py", "apply_patch <<EOF\n*** Begin Patch\n*** Delete File: a.py\nEOF"], [], ["a.py"]),
        (["apply_patch <<EOF\n*** Update File: a.py\n*** Move to: b.py\nEOF"], ["b.py"], ["a.py"]),
    ],
)
def test_a_deleted_file_is_not_listed_as_written(digest, commands, written, deleted):
    sections = digest("Go.", *shell(*commands)).sections
    assert [entry.split()[0] for entry in sections.get("Files written", [])] == written
    assert sections.get("Files deleted", []) == deleted


def test_a_removal_that_failed_deletes_nothing(digest):
    sections = digest("Go.", *edit("e", "a.py"), *used("r", "Bash", "Exit code 1", command="rm a.py")).sections
    assert sections["Files written"] == ["a.py (Edit)"] and "Files deleted" not in sections


def test_what_a_search_found_beside_the_files_in_hand_stays(digest):
    rows = "src/load.py:9: read_flags()\ndocs/old.md:2: read_flags\nsrc/part1.py:4: read_flags()"
    made = digest("Go.", *used("g", "Bash", rows, command="grep -rn read_flags ."), *work(30))
    assert made.sections["Found by searches, in the same folders"] == ["src/load.py:9: read_flags()"]


def test_an_agent_with_a_coding_clients_tools_opens_its_next_session_briefly():
    names = ("Bash", "Edit", "Glob", "Grep", "Read", "TodoWrite", "Write")
    tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in names]
    said = chat("Make the parser accept trailing commas.", *work(30), "Lists are done. Tuples come next.", "Thanks")
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        engine.prepare({**said, "tools": tools}, user="ana", session="first")
        sent = str(engine.prepare({**chat("Where were we?"), "tools": tools}, user="ana", session="next").request)
    assert "trailing commas" in sent and "Tuples come next" in sent and "src/part3.py" not in sent
