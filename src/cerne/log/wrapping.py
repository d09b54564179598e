"""Finding a person's words inside what a workflow wraps around them: a webhook's body, labels or a template.

Only what Cerne reads is affected, for retrieval, memory and the digest. The message is sent as it came.
"""

import re
from collections.abc import Iterator
from typing import Any

from cerne.errors import InputError
from cerne.lang.phrases import Phrase
from cerne.text import wire

MAX_LENGTH = 200_000
MIN_FRAME = 20  # characters that two messages share before they count as one template
LONG_LABEL_WORDS = 7  # a person may well write a shorter one twice
LONG_FRAME_WORDS = 12  # the same, for a sentence with a gap in it

# Where WhatsApp's Cloud API, Baileys, Telegram, Twilio and n8n's chat put the text.
_WEBHOOK_PATHS = (
    *(".text.body", ".message.conversation", ".extendedTextMessage.text"),
    *(".message.text", ".Body", ".chatInput"),
)
_FIELD = re.compile(r"[^\W\d][\w ]{0,30}:(?: |$)")
_NAMES_WORDS = Phrase(r"(?m)^[-#* ]{0,6}(?:(?P<sure>{label})|{what})\*{0,2}:\*{0,2}", "templates")
_OF_A_LETTER = Phrase("(?m)^{letter}:", "templates")
_TIME_OF_DAY = re.compile(r"\d[:h]\d\d")
_OPENED = re.compile(r".*(?:[\"“`>\[(]|\s'|:\s)", re.DOTALL)
_CLOSED = re.compile(r"(?:[\"”'`<\])|]|[,;](?= \w+: )).*", re.DOTALL)
_ZEROS = str.maketrans("123456789", "0" * 9)
_LABEL = re.compile(r"[^:\n]{1,300}:\*{0,2}(?:\s+|$)")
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
        if (gap := _in_gap(text, earlier)) and gap in (words or text):
            words = _unquoted(gap)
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
    labels = list(_NAMES_WORDS.any_case.finditer(text))
    if not labels or _OF_A_LETTER.any_case.search(text):
        return None
    label = labels[-1]
    above = text[: label.start()].strip().rpartition("\n")[2]
    if not (label["sure"] or _FIELD.match(above)):
        return None
    lines, before = text[label.end() :].strip().split("\n"), earlier[0].strip().split("\n") if earlier else []
    fields = _in_every(earlier)
    while len(lines) > 1 and before and lines[-1].strip() not in ("```", '"""'):
        if _timeless(lines[-1]) != _timeless(before.pop()) and _label(lines[-1]) not in fields:
            break
        lines.pop()  # the template goes on after the words
    return _unquoted("\n".join(lines))


def _what_changed(text: str, earlier: list[str], is_known_opening: bool) -> str | None:
    """What two messages share is the template, provided that each also has something of its own."""
    lines, before = _lines(text), _lines(earlier[0]) if earlier else []
    old, new = set(map(_timeless, before)), set(map(_timeless, lines))
    own = [line for line in lines if _timeless(line) not in old]
    is_framed = bool(own and old - new) and sum(map(len, old & new)) >= MIN_FRAME
    labels = [{_label(line) for line in _lines(each)} - {""} for each in earlier]
    if is_framed:
        fields = _in_every(earlier)
        own = [line for line in own if _label(line) not in fields or _has_words(unlabelled(line))] or own[-1:]
    else:
        own = lines
    is_number = is_framed and len(own) > 1 and not _has_words(unlabelled(own[0]))  # its label says what it is
    label = _label(own[0]) if own and not is_number else ""
    times = sum(label in each for each in labels)
    if label and (is_known_opening or times >= (1 if is_framed or long_opening(own[0]) else 2)):
        return _unquoted("\n".join([own[0][len(label) :], *own[1:]]))
    return _unquoted("\n".join(own)) if is_framed else None


def _in_gap(text: str, earlier: list[str]) -> str | None:
    """For a template on the words' own line. Two of these suffice: it marks the gap, it is long, it came twice."""
    for count in range(len(earlier), 0, -1):
        texts = [each.strip().translate(_ZEROS) for each in (text, *earlier[:count])]
        opening = _shared_start(texts)
        closing = _shared_start([each[len(opening) :][::-1] for each in texts])[::-1]
        opened, closed = _OPENED.match(opening), _CLOSED.search(closing)
        start, rest = opened.end() if opened else 0, len(closed[0]) if closed else 0
        is_marked = bool(opened and (closed or opened[0].endswith(" "))) and start + rest >= MIN_FRAME
        if not is_marked:
            start, rest = opening.rfind(" ") + 1, len(closing.partition(" ")[2])
        is_long = len(f"{opening} {closing}".split()) >= LONG_FRAME_WORDS
        gap = text[start : len(text) - rest].strip()
        if is_marked + is_long + (count > 1) >= 2 and (_has_words(gap) or (is_marked and count > 1)):
            return gap
    return None


def _shared_start(texts: list[str]) -> str:
    first, last = min(texts), max(texts)
    return first[: next((at for at, letter in enumerate(first) if letter != last[at]), len(first))]


def _in_every(earlier: list[str]) -> set[str]:
    """The labels of fields that every message has. Once before may be a form that the person filled in."""
    labels = [{_label(line) for line in _lines(each)} - {""} for each in earlier]
    return set.intersection(*labels) if len(labels) > 1 else set()


def _timeless(line: str) -> str:
    return line.translate(_ZEROS) if _TIME_OF_DAY.search(line) else line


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
