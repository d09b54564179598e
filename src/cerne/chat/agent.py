"""One turn: ask the model, run its calls, feed the results back, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from cerne import wire
from cerne.chat.history import settle
from cerne.chat.model import AgentModel
from cerne.chat.screen import Screen
from cerne.chat.tools import Toolbox
from cerne.errors import CerneError, UpstreamError
from cerne.log.fingerprint import arguments_of
from cerne.log.messages import Call, Message
from cerne.wire import Json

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
