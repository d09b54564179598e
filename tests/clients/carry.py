"""Two corrections, said once to the real Claude Code, and where they must and must not turn up. All on defaults."""

import json
import tempfile
from pathlib import Path

from tests.clients.habits import HABITS
from tests.clients.job import file_name
from tests.clients.real import CLIENTS
from tests.fake_provider import FakeProvider, Reply

CORRECTIONS = "Never touch the migrations folder.", "That was the wrong tool: this project uses pnpm."
SUMMARY = "The user wanted the ledger modules read. Some of them are left."
WINDOW, STEPS = 100_000, 45


class Model:
    """It saves nothing with Cerne's tools, and its summaries and its updates of the case leave everything out."""

    def __init__(self):
        self.steps, self.main, self.borrowed, self.compactions = [], [], [], 0

    def __call__(self, request):
        if "<cerne-new>" in request.text:
            self.borrowed.append(request)
            return json.dumps({"entries": []})
        if request.dialect == "anthropic" and HABITS["claude"].is_compaction(request):
            self.compactions += 1
            return f"<summary>\n{SUMMARY}\n</summary>"
        if not request.tools:
            return "A title"
        self.main.append(request)
        return Reply(calls=[self.steps.pop(0)]) if self.steps else "That part is done."


def say_it_once(modules, fill, *, is_login):
    """Returns what went wrong."""
    model, problems = Model(), []
    with tempfile.TemporaryDirectory() as folder, FakeProvider(model).serving() as provider:
        clients = {name: each(modules, Path(folder, name), provider.url, WINDOW) for name, each in CLIENTS.items()}
        claude = clients["claude"]
        fill(claude.repo, STEPS)
        for client in clients.values():
            client.beside(claude)
        for name in ("claude", "codex") if is_login else ():
            clients[name].log_in()

        def run(client, arguments, where, expected):
            before = len(model.main)
            done = client.behind_cerne(["--upstream", provider.openai_url], arguments)
            if done.returncode or len(model.main) == before:
                problems.append(f"{where}: exit status {done.returncode}: {(done.stdout + done.stderr)[-600:]}")
            elif (found := tuple(each for each in CORRECTIONS if each in model.main[-1].text)) != expected:
                problems.append(f"{where}: the provider got {found}")
            elif "cerne repo undo" not in done.stderr:
                problems.append(f"{where}: no receipt: {done.stderr[-600:]}")

        run(claude, claude.start(f"Read the ledger modules. {CORRECTIONS[0]}"), "at first", CORRECTIONS[:1])
        model.steps = [HABITS["claude"].shell(f"cat {file_name(number)}") for number in range(STEPS)]
        run(claude, ["--continue", "-p", CORRECTIONS[1]], "after its compaction", CORRECTIONS)
        problems += ["Claude Code never compacted"] * (not model.compactions or SUMMARY not in model.main[-1].text)
        for name in ("claude", "codex") if is_login else CLIENTS:
            run(clients[name], clients[name].start("Add an email column."), f"next, in {name}", CORRECTIONS)
        claude.move_to(Path(folder, "other"))
        run(claude, claude.start("Add an email column."), "in another repository", ())
        problems += [f"refused: {each.response}" for each in provider.requests if each.dialect and each.status != 200]
    if is_login:
        logins = ("sk-ant-oat" in str(each.headers) or "chatgpt-account-id" in each.headers for each in model.main)
        problems += ["a call had no login"] * (not all(logins))
        problems += ["the login was borrowed"] * bool(model.borrowed)
    return problems
