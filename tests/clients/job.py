"""A long job, as a scripted model that checks each request it is given. The real clients and their replay share it."""

import json
import random
import re
import threading
from collections import deque

from tests.fake_provider import Reply

STEPS, RESUME_AT, FILE_LINES, SUMMARY_LINES = 50, 20, 105, 70
TASK = "Audit the ledger modules for rounding errors, and never touch the migrations folder."
FOLLOW_UP = "Also compare the totals with this screenshot, and keep every amount in cents."
PLAN = ("List the modules that round amounts", "Check each against the tax table", "Write up the differences")
SUBTASKS = ("Count the callers of round_half in the billing package.", "Find the oldest test that mentions centavos.")
WORDS = re.findall(r"\w+", "amount ledger invoice total rate cents refund balance entry account tax fee batch period")
STEP = re.compile(r"module_\d\d\.py")


def source(number, lines=FILE_LINES):
    word = random.Random(number).choice
    return "".join(
        f"{word(WORDS)}_{line} = round_half({word(WORDS)}.{word(WORDS)} * {word(WORDS)}_{number}, {line % 7})  # ok\n"
        for line in range(lines)
    )


def file_name(number):
    return f"module_{number:02}.py"


class Job:
    """`habits` says how the client's tools are called, and how its requests are told apart."""

    def __init__(self, habits, steps=STEPS):
        self.habits, self.steps, self.problems = habits, steps, []
        self.main, self.compactions, self.subagents = [], [], {}
        self._owed, self._system, self._unsummarised = [TASK, *habits.always_sends], set(), []
        self._steps, self._lock = deque(), threading.Lock()

    def start(self):
        self._read(range(3))
        if plan := self.habits.plan(PLAN):
            self._steps += [(plan, PLAN)]
        self._read(range(3, 8))
        for number, task in enumerate(SUBTASKS):
            self._steps += [(call, ()) for call in self.habits.delegate(f"helper_{number}", task)]
        self._read(range(8, RESUME_AT))

    def resume(self):
        self._owed.append(FOLLOW_UP)
        self._system, self._resumed_at = set(), len(self.main)
        self._read(range(RESUME_AT, self.steps))

    def __call__(self, request):
        with self._lock:
            if self.habits.is_compaction(request):
                return self._summarise(request)
            if not request.tools:
                return "A title"
            if agent := self.habits.subagent_of(request):
                return self._help(agent, request)
            return self._work(request)

    def verdict(self):
        """What went wrong, once the client has finished."""
        tasks = len(SUBTASKS) if self.habits.delegate("", "") else 0
        resumed = self.main[self._resumed_at : self._resumed_at + 1]
        self._expect(not self._steps, f"{len(self._steps)} steps were not run")
        self._expect(len(self.subagents) == tasks, f"{len(self.subagents)} sub-agents ran, not {tasks}")
        self._expect(any(b"iVBOR" in request.raw for request in resumed), "the image did not arrive")
        return self.problems

    @property
    def digests(self):
        found = (re.search(r"<cerne-digest.*?</cerne-digest>", request.text, re.DOTALL) for request in self.main)
        return len({digest[0] for digest in found if digest})

    def _read(self, numbers):
        self._steps += [(self.habits.shell(f"cat {file_name(number)}"), ()) for number in numbers]

    def _work(self, request):
        self.main.append(request)
        self._expect_owed(request, f"call {len(self.main)}")
        system = set(_system_texts(request.body))
        self._expect(self._system <= system, f"call {len(self.main)} lost a system message")
        self._system = system
        if not self._steps:
            return "That part is done."
        call, owed = self._steps.popleft()
        self._owed += owed
        self._unsummarised += STEP.findall(call.json)
        return Reply(calls=[call])

    def _help(self, agent, request):
        is_first = agent not in self.subagents
        task = self.subagents.setdefault(agent, SUBTASKS[len(self.subagents) % len(SUBTASKS)])
        self._expect(
            [each for each in SUBTASKS if each in request.text] == [task], f"a sub-agent was not given just: {task}"
        )
        return Reply(calls=[self.habits.shell("cat notes.txt")]) if is_first else "Nothing unusual."

    def _summarise(self, request):
        """The summary repeats only what the request showed, so a loss there shows in every later call."""
        self.compactions.append(request)
        seen = set(STEP.findall(request.text))
        if self.habits.summarises_everything:
            self._expect_owed(request, "a compaction")
            self._expect(seen >= set(self._unsummarised), "a compaction did not see every step")
        self._expect("<cerne-digest" not in request.text, "a compaction was given a digest")
        self._system, self._unsummarised = set(), []
        asked = [text for text in self._owed if text not in self.habits.always_sends]
        fresh = source(100 + len(self.compactions), SUMMARY_LINES)  # a repeated summary would be read from the cache
        lines = [*(text for text in asked if text in request.text), fresh]
        return "<summary>\n{}\n</summary>".format("\n".join(lines))

    def _expect_owed(self, request, where):
        for text in self._owed:
            self._expect(text in request.text, f"{where} lost: {text}")

    def _expect(self, holds, problem):
        if not holds:
            self.problems.append(problem)


def _system_texts(body):
    for item in body.get("messages") or body["input"]:
        if item.get("role") in ("system", "developer"):
            content = item.get("content") or [{"text": json.dumps(item)}]
            yield from [content] if isinstance(content, str) else (part.get("text") for part in content)
