"""Finding a person's words inside what a workflow wraps around them: a webhook's body, labels or a template.

Only what Cerne reads is affected, for retrieval, memory and the digest. The message is sent as it came.
"""

import re
from collections.abc import Iterator
from typing import Any

from cerne import wire
from cerne.errors import InputError

MAX_LENGTH = 200_000
MIN_FRAME = 20  # characters that two messages share before they count as one template
LONG_LABEL_WORDS = 7  # a person may well write a shorter one twice

# Where WhatsApp's Cloud API, Baileys, Telegram, Twilio and n8n's chat put the text.
_WEBHOOK_PATHS = (
    *(".text.body", ".message.conversation", ".extendedTextMessage.text"),
    *(".message.text", ".Body", ".chatInput"),
)
_WHOSE = r"(?:customer|client|user|current|new|latest|cliente|usu[aá]rio|atual|nova)"
_WHAT = r"(?:message|question|content|text|input|query|mensagem|pergunta|conte[uú]do|texto)"
_NAMES_WORDS = re.compile(
    rf"^[#* ]{{0,6}}(?P<whose>{_WHOSE}(?:'s)? )?{_WHAT}(?P<of> (?:d[oa] |from (?:the )?)?{_WHOSE})?\*{{0,2}}:\*{{0,2}}",
    re.IGNORECASE | re.MULTILINE,
)
_FIELD = re.compile(r"[^\W\d][\w ]{0,30}:(?: |$)")
_OF_A_LETTER = re.compile(r"^(?:subject|assunto):", re.IGNORECASE | re.MULTILINE)
_LABEL = re.compile(r"[^:\n]{1,300}:(?:\s+|$)")
_QUOTES = (("```", "```"), ('"""', '"""'), ('"', '"'), ("“", "”"))


def words_in(text: str, earlier: list[str], is_known_opening: bool = False) -> str | None:
    """None if all of it is the person's. `earlier` has their previous messages as they came, the newest first."""
    if len(text) > MAX_LENGTH:
        return None
    text = text.strip()
    if text.startswith(("{", "[")):
        words = _in_json(text, earlier)
    else:
        words = _after_label(text, earlier) or _what_changed(text, earlier, is_known_opening)
    return words if words and words != text else None


def long_opening(text: str) -> str | None:
    """An instruction that ends in a colon, such as a template puts before every customer's words."""
    found = _LABEL.match(text)
    return found[0] if found and len(found[0].split()) >= LONG_LABEL_WORDS else None


def unlabelled(line: str) -> str:
    return _unquoted(line[found.end() :] if (found := _LABEL.match(line)) else line)


def _in_json(text: str, earlier: list[str]) -> str | None:
    leaves, before = _leaves_of(text), _leaves_of(earlier[0]) if earlier else []
    said = [value for path, value in leaves if path.endswith(_WEBHOOK_PATHS)]
    if not said and before and [path for path, _ in before] == [path for path, _ in leaves]:
        changed = [value for (_, value), (_, old) in zip(leaves, before, strict=True) if value != old]
        said = [value for value in changed if _is_prose(value)]
        return said[0] if len(said) == 1 else None
    return "\n".join(dict.fromkeys(said)) or None


def _leaves_of(text: str) -> list[tuple[str, str]]:
    def walk(value: Any, path: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, str):
            yield path, value
        elif isinstance(value, dict):
            for key, each in value.items():
                yield from walk(each, f"{path[-60:]}.{key[:60]}")
        elif isinstance(value, list):
            for each in value:
                yield from walk(each, path)

    try:
        parsed = wire.parse(text)
        wire.check_depth(parsed)
    except InputError:
        return []
    return list(walk(parsed, ""))


def _after_label(text: str, earlier: list[str]) -> str | None:
    """A bare "Message:" counts only among other fields, since people also write it before an error that they saw."""
    labels = list(_NAMES_WORDS.finditer(text))
    if not labels or _OF_A_LETTER.search(text):
        return None
    label = labels[-1]
    above = text[: label.start()].strip().rpartition("\n")[2]
    if not (label["whose"] or label["of"] or _FIELD.match(above)):
        return None
    lines, before = text[label.end() :].strip().split("\n"), earlier[0].strip().split("\n") if earlier else []
    while len(lines) > 1 and before and lines[-1] == before.pop() and lines[-1].strip() not in ("```", '"""'):
        lines.pop()  # the template goes on after the words
    return _unquoted("\n".join(lines))


def _what_changed(text: str, earlier: list[str], is_known_opening: bool) -> str | None:
    """What two messages share is the template, provided that each also has something of its own."""
    lines, before = _lines(text), _lines(earlier[0]) if earlier else []
    old, new = set(before), set(lines)
    own = [line for line in lines if line not in old]
    is_framed = bool(own and old - new) and sum(map(len, old & new)) >= MIN_FRAME
    labels = [{_label(line) for line in _lines(each)} - {""} for each in earlier]
    if is_framed:
        own = [line for line in own if _label(line) not in labels[0] or _has_words(unlabelled(line))] or own[-1:]
    else:
        own = lines
    label = _label(own[0]) if own else ""
    times = sum(label in each for each in labels)
    if label and (is_known_opening or times >= (1 if is_framed or long_opening(own[0]) else 2)):
        return _unquoted("\n".join([own[0][len(label) :], *own[1:]]))
    return _unquoted("\n".join(own)) if is_framed else None


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _label(line: str) -> str:
    return found[0].rstrip() if (found := _LABEL.match(line)) else ""


def _has_words(value: str) -> bool:
    """A clock or an id has more digits than letters."""
    return sum(map(str.isalpha, value)) > sum(map(str.isdigit, value))


def _is_prose(value: str) -> bool:
    return " " in value.strip() and _has_words(value)


def _unquoted(text: str) -> str:
    text = text.strip()
    for opening, closing in _QUOTES:
        if text.startswith(opening) and text.endswith(closing) and len(text) > len(opening + closing):
            return text[len(opening) : -len(closing)].strip()
    return text
