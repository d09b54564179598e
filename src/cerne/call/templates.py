"""Reading new messages through the client's template, and noticing a history that is pasted into one."""

from dataclasses import replace
from itertools import islice

from cerne.call.intake import Intake
from cerne.lang.reasons import reason
from cerne.log.conversations import Log
from cerne.log.entries import Conversation, Entry
from cerne.log.wrapping import MAX_LENGTH, long_opening, unlabelled, words_in
from cerne.plan.input import Options
from cerne.text import wire

EARLIER_MESSAGES = 2
MAX_STEPS_BACK = 200
MIN_PASTED = 20  # characters


def unwrapped(log: Log, conversation: Conversation, intake: Intake, options: Options) -> Intake:
    """A coding client's wrappers are known by name, and its user pastes anything."""
    asked = [entry for entry in intake.new if entry.message.role == "user" and not entry.form.erased]
    if asked and options.words:
        asked.pop().hear(options.words)
    elif options.coding_client:
        return intake
    pasted = _pasted(intake.new[0]) if intake.continues and intake.new and intake.new[0].message.role == "user" else []
    for entry in asked:
        text = _without(entry.message.speech, pasted)
        earlier = list(islice((e for e in _before(entry) if e.message.role == "user"), EARLIER_MESSAGES))
        if earlier and earlier[0].fingerprint == entry.fingerprint:
            words = earlier[0].form.words
        else:
            has_label = bool(pasted) or _is_known_opening(log, conversation, text)
            words = words_in(text, [e.message.text for e in earlier], has_label)
        if words := words or (text if pasted else None):
            entry.hear(words)
    forms = {entry.number: replace(entry.form, skipped=reason("pasted")) for entry in pasted}
    return replace(intake, forms={**intake.forms, **forms}) if forms else intake


def _before(entry: Entry) -> list[Entry]:
    """The newest first."""
    found: list[Entry] = []
    while entry.parent and len(found) < MAX_STEPS_BACK:
        found.append(entry := entry.parent)
    return found


def _is_known_opening(log: Log, conversation: Conversation, text: str) -> bool:
    """Whether this process has seen other words after it, in any of the tenant's conversations. Only hashes stay."""
    if not (opening := long_opening(text)):
        return False
    key, whole = (log.store.keyed_hash("opening", conversation.owner.tenant, each) for each in (opening, text))
    first = log.openings.get(key)
    log.openings.put(key, whole if first in (None, whole) else "", 200)
    return first not in (None, whole)


def _pasted(new: Entry) -> list[Entry]:
    """The last exchanges, as far as this message repeats both the question and the answer of each."""
    text, found, exchange = _squeezed(new.message.text[:MAX_LENGTH]), list[Entry](), list[Entry]()
    for entry in _before(new):
        if entry.is_out:
            break
        exchange.append(entry)
        if entry.message.role != "user":
            continue
        reply = exchange[0].message
        at = max(text.rfind(form) for form in _forms(reply.text)) if reply.role == "assistant" and reply.text else -1
        questions = [each for each in _own_lines(entry, new) if len(each) + len(reply.text) >= MIN_PASTED]
        if at < 0 or not any(form in text[:at] for each in questions for form in _forms(each)):
            break
        found, exchange = found + exchange, []
    return found


def _own_lines(earlier: Entry, new: Entry) -> list[str]:
    template = set(new.message.text.split("\n"))
    lines = [unlabelled(line) for line in earlier.message.speech.split("\n")[-20:] if line not in template]
    return [line for line in lines if line] or [earlier.message.speech]


def _without(text: str, pasted: list[Entry]) -> str:
    """What follows the last reply that it repeats."""
    _, reply, rest = text.rpartition(pasted[0].message.text.strip()) if pasted else ("", "", "")
    return rest.strip() if reply and any(map(str.isalnum, rest)) and not text.startswith(("{", "[")) else text


def _forms(text: str) -> tuple[str, str]:
    """As it is, and as it would stand inside JSON."""
    return _squeezed(text), _squeezed(wire.text(text)[1:-1])


def _squeezed(text: str) -> str:
    return " ".join(text.split())
