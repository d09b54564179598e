"""Finding a person's words inside what a workflow wraps around them: a gateway's body, a label or a pasted history.

Only what Cerne reads is affected, for retrieval, the case and the digest. The message is sent as it came.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from cerne.call.gateways import events_in, tagged
from cerne.call.intake import Intake
from cerne.errors import InputError
from cerne.lang.phrases import Phrase
from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.plan.input import Options
from cerne.text import wire

MAX_LENGTH = 200_000
MAX_STEPS_BACK = 200
MIN_PASTED = 20  # characters

# Where Telegram, Twilio and n8n's chat put the text, and where it is in a piece cut from a WhatsApp body.
_GATEWAY_PATHS = (
    *(".text.body", ".message.conversation", ".extendedTextMessage.text"),
    *(".message.text", ".Body", ".chatInput"),
)
_FIELD = re.compile(r"[^\W\d][\w ]{0,30}:(?: |$)")
_NAMES_WORDS = Phrase(r"(?m)^[-#* ]{0,6}(?:(?P<sure>{label})|{what})\*{0,2}:\*{0,2}", "templates")
_OF_A_LETTER = Phrase("(?m)^{letter}:", "templates")
_LABEL = re.compile(r"[^:\n]{1,300}:\*{0,2}(?:\s+|$)")
_QUOTES = (("```", "```"), ('"""', '"""'), ('"', '"'), ("“", "”"))


def unwrap(intake: Intake, options: Options) -> Intake:
    """Mark the person's words in each new message, and stop sending the exchanges that the first one pastes."""
    asked = [entry for entry in intake.new if entry.message.role == "user" and not entry.form.erased]
    if asked and options.words:
        asked.pop().set_words(options.words)
    elif options.coding_client:  # its wrappers are known by name, and its user pastes anything
        return intake
    pasted = _pasted(intake.new[0]) if intake.continues and intake.new and intake.new[0].message.role == "user" else []
    for entry in asked:
        rest = _after_history(entry.message.speech, pasted)
        if words := words_in(rest or entry.message.speech) or _unlabelled(rest):
            entry.set_words(words)
    forms = {entry.number: replace(entry.form, skipped=reason("pasted")) for entry in pasted}
    return replace(intake, forms={**intake.forms, **forms}) if forms else intake


def words_in(text: str) -> str | None:
    """None if all of it is the person's."""
    if len(text) > MAX_LENGTH:
        return None
    return (_in_gateway_body(text) if text.startswith(("{", "[")) else _after_label(text)) or None


def _in_gateway_body(text: str) -> str:
    try:
        body = wire.parse(text)
        wire.check_depth(body)
    except InputError:
        return ""
    if said := [each for each in events_in(body) if each.text]:
        return "\n".join(each.marked() if each.side == "customer" else tagged("shop", each.text) for each in said)
    return "\n".join(dict.fromkeys(value for path, value in _strings_in(body, "") if path.endswith(_GATEWAY_PATHS)))


def _strings_in(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _strings_in(each, f"{path[-60:]}.{key[:60]}")
    elif isinstance(value, list):
        for each in value:
            yield from _strings_in(each, path)


def _after_label(text: str) -> str:
    """A bare "Message:" counts only among other fields, since people also write it before an error that they saw."""
    labels = list(_NAMES_WORDS.any_case.finditer(text))
    if not labels or _OF_A_LETTER.any_case.search(text):
        return ""
    label = labels[-1]
    above = text[: label.start()].strip().rpartition("\n")[2]
    return _unquoted(text[label.end() :]) if label["sure"] or _FIELD.match(above) else ""


def _unlabelled(line: str) -> str:
    return _unquoted(line[found.end() :] if (found := _LABEL.match(line)) else line)


def _unquoted(text: str) -> str:
    text = text.strip()
    for opening, closing in _QUOTES:
        if text.startswith(opening) and text.endswith(closing) and len(text) > len(opening + closing):
            return text[len(opening) : -len(closing)].strip()
    return text


def _pasted(new: Entry) -> list[Entry]:
    """The last exchanges, newest first, as far as this message repeats both the question and the answer of each."""
    text, found, exchange = _squeezed(new.message.text[:MAX_LENGTH]), list[Entry](), list[Entry]()
    entry = new
    while entry.parent and not entry.parent.is_out and len(found) + len(exchange) < MAX_STEPS_BACK:
        exchange.append(entry := entry.parent)
        if entry.message.role != "user":
            continue
        reply = exchange[0].message
        at = max(map(text.rfind, _spellings(reply.text))) if reply.role == "assistant" and reply.text else -1
        questions = [each for each in _own_lines(entry, new) if len(each) + len(reply.text) >= MIN_PASTED]
        if at < 0 or not any(spelling in text[:at] for each in questions for spelling in _spellings(each)):
            break
        found, exchange = found + exchange, []
    return found


def _own_lines(earlier: Entry, new: Entry) -> list[str]:
    template = set(new.message.text.split("\n"))
    lines = [_unlabelled(line) for line in earlier.message.speech.split("\n")[-20:] if line not in template]
    return [line for line in lines if line] or [earlier.message.speech]


def _after_history(text: str, pasted: list[Entry]) -> str:
    """What follows the last reply that it repeats, if anything does."""
    if not pasted or text.startswith(("{", "[")):
        return ""
    _, reply, rest = text.rpartition(pasted[0].message.text.strip())
    return rest.strip() if reply and any(map(str.isalnum, rest)) else ""


def _spellings(text: str) -> tuple[str, str]:
    """As it is, and as it would stand inside JSON."""
    return _squeezed(text), _squeezed(wire.text(text)[1:-1])


def _squeezed(text: str) -> str:
    return " ".join(text.split())
