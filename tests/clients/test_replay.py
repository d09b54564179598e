"""The job of `make test-clients`, with stand-ins that send the shapes that the real clients were seen to send."""

import copy
import itertools
import json
import re

import pytest

from cerne.dialects import DIALECTS
from tests.clients.habits import HABITS
from tests.clients.job import FOLLOW_UP, TASK, Job, source
from tests.loop.speakers import PATHS

WINDOW, BUDGET, COMPACTS_AT, LINES = 32_000, 12_000, 26_000, 30
IMAGE = "iVBORw0KGgoAAAANSUhEUgAAAEAAAABA"
SCHEMA = {"type": "object"}
NUMBERS = itertools.count()


def text(words, kind="text"):
    return {"type": kind, "text": words}


class StandIn:
    """It keeps its whole history, and compacts by the usage that it is told."""

    def __init__(self, http, agent=None):
        self.http, self.agent, self.history = http, agent, []
        self.wire = DIALECTS[self.dialect]

    def work(self, items):
        self.history += items
        while True:
            reply, used = self.post(self.body(self.history))
            self.history += reply.items
            if not reply.calls:
                return reply.text
            self.history += self.answer(reply.calls[0])
            if used > COMPACTS_AT:
                self.history = self.compact()

    def post(self, body):
        response = self.http.post(PATHS[self.dialect], json=body, headers=self.headers())
        assert response.status_code == 200 and "x-cerne-fallback" not in response.headers, response.text
        return self.wire.reply(response.json()), self.wire.usage(response.json()).input

    def answer(self, call):
        if call.name in ("Agent", "task"):
            helper = type(self)(self.http, call.id)
            output = helper.work(helper.opening(json.loads(call.arguments)["prompt"]))
        else:
            read = re.search(r"module_(\d+)", call.arguments)
            output = source(int(read[1]), LINES) if read else "Done."
        return self.wire.result(call, output).items

    def opening(self, task):
        return [{"role": "user", "content": [text(task)]}]

    def summary_of_transcript(self):
        """Asked under another system prompt, without tools, with the history as one text."""
        transcript = "\n".join(self.wire.message([item]).full_text[:600] for item in self.history)
        body = self.body([{"role": "user", "content": f"Sum this up.\n{transcript}"}], "You write summaries.")
        del body["tools"]
        return [{"role": "user", "content": self.post(body)[0].text}]


class OnAnthropic(StandIn):
    dialect = "anthropic"

    def body(self, history, system="You edit code."):
        messages, mark = copy.deepcopy(history), {"cache_control": {"type": "ephemeral"}}
        if isinstance(messages[-1]["content"], list):
            messages[-1]["content"][-1] |= mark
        tools = [{"name": name, "input_schema": SCHEMA} for name in self.tools]
        fixed = {"model": "claude-sonnet-5-5", "max_tokens": 2000, "system": [text(system) | mark]}
        return {**fixed, "tools": tools, "messages": messages}

    def with_image(self, task):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}}
        return [{"role": "user", "content": [image, text(task)]}]


class ClaudeCode(OnAnthropic):
    tools = ("Agent", "Bash", "Edit", "Read", "TodoWrite")

    def headers(self):
        return {"x-claude-code-session-id": "s", **({"x-claude-code-agent-id": self.agent} if self.agent else {})}

    def opening(self, task):
        reminder = text("<system-reminder>\nThe branch is clean.\n</system-reminder>")
        return [{"role": "user", "content": [reminder, text(task)]}, {"role": "system", "content": "Edit nothing yet."}]

    def answer(self, call):
        nudge = {"role": "system", "content": [text(f"Say how it is going ({call.id}).")]}
        return super().answer(call) + [nudge] * ("module_05" in call.arguments)

    def compact(self):
        *earlier, last = self.history
        asking = {**last, "content": [*last["content"], text("CRITICAL: Respond with TEXT ONLY. Sum it all up.")]}
        return self.opening(f"This session is being continued.\n{self.post(self.body([*earlier, asking]))[0].text}")


class Opencode(OnAnthropic):
    tools = ("bash", "edit", "read", "task", "todowrite")
    compact = StandIn.summary_of_transcript

    def headers(self):
        parent = {"x-parent-session-id": "s"} if self.agent else {}
        return {"user-agent": "opencode/1", "x-session-id": self.agent or "s", **parent}

    def opening(self, task):
        return super().opening(f'"{task}"')


class Pi(StandIn):
    dialect = "chat"
    compact = StandIn.summary_of_transcript

    def headers(self):
        return {"user-agent": "pi"}

    def body(self, history, system="You edit code."):
        tools = [self.wire.define(name, "", SCHEMA) for name in ("bash", "edit", "read", "write")]
        return {"model": "gpt-5.4-mini", "tools": tools, "messages": [{"role": "system", "content": system}, *history]}

    def with_image(self, task):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{IMAGE}"}}
        return [{"role": "user", "content": [text(task), image]}]


class Codex(StandIn):
    dialect = "responses"

    def headers(self):
        return {"user-agent": "codex_exec/1", "session-id": "s", "thread-id": self.agent or "s"}

    def body(self, history):
        tools = [{"type": "custom", "name": "exec"}, {"type": "function", "name": "spawn_agent", "parameters": SCHEMA}]
        space = {"type": "namespace", "name": "functions", "tools": tools}
        given = {"type": "additional_tools", "role": "developer", "tools": [space]}
        rules = {"type": "message", "role": "developer", "content": [text("You edit code.", "input_text")]}
        return {"model": "gpt-6.3-astra", "store": False, "input": [given, rules, *history]}

    def opening(self, task):
        where = self._said("user", "<environment_context>\n<cwd>/repo</cwd>\n</environment_context>")
        return [where, self._between_agents(task) if self.agent else self._said("user", task)]

    def with_image(self, task):
        asked = self._said("user", task)
        asked["content"].insert(0, {"type": "input_image", "image_url": f"data:image/png;base64,{IMAGE}"})
        return [self._said("developer", "Ask before you use the network."), asked]

    def answer(self, call):
        if call.name != "spawn_agent":
            return super().answer(call)
        helper = Codex(self.http, call.id)
        found = helper.work(helper.opening(json.loads(call.arguments)["message"]))
        return [*super().answer(call), self._between_agents(found)]

    def compact(self):
        summary, _ = self.post(self.body([*self.history, {"type": "compaction_trigger"}]))
        where, task, *later = [item for item in self.history if item.get("role") == "user"]
        if "<cwd>" not in str(where):
            where, task = task, where
        return [task, self._said("developer", "You may write files."), where, *later, *summary.items]

    def _said(self, role, words):
        return {"type": "message", "id": f"msg_{next(NUMBERS)}", "role": role, "content": [text(words, "input_text")]}

    def _between_agents(self, words):
        parts = [text("From another agent:", "input_text"), {"type": "encrypted_content", "encrypted_content": words}]
        return {"type": "agent_message", "id": f"amsg_{next(NUMBERS)}", "content": parts}


STAND_INS = {"claude": ClaudeCode, "codex": Codex, "opencode": Opencode, "pi": Pi}


@pytest.mark.parametrize("name", STAND_INS)
def test_a_long_job_loses_nothing_that_the_client_meant(serve, provider, name):
    job = provider.model = Job(HABITS[name])
    provider.window = WINDOW
    client = STAND_INS[name](serve(budget=BUDGET, profiles={"*": {"window": WINDOW}}, deadline=120).http)
    job.start()
    client.work(client.opening(TASK))
    job.resume()
    client.work(client.with_image(FOLLOW_UP))
    assert job.verdict() == []
    assert job.digests >= 2 and job.compactions
    assert all(request.status == 200 and request.bill.input <= BUDGET for request in job.main)
    if name == "codex":  # its opening stays in the cache, although recall joins its tools
        digested = next(request for request in job.main if "<cerne-digest" in request.text)
        opening = job.main[0].body["input"]
        assert "cerne_recall" in digested.tools and digested.body["input"][: len(opening)] == opening
        assert job.compactions[0].body["input"][: len(opening)] == opening
