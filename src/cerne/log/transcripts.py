"""Earlier messages inside a later one, where a workflow pastes the whole history as a transcript or as JSON."""

import json
import re
from collections.abc import Callable
from functools import cache

from cerne.lang.phrases import PASTED
from cerne.text.redaction import ERASED, is_json


def without_lines(text: str, is_erased: Callable[[str], bool]) -> str:
    """A mark takes the place of each quoted line that was erased. A transcript's last line is what is said now."""

    def cleaned(line: str) -> str:
        start = label.end() if (label := _label().match(line)) else 0
        return line[:start] + ERASED if line[start:].strip() and is_erased(line[start:]) else line

    def field(found: re.Match[str]) -> str:
        said = json.loads(found["said"], strict=False)
        left = "\n".join(map(cleaned, said.split("\n")))
        return found[0] if left == said else found["key"] + json.dumps(left, ensure_ascii=False)

    if is_json(text):
        return _field().sub(field, text)
    first, (history, _, _) = _label().search(text), text.rstrip().rpartition("\n")
    if first is None or first.start() >= len(history):
        return text
    lines = history[first.start() :].split("\n")
    return text[: first.start()] + "\n".join(map(cleaned, lines)) + text[len(history) :]


@cache
def _label() -> re.Pattern[str]:
    return re.compile(
        rf"(?im)^[^\w\n]{{0,4}}(?:[\d/:, .T-]{{4,30}}\W{{0,3}})?(?:{PASTED.chat_side.source})\W{{0,2}}:[* ]*"
    )


@cache
def _field() -> re.Pattern[str]:
    key = rf'(?P<key>(?<!\\)"(?:content|{PASTED.chat_side.source})"\s*:\s*)'
    return re.compile(key + r'(?P<said>"(?:[^"\\]++|\\.)*+")', re.IGNORECASE)
