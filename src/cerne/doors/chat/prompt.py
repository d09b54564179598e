"""The prompt and its slash commands."""

import re
from collections.abc import Callable

from cerne.doors.chat.agent import Agent
from cerne.engine import Engine
from cerne.errors import CerneError, NotFoundError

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
