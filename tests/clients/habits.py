"""How a scripted model calls each client's tools, and tells its requests apart. None of it comes from Cerne."""

import json

from tests.fake_provider import ToolCall


class Habits:
    summarises_everything = True
    """False for a client that keeps its last steps out of its compaction request."""

    always_sends = ()

    def plan(self, steps):
        return None

    def delegate(self, name, task):
        return []

    def subagent_of(self, request):
        return None


class ClaudeCode(Habits):
    def shell(self, command):
        return ToolCall("Bash", {"command": command})

    def plan(self, steps):
        return ToolCall("TodoWrite", {"todos": [{"content": s, "activeForm": s, "status": "pending"} for s in steps]})

    def delegate(self, name, task):
        return [ToolCall("Agent", {"description": name, "prompt": task, "subagent_type": "general-purpose"})]

    def subagent_of(self, request):
        return request.headers.get("x-claude-code-agent-id")

    def is_compaction(self, request):
        return any("Respond with TEXT ONLY" in text for text in request.texts[-3:])


class Codex(Habits):
    always_sends = ("<cwd>",)

    def shell(self, command):
        return self._script("exec_command", {"cmd": command})

    def plan(self, steps):
        return self._script("update_plan", {"plan": [{"step": step, "status": "pending"} for step in steps]})

    def delegate(self, name, task):
        spawn = {"task_name": name, "message": task, "fork_turns": "none"}
        calls = {"spawn_agent": spawn, "wait_agent": {"timeout_ms": 60_000}}
        return [ToolCall(tool, arguments, namespace="collaboration") for tool, arguments in calls.items()]

    def subagent_of(self, request):
        thread = request.headers.get("thread-id")
        return thread if thread != request.headers.get("session-id") else None

    def is_compaction(self, request):
        return request.body["input"][-1].get("type") == "compaction_trigger"

    def _script(self, tool, arguments):
        return ToolCall("exec", f"text((await tools.{tool}({json.dumps(arguments)})).output ?? 'ok')", custom=True)


class Pi(Habits):
    summarises_everything = False

    def shell(self, command):
        return ToolCall("bash", {"command": command})

    def is_compaction(self, request):
        return not request.tools and "module_" in request.text


class Opencode(Pi):
    def plan(self, steps):
        return ToolCall("todowrite", {"todos": [{"content": s, "status": "pending", "priority": "low"} for s in steps]})

    def delegate(self, name, task):
        return [ToolCall("task", {"description": name, "prompt": task, "subagent_type": "general"})]

    def subagent_of(self, request):
        return request.headers.get("x-parent-session-id") and request.headers["x-session-id"]


HABITS = {"claude": ClaudeCode(), "codex": Codex(), "opencode": Opencode(), "pi": Pi()}
