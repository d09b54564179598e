"""The terminal. Everything that a model, a tool or a project's file wrote is printed through here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from rich.console import Console

from cerne.log.report import Report


class ShowReport(Protocol):
    def __call__(self, report: Report, console: Console, *, items: bool = True) -> None: ...


@dataclass
class Screen:
    console: Console
    printable: Callable[[object], str]
    show_report: ShowReport
    _is_mid_line: bool = False

    def stream(self, text: str) -> None:
        if text := self.printable(text.replace("\r", "")):
            self.console.out(text, end="")
            self._is_mid_line = not text.endswith("\n")

    def end_line(self) -> None:
        if self._is_mid_line:
            self.stream("\n")

    def say(self, text: str, style: str | None = None) -> None:
        self.end_line()
        self.console.out(self.printable(text), style=style)

    def note(self, text: str) -> None:
        self.say(text, "dim")

    def warn(self, text: str) -> None:
        self.say(text, "yellow")

    def read(self, prompt: str) -> str | None:
        """None at the end of input."""
        self.end_line()
        try:
            line = input(self.printable(prompt))
        except EOFError:
            line = None
        if line is None or not self.console.is_terminal:
            self.console.out()
        return line

    def choose(self, question: str, *choices: str) -> str | None:
        """One of the choices, typed whole or by its first letter. Anything else is None."""
        answer = (self.read(f"{question} [{'/'.join(choices)}/No] ") or "").strip().lower()
        return next((choice for choice in choices if answer in (choice, choice[0])), None)
