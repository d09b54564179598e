"""Turns that overlap: a retry after another message, and a message that comes while a tool runs.

A client that keeps no history cannot say where its request belongs, so the log keeps one line for it.
"""

from dataclasses import replace

from cerne.call.intake import Intake
from cerne.lang.reasons import reason
from cerne.log.entries import Entry, SentAs
from cerne.log.messages import Message
from cerne.log.tree import Conversation

RETRY_ENTRIES, RETRY_SECONDS = 40, 3600
MAX_ABANDONED_TURNS = 3


def placed(conversation: Conversation, messages: list[Message], intake: Intake, *, whole: bool, at: float) -> Intake:
    intake = replace(intake, forms=_sent_again(conversation, messages, intake))
    newest = conversation.head_for(intake.voice) if intake.voice is not None else None
    if newest is None or intake.head is None or conversation.owner.session is None:
        return intake
    line = conversation.path_to(newest)
    fork, own = fork_of(intake.head, line)
    later = line[fork.position + 1 :] if fork else []
    if whole or not _is_one_turn(messages):
        return replace(intake, abandoned=_replies(later))
    if messages[-1].role == "tool" and later and (own or any(entry.opens_turn for entry in later)):
        # The tool's run goes on beside the line, and `rejoined` brings it back.
        return replace(intake, continues=True, voice=None)
    forms = {**intake.forms, **_retried(line, intake, at)} if len(messages) == 1 else intake.forms
    return replace(intake, continues=True, forms=forms, abandoned=_replies(later))


def fork_of(entry: Entry, line: list[Entry]) -> tuple[Entry | None, list[Entry]]:
    """The last entry that its branch shares with `line`, and what the branch has after that."""
    own, at = list[Entry](), entry
    while not at.is_on(line):
        own.append(at)
        if at.parent is None:
            return None, own[::-1]
        at = at.parent
    return at, own[::-1]


def rejoined(conversation: Conversation, head: Entry, newest: Entry) -> Entry | None:
    """Copy what the branch of `head` did to the end of the line. None if that line has left its question behind."""
    line = conversation.path_to(newest)
    fork, own = fork_of(head, line)
    if fork is None or any(entry.opens_turn for entry in own):
        return None
    known = {entry.fingerprint for entry in line[fork.position + 1 :]}
    for entry in own:
        if not entry.hidden and entry.fingerprint not in known:
            newest = conversation.append(newest, entry.message, entry.at)
    return newest


def _is_one_turn(messages: list[Message]) -> bool:
    return bool(messages) and all(
        message.role == "tool" or message.calls or (at == 0 and message.role == "user")
        for at, message in enumerate(messages)
    )


def _retried(line: list[Entry], intake: Intake, at: float) -> dict[int, SentAs]:
    """The same words, never answered. They count where they are now, so that the model reads them last."""
    new = {entry.fingerprint for entry in intake.new}
    return {
        entry.number: replace(entry.form, skipped=reason("retried"), awaited=False)
        for entry in line[-RETRY_ENTRIES:]
        if entry.fingerprint in new and entry.form.awaited and not entry.is_out and at - entry.at < RETRY_SECONDS
    }


def _sent_again(conversation: Conversation, messages: list[Message], intake: Intake) -> dict[int, SentAs]:
    """A refused message that the client itself sends again gets another chance: the fault may have lain elsewhere."""
    if not conversation.state.has_refused:
        return {}
    forms, entry = {}, intake.new[0].parent if intake.new else intake.head
    for message in reversed(messages[: len(messages) - len(intake.new)]):
        while entry and entry.fingerprint != message.fingerprint:
            entry = entry.parent
        if entry is None:
            break
        if entry.is_skipped("refused"):
            forms[entry.number] = replace(entry.form, skipped="")
        entry = entry.parent
    return forms


def _replies(left_behind: list[Entry]) -> list[str]:
    """The answers that an edit or a regeneration takes back. Many turns are rather another chat with the same start."""
    if sum(entry.opens_turn for entry in left_behind) > MAX_ABANDONED_TURNS:
        return []
    return [entry.id for entry in left_behind if entry.message.role == "assistant" and not entry.hidden]
