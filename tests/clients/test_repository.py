"""Say it once: what a repository's case carries from one coding session to the next, and what it must not."""

import json
import shlex
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import pytest

from cerne.diagnose.cost import format_dollars, price_of
from cerne.doors.cli import main, repo, run
from cerne.doors.cli.receipt import Receipt
from cerne.doors.http.proxy import OneClient
from cerne.log.messages import Usage
from cerne.server.app import create_app
from cerne.text import tokens
from tests.clients.habits import HABITS
from tests.clients.job import PLAN, source
from tests.clients.test_replay import STAND_INS, ClaudeCode
from tests.fake_provider import FakeProvider, Reply, ToolCall
from tests.server.conftest import listening

RULE, CORRECTION = "Never touch the migrations folder.", "Use pnpm instead of npm."
SUMMARY = "The user wanted the ledger checked. Half of the modules are done, and no error has turned up so far."
LOGIN = {"authorization": "Bearer sk-ant-oat01-dummy"}


class Desk:
    """One person's machine. Each session is a run of its own."""

    def __init__(self, provider, folder, monkeypatch):
        self.provider, self.folder, self.monkeypatch, self.count = provider, folder, monkeypatch, 0
        self.config = folder / "settings.toml"
        self.config.write_text(f'store = "cerne.db"\nsearch.cache = "{folder}/models"')

    def enter(self, name):
        if not (self.folder / name).exists():
            git(self.folder, "init", "-q", name)
        self.monkeypatch.chdir(self.folder / name)

    @contextmanager
    def session(self, kind=ClaudeCode, *, headers=LOGIN, fresh=False, budget=None):
        self.count += 1
        user, name = None if fresh else repo.repository(), f"session-{self.count}"

        class Named(kind):
            def headers(self):
                return {key: name if value == "s" else value for key, value in super().headers().items()} | headers

        with repo.open_engine(None, self.config) as engine:
            receipt, upstream = Receipt(engine, user), self.provider.openai_url
            app = create_app(engine, upstream=upstream, budget=budget, only=OneClient(user, on_call=receipt.count))
            with listening(app) as url, httpx2.Client(base_url=url, timeout=60, trust_env=False) as http:
                yield Named(http)
            receipt.tell("")

    def say(self, client, words, *replies):
        """What the provider got for it."""
        self.provider.script(*replies)
        client.work([{"role": "user", "content": words}] if client.history else client.opening(words))
        return self.provider.requests[-1].text

    def opening(self, kind=ClaudeCode, **options):
        with self.session(kind, **options) as client:
            return self.say(client, "Good morning.")

    def command(self, line):
        with pytest.raises(SystemExit) as ended:
            main([*shlex.split(line), "--config", str(self.config)])
        return ended.value.code


def git(folder, *arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], cwd=folder, check=True)


def remember(text, **more):
    return Reply(calls=[ToolCall("cerne_remember", {"text": text, **more})])


@pytest.fixture
def desk(provider, tmp_path, monkeypatch):
    made = Desk(provider, tmp_path, monkeypatch)
    made.enter("web")
    return made


def test_corrections_reach_every_client_and_worktree_and_no_other_repository(desk, provider):
    with desk.session(headers={**LOGIN, "x-cerne-user": "ana"}) as client:
        desk.say(client, f"Check the ledger. {RULE}")
        desk.say(client, CORRECTION, "Two modules are left: tax and refunds.")
    git(".", "commit", "-q", "--allow-empty", "-m", "first")
    git(".", "worktree", "add", "-q", "../branch")
    (desk.folder / "branch/src").mkdir()
    desk.enter("branch/src")
    for kind in STAND_INS.values():
        assert RULE in (sent := desk.opening(kind)) and CORRECTION in sent and "Two modules are left" in sent
    assert "cerne-digest" not in desk.opening(fresh=True)
    desk.enter("api")
    assert "cerne-digest" not in desk.opening(headers={**LOGIN, "x-cerne-user": "ana"})
    assert all(request.tools for request in provider.requests), "a subscription's login was borrowed"
    assert not (desk.folder / "models").exists()


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize("name", ["claude", "opencode", "codex"])
def test_what_the_clients_summary_left_out_is_put_back(desk, provider, name, fresh):
    with desk.session() as client:
        desk.say(client, "Keep the amounts in cents.")
    with desk.session(STAND_INS[name], fresh=fresh) as client:
        desk.say(client, f"Check the ledger. {RULE}", "The batch size of the importer is 512.")
        desk.say(client, CORRECTION)
        provider.script(SUMMARY)
        client.history += client.opening("Go on.")[:1] * (name == "claude")
        client.history = client.compact()
        if name == "claude":
            client.work([])
        if name == "opencode":
            asked = {"role": "user", "content": "What did we do so far?"}
            client.history = [asked, {"role": "assistant", "content": SUMMARY}]
        sent = desk.say(client, "Add an email column.")
        assert (sent.count(RULE), sent.count(CORRECTION)) == (1, 1)
        assert ("amounts in cents" in sent) != fresh and "where it stopped" not in sent
        desk.say(client, "And now?", Reply(calls=[ToolCall("cerne_recall", {"query": "importer batch size"})]))
        assert "512" in provider.requests[-1].last_text
    sent = desk.opening()
    assert (RULE in sent) != fresh and "What did we do" not in sent and SUMMARY not in sent


def test_a_correction_reaches_a_session_that_is_under_way_once(desk):
    with desk.session() as one, desk.session(STAND_INS["codex"]) as other:
        desk.say(one, "Check the ledger.")
        desk.say(other, CORRECTION, "I will rewrite the importer.")
        desk.say(one, "Check the invoices.")
        sent = desk.say(one, "Check the refunds.")
    assert sent.count(CORRECTION) == 1 and "rewrite the importer" not in sent


def test_a_rewind_is_no_compaction(desk):
    with desk.session() as client:
        desk.say(client, f"Check the ledger. {RULE}")
        client.history = []
        assert RULE not in desk.say(client, "Start with the importer instead.")


def test_the_opening_is_brief_and_keeps_an_old_rule_with_its_change(desk):
    with desk.session() as client:
        desk.say(client, "Never push to the release branch.")
        desk.say(client, "You can push to the release branch from today.")
        for number in range(25):
            desk.say(client, f"Look at this part, number {number}:\n{source(number, 8)}", source(number + 50, 12))
    with desk.session() as client:
        sent = desk.say(client, "Good morning.")
        assert sent.index("Never push") < sent.index("You can push") and "number 24" in sent
        assert tokens.count(sent[sent.index("<cerne-digest") : sent.index("</cerne-digest")]) < 2600


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_an_unfinished_session_leaves_its_plan(desk, name):
    steps = [HABITS[name].plan(PLAN), *(HABITS[name].shell(f"cat module_1{number}.py") for number in range(7))]
    with desk.session(STAND_INS[name]) as client:
        desk.say(client, "Audit the ledger.", *(Reply(calls=[step]) for step in steps), "I stopped at the tax table.")
    sent = desk.opening()
    assert all(each in sent for each in (*PLAN, "Audit the ledger.", "I stopped at the tax table."))


def test_only_the_person_teaches(desk, provider):
    brief, nested = "Find the login code. Never modify any files.", "Review the diff. Never run the tests, it's slow."
    with desk.session() as client:
        delegating = Reply(calls=[ToolCall("Agent", {"prompt": brief})])
        desk.say(client, f"Where is login handled? {RULE}", delegating, remember("Never modify any files."), "In auth.")
        desk.say(client, "Thanks.", remember("Always deploy on Fridays."))
        assert "Not saved" in provider.requests[-1].last_text
        provider.script(Reply(calls=[ToolCall("Bash", {"command": f"claude -p {shlex.quote(nested)}"})]))
        client.post(client.body([*client.history, *client.opening("Get a second opinion.")[:1]]))
        client.http.post(
            "/v1/messages",
            json=client.body(client.opening(nested)),
            headers={**client.headers(), "x-claude-code-session-id": "nested"},
        ).raise_for_status()
    sent = desk.opening()
    assert RULE in sent and "Never modify" not in sent and "Fridays" not in sent and "user: Review" not in sent


def test_a_rule_holds_everywhere_only_if_the_user_says_so(desk, provider, capsys):
    signing = "In all my projects, sign the commits."
    with desk.session() as client:
        desk.say(client, CORRECTION, remember(CORRECTION, everywhere=True))
        assert "this repository alone" in provider.requests[-1].last_text
        desk.say(client, signing, remember(signing, everywhere=True))
    undo = next(line for line in capsys.readouterr().err.splitlines() if "repo undo" in line).partition("cerne ")[2]
    desk.enter("api")
    assert signing in (sent := desk.opening()) and "pnpm" not in sent
    desk.enter("web")
    assert desk.command(undo) == 0
    assert signing not in (sent := desk.opening()) and "pnpm" not in sent


def test_the_commands_share_the_case(desk, capsys):
    agents = desk.folder / "web/AGENTS.md"
    agents.write_bytes(b"# Notes\r\n" * 300)
    with desk.session() as client:
        desk.say(client, CORRECTION, remember(CORRECTION))
    assert f"e1 (rule) {CORRECTION}" in capsys.readouterr().err
    assert desk.command(f"repo add '{RULE}'") == 0
    for line in "repo show", "case show --repo", "memory list --repo", "memory search pnpm --repo":
        assert desk.command(line) == 0 and "pnpm" in capsys.readouterr().out
    assert (desk.command("repo write"), desk.command("repo write")) == (0, 0)
    assert agents.read_bytes() == b"# Notes\r\n" * 300 + f"- {CORRECTION}\r\n- {RULE}\r\n".encode()
    assert desk.command("repo undo e1") == 0
    assert f"user: {CORRECTION} [no longer holds" in desk.opening()
    mistakes = "repo undo", "repo undo e9", "repo undo --session 0", "case show --repo --user ana", "memory search x"
    assert {desk.command(line) for line in mistakes} == {2}
    assert desk.command("memory forget --text pnpm --repo") == 0 and "pnpm" not in desk.opening()


@pytest.mark.parametrize("is_lazy", [False, True])
def test_on_an_api_key_a_long_session_is_read_into_the_case_at_exit(desk, provider, capsys, is_lazy):
    matter = {"kind": "matter", "text": "Ledger audit: floats failed, so amounts stay in cents.", "turns": [1]}
    provider.model = lambda request: "ok" if request.tools else json.dumps({"entries": [] if is_lazy else [matter]})
    with desk.session(headers={"x-api-key": "dummy"}) as client:
        desk.say(client, f"Do the ledger audit. Floats failed, so amounts stay in cents. {RULE}")
        for number in range(6):
            desk.say(client, f"Next part, number {number}.", source(number, 40))
    assert ("e1 (matter)" in capsys.readouterr().err) != is_lazy
    sent = desk.opening()
    assert (matter["text"] in sent) != is_lazy and RULE in sent and "number 5" in sent


def test_the_receipt_has_the_bill_and_the_digests_that_the_provider_saw(desk, provider, capsys):
    reads = [Reply(calls=[ToolCall("Bash", {"command": f"cat module_{number:02}.py"})]) for number in range(6, 26)]
    with desk.session(budget=8000) as client:
        desk.say(client, "Read the modules.", *reads)
    digests = {r.text.partition("<cerne-digest")[2].partition("</cerne-digest")[0] for r in provider.requests} - {""}
    line = capsys.readouterr().err.splitlines()[0]
    assert digests and f"Calls: 21. Digests: {len(digests)}." in line
    bills = [(each.bill, each.response["usage"]["output_tokens"]) for each in provider.requests]
    usages = [Usage(bill.input, output, bill.cache_read, bill.cache_write) for bill, output in bills]
    assert f": {format_dollars(sum(map(price_of('claude-sonnet-5-5').dollars, usages)))} against" in line


CODEX = """#!{python}
import json, sys, urllib.request
body = json.dumps({{"model": "gpt-5.5", "input": "Hello."}}).encode()
for headers in {{}}, {{"chatgpt-account-id": "1"}}:
    urllib.request.urlopen(urllib.request.Request(sys.argv[2].split('"')[1] + "/responses", body, headers))
"""


def test_a_chatgpt_login_goes_where_codex_would_send_it(desk, provider, monkeypatch):
    (desk.folder / "codex").write_text(CODEX.format(python=sys.executable))
    (desk.folder / "codex").chmod(0o755)
    monkeypatch.setenv("PATH", str(desk.folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(desk.folder))
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with FakeProvider().serving() as chatgpt, FakeProvider().serving() as gateway:
        monkeypatch.setitem(run.UPSTREAMS, "openai", provider.openai_url)
        monkeypatch.setattr(run, "CHATGPT_UPSTREAM", chatgpt.openai_url)
        for options in [], ["--upstream", gateway.openai_url]:
            with pytest.raises(SystemExit, match="0"):
                main(["run", "--config", str(desk.config), *options, "codex"])
    accounts = [[r.headers.get("chatgpt-account-id") for r in each.requests] for each in (provider, chatgpt, gateway)]
    assert accounts == [[None], ["1"], [None, "1"]]


@pytest.mark.parametrize("stream", [False, True])
def test_the_last_iteration_counts_the_whole_history_too(desk, provider, stream):
    with desk.session(budget=8000) as client:
        client.history = client.opening("Read the modules.")[:1]
        for number in range(12):
            call = {"type": "tool_use", "id": f"toolu_{number}", "name": "Read", "input": {"path": f"{number}.py"}}
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": source(number, 50)}
            client.history += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        response = client.http.post("/v1/messages", json=client.body(client.history) | {"stream": stream})
    events = [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: ")]
    usage = (events[-2] if stream else response.json())["usage"]
    assert usage["iterations"][-1]["cache_read_input_tokens"] == usage["cache_read_input_tokens"] > 3000
