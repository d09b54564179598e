"""Who wrote a coding client's messages: the person, the model, or the client as it compacts its history."""

import re
from collections.abc import Sequence
from itertools import islice

from cerne.call.intake import Intake
from cerne.call.side import BESIDE_SECONDS, MIN_QUOTED
from cerne.case import corrections
from cerne.case.file import Subject
from cerne.case.keeper import Keeper
from cerne.case.note import Note
from cerne.dialects.request import Request
from cerne.errors import InputError
from cerne.lang.phrases import TALK
from cerne.log import clients
from cerne.log.conversations import Log
from cerne.log.entries import EVERYWHERE, Conversation, Entry
from cerne.plan.input import CallInput, Options
from cerne.search.analyser import terms
from cerne.speech import own_words
from cerne.text.folding import fold

MIN_SUMMARY = 80  # characters
LAST_REPLIES, LAST_SAID = 3, 20


def mark_summary(conversation: Conversation, intake: Intake) -> None:
    """By the client's own signs, or because a history begins anew with the words of one of the last replies."""
    begins_anew = bool(intake.new) and intake.new[0].parent is None
    replies = [e.message.speech for e in conversation.entries if e.ends_turn][-LAST_REPLIES:] if begins_anew else []
    for entry in intake.new:
        message, is_users = entry.message, entry.message.role == "user"
        repeats = (
            is_users and entry.parent is None and any(len(r) >= MIN_SUMMARY and r in message.text for r in replies)
        )
        entry.form.is_summary = repeats or clients.is_summary(message.text if is_users else "", message.items)


def is_started_by_model(log: Log, conversation: Conversation, request: Request, options: Options) -> bool:
    """A client that the model runs in a shell has no sub-agent's header. Its brief is in a call still under way."""
    if any(message.role == "assistant" for message in request.messages):
        return False
    brief = _letters(" ".join(message.speech for message in request.messages if message.role == "user"))
    other = log.latest(conversation.owner, options.now.timestamp() - BESIDE_SECONDS)
    if other is None or other.id == conversation.id or len(brief) < MIN_QUOTED:
        return False
    with log.glancing(other) as other:
        calls = [call for entry in other.entries[-1:] for call in entry.message.calls]
    return any(brief in _letters(call.arguments) for call in calls)


def _letters(text: str) -> str:
    """Without the quoting that JSON and a shell add."""
    return re.sub(r"\\+[nt]|\W", "", text)


def summarised(conversation: Conversation, path: Sequence[Entry]) -> Sequence[Entry]:
    """What the conversation held when the client last put a summary in place of its history."""
    summary = next((entry for entry in reversed(path) if entry.form.is_summary), None)
    return conversation.entries[: summary.number] if summary else ()


def said_anew(conversation: Conversation, new: Sequence[Entry]) -> list[Entry]:
    """Without what the client sends again beside its summary, and the model's answers to its housekeeping."""
    is_resent = any(entry.form.is_summary for entry in new)
    first = min(entry.number for entry in new)

    def is_repeat(entry: Entry) -> bool:
        return is_resent and any(twin.number < first for twin in conversation.by_fingerprint.get(entry.fingerprint, ()))

    said = (entry for entry in new if entry.message.text not in clients.SUMMARY_QUESTIONS)
    return [entry for entry in said if not (is_repeat(entry) or _answers_housekeeping(entry))]


def remember(keeper: Keeper, subject: Subject, inputs: CallInput, text: str, *, everywhere: bool) -> str:
    """The model reads a rule, and whether it holds everywhere. Both must be in words that the person typed."""
    wanted, said = set(terms(text)), {e: own_words(e.message.speech) for e in islice(inputs.turns(), LAST_SAID)}
    shared = {entry: len(wanted.intersection(terms(words))) for entry, words in said.items()}
    source = max(shared, key=shared.__getitem__, default=None)
    if source is None or shared[source] < corrections.BORNE_OUT * max(len(wanted), 1):
        raise InputError("Not saved: the user did not type this. Give their own words.")
    since = (words for entry, words in said.items() if entry.position >= source.position)
    is_shared = everywhere and any(TALK.everywhere.whole.search(fold(words)) for words in since)
    subject = Subject.of_user(keeper.store, subject.tenant, EVERYWHERE) if is_shared else subject
    note = Note("rule", corrections.checked(text), at=inputs.options.now, sources=(source.id,))
    corrections.add(keeper, subject, note, is_news=False)  # this call knows it
    if everywhere and not is_shared:
        return "Saved for this repository alone, since the user did not say that it holds in all of them."
    return "Saved."


def _answers_housekeeping(entry: Entry) -> bool:
    asked = next((message for message in reversed(entry.recent()) if message.role != "system"), None)
    prompt = asked.text if asked and asked.role == "user" else ""
    return entry.message.role == "assistant" and clients.is_housekeeping(prompt)
