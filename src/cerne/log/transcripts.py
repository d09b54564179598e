"""Earlier messages inside a later one, where a workflow pastes the whole history as a transcript or as JSON."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from cerne.lang.phrases import PASTED
from cerne.text.redaction import ERASED, is_json

_LINE = re.compile(r"[^\n]+")
_ESCAPED_LINE = re.compile(r"\\n|(?P<said>(?:[^\\]|\\[^n])++)")


class QuotedLine(NamedTuple):
    start: int
    end: int
    said: str


def quoted_lines(text: str) -> list[QuotedLine]:
    """What each side said, without the labels. Empty if the text is no pasted history."""
    return [line for line in (_in_json(text) if is_json(text) else _in_transcript(text)) if line.said.strip()]


def without_lines(text: str, is_erased: Callable[[str], bool]) -> str:
    """With a mark in place of each erased line. One that ends the message is what is being said now, and stays."""
    lines, parts, done = quoted_lines(text), [], 0
    is_closing = bool(lines) and not text.lstrip().startswith("{")
    for line in lines[:-1] if is_closing else lines:
        if is_erased(line.said):
            parts += [text[done : line.start], ERASED]
            done = line.end
    return "".join([*parts, text[done:]])


def _in_transcript(text: str) -> Iterator[QuotedLine]:
    first = _label().search(text)
    for line in _LINE.finditer(text, first.start() if first else len(text)):
        start = label.end() if (label := _label().match(text, line.start())) else line.start()
        yield QuotedLine(start, line.end(), text[start : line.end()])


def _in_json(text: str) -> Iterator[QuotedLine]:
    for field in _field().finditer(text):
        for line in _ESCAPED_LINE.finditer(text, *field.span("said")):
            if line["said"]:
                yield QuotedLine(*line.span(), json.loads(f'"{line[0]}"', strict=False))


@cache
def _label() -> re.Pattern[str]:
    stamp = r"(?:\d[\d/:, .T-]{3,30}[^\w\n]{0,3})?"
    return re.compile(rf"(?im)^[^\w\n]{{0,4}}{stamp}(?:{PASTED.chat_side.source})[* ]{{0,2}}:[* ]*")


@cache
def _field() -> re.Pattern[str]:
    return re.compile(rf'(?i)(?<!\\)"(?:content|{PASTED.chat_side.source})"\s*:\s*"(?P<said>(?:[^"\\]++|\\.)*+)"')
