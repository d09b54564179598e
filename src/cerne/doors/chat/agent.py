"""The prompt with its slash commands, and one turn: ask the model, run its calls and feed the results back.

Whatever happens, every call keeps a result.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from cerne.dialects.base import Dialect
from cerne.doors.chat.model import AgentModel
from cerne.doors.chat.screen import Screen
from cerne.doors.chat.tools import Toolbox
from cerne.engine import Engine
from cerne.errors import CerneError, NotFoundError, UpstreamError
from cerne.log.messages import Call, Message, arguments_of
from cerne.plan import tools as own
from cerne.text import wire
from cerne.text.wire import Json

_OWN_TOOLS = (own.RECALL, own.SEARCH, own.SKILL, own.REMEMBER, own.KNOWLEDGE)
_UNKNOWN = "The chat was interrupted before this call had a result. It may or may not have run."


def newest_session(engine: Engine, user: str | None, prefix: str) -> str | None:
    sessions = (session for session in _conversations(engine, user) if session.startswith(prefix))
    return next(sessions, None)


def resumed(engine: Engine, dialect: Dialect, user: str | None, session: str) -> list[Message]:
    """Empty for a session that is new."""
    id = _conversations(engine, user).get(session)
    history = [_as_shown(message, dialect) for _, message in engine.log.messages(id)] if id else []
    settle(history, dialect)
    return history


def settle(history: list[Message], dialect: Dialect) -> None:
    """After a turn that broke off: take back a message that got no reply, and give every call a result."""
    if history and history[-1].role == "user":
        history.pop()
    answered = set()
    for message in history[::-1]:
        if message.role != "tool":
            history += [
                dialect.result(call, _UNKNOWN, failed=True) for call in message.calls if call.id not in answered
            ]
            return
        answered.add(message.answers)


def _conversations(engine: Engine, user: str | None) -> dict[str, str]:
    """Their ids by session, the most recently active first."""
    found, owner = engine.log.conversations(user=user, limit=None), (engine.tenant, user)
    return {each.session: each.id for each in found if each.session and (each.tenant, each.user) == owner}


def _as_shown(message: Message, dialect: Dialect) -> Message:
    """Without Cerne's own calls, which the engine replays, and without thinking, bound to tools that may be gone."""
    calls = tuple(call for call in message.calls if call.name not in _OWN_TOOLS)
    is_fit = calls == message.calls and message.dialect == dialect.name and not message.thinking
    return message if is_fit else dialect.translate(replace(message, calls=calls))


MAX_DESCRIPTION = 2048
RESULT_SHOWN = 200


@dataclass
class Agent:
    model: AgentModel
    toolbox: Toolbox
    screen: Screen
    history: list[Message]
    system: str
    max_steps: int
    allowed: Sequence[str]
    """Patterns for the tools that run without asking."""
    _approved: set[str] = field(default_factory=set)

    def take_turn(self, text: str) -> None:
        dialect = self.model.endpoint.dialect
        self.history.append(dialect.user(text))
        try:
            self._work()
        except (CerneError, KeyboardInterrupt) as error:
            unanswered = " Your last message was not answered." if self.history[-1].role == "user" else ""
            settle(self.history, dialect)
            self.screen.warn(f"{str(error) or 'Interrupted.'}\nThe conversation is intact.{unanswered}")
        self.screen.end_line()

    def _work(self) -> None:
        tools = self._definitions()
        for _ in range(self.max_steps):
            reply = self.model.ask(self.model.endpoint.body(self.system, self.history, tools), self.screen.stream)
            if not (reply.text.strip() or reply.calls):
                raise UpstreamError("The model answered with nothing.")
            self.history.append(reply)
            if not reply.calls:
                return
            for call in reply.calls:
                self.history.append(self._result(call))
        raise UpstreamError(f"The model was still calling tools after {self.max_steps} steps (--max-steps).")

    def _definitions(self) -> list[Json]:
        define = self.model.endpoint.dialect.define
        return [
            define(name, (tool.described.description or "")[:MAX_DESCRIPTION], tool.described.input_schema)
            for name, tool in self.toolbox.tools.items()
        ]

    def _result(self, call: Call) -> Message:
        dialect = self.model.endpoint.dialect
        try:
            text = self._run(call)
        except UpstreamError as error:
            self.screen.warn(f"  {_glimpse(str(error))}")
            return dialect.result(call, str(error), failed=True)
        self.screen.note(f"  {_glimpse(text)}")
        return dialect.result(call, text)

    def _run(self, call: Call) -> str:
        arguments = arguments_of(call)
        self.screen.say(f"→ {call.name} {'' if arguments is None else wire.text(arguments)}", "cyan")
        if call.name not in self.toolbox.tools:
            raise UpstreamError("There is no such tool.")
        if arguments is None:
            raise UpstreamError("The arguments are not a JSON object.")
        if not self._may_run(call.name):
            raise UpstreamError("The user did not allow this call, so it did not run.")
        return self.toolbox.call(call.name, arguments)

    def _may_run(self, name: str) -> bool:
        if name in self._approved or any(fnmatchcase(name, pattern) for pattern in self.allowed):
            return True
        answer = self.screen.choose("Run it?", "yes", "always")
        if answer == "always":
            self._approved.add(name)
        return answer is not None


def _glimpse(text: str) -> str:
    return " ".join(text[:RESULT_SHOWN].split()) + ("…" if len(text) > RESULT_SHOWN else "")


_COMMAND = re.compile(r"/([\w-]+)(?:\s|$)")  # so that a message may begin with a path


class Dialogue:
    def __init__(self, engine: Engine, agent: Agent, user: str | None, session: str) -> None:
        self._engine, self._agent, self._screen = engine, agent, agent.screen
        self._user, self._session = user, session
        self._commands: dict[str, tuple[Callable[[], None], str]] = {
            "context": (lambda: self._report(items=False), "what filled the window on the last call"),
            "why": (lambda: self._report(items=True), "each item of the last call, with its fate and the reason"),
            "compact": (self._compact, "digest the older turns on the next call"),
            "memory": (self._memory, "what is remembered about you, and the project's instruction files"),
            "help": (self._help, "this list"),
        }

    def run(self) -> None:
        while True:
            try:
                line = self._read()
                if line is None or line in ("/exit", "/quit"):
                    return
                self._handle(line)
            except KeyboardInterrupt:
                self._screen.note("\nTo leave, type /exit or press Ctrl-D.")
            except CerneError as error:
                self._screen.warn(str(error))

    def _read(self) -> str | None:
        line = self._screen.read("> ")
        while line and line.endswith("\\"):
            line = f"{line[:-1]}\n{self._screen.read('  ') or ''}"
        return line and line.strip()

    def _handle(self, line: str) -> None:
        name = found[1].lower() if (found := _COMMAND.match(line)) else None
        if name in self._commands:
            self._commands[name][0]()
        elif line:
            if name:
                self._check_skill(name)
            self._agent.take_turn(line)

    def _check_skill(self, name: str) -> None:
        """The engine loads it, when it sees the message."""
        try:
            self._engine.project.skill(name)
        except NotFoundError as error:
            raise NotFoundError(f"{error} /help lists the commands.") from None

    def _report(self, *, items: bool) -> None:
        if not (report := self._agent.model.stats.report):
            raise NotFoundError("No call has been made yet.")
        self._screen.show_report(report, self._screen.console, items=items)

    def _compact(self) -> None:
        self._engine.compact(user=self._user, session=self._session)
        self._screen.note("The next call will digest all but the last turns.")

    def _memory(self) -> None:
        if self._user:
            self._engine.memory.flush(timeout=2)
            facts = self._engine.memory.facts(user=self._user)
            self._screen.say("\n".join(f"{fact.id}  {fact.text}" for fact in facts) or "No facts about you yet.")
        else:
            self._screen.note("With no --user, what you ask to be remembered goes into the project's MEMORY.md.")
        for file in self._engine.project.instructions():
            self._screen.note(f"{file.name}: sent on every call")
            if file.name.endswith("MEMORY.md"):
                self._screen.say(file.text.strip())

    def _help(self) -> None:
        entries = {name: text for name, (_, text) in self._commands.items()} | {"exit": "leave; Ctrl-D does too"}
        skills = [(skill.name, " ".join(skill.description.split())[:80]) for skill in self._engine.project.skills()]
        for name, text in [*entries.items(), *skills]:
            self._screen.say(f"/{name:<12} {text}")
