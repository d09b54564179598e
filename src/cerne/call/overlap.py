"""Turns that overlap: a retry after another message, and a message that comes while a tool runs.

A client that keeps no history cannot say where its request belongs, so the log keeps one line for it. One that keeps
a window runs its overlapping turns on branches, and stores each as it ends. So does the log.
"""

from collections import Counter
from dataclasses import replace
from itertools import pairwise, takewhile

from cerne.call.intake import Intake
from cerne.lang.reasons import reason
from cerne.log.entries import Conversation, Entry, SentAs
from cerne.log.messages import Message

RETRY_ENTRIES, RETRY_SECONDS = 400, 3600
MAX_ABANDONED_TURNS = 3
OPENING_ENTRIES = 100


def place_request(
    conversation: Conversation, messages: list[Message], intake: Intake, *, whole: bool, at: float
) -> Intake:
    """Decide what a request does to the turns before it: which it retries, takes back or brings back."""
    if again := _sent_again(conversation, messages, intake):
        forms = {
            entry.number: replace(entry.form, skipped="", was_refused_once=not entry.is_skipped("pasted"))
            for entry in again
        }
        intake = replace(intake, forms=forms, restored=again)
    newest = conversation.head_for(intake.prompt_sample) if intake.prompt_sample is not None else None
    if newest is None or intake.head is None or conversation.owner.session is None:
        return intake
    if whole or not _is_one_turn(messages):
        return _switch_branch(
            conversation, intake.head, intake, conversation.answered_for(intake.prompt_sample or []) or newest
        )
    line = conversation.path_to(newest)
    fork, own = fork_of(intake.head, line)
    later = line[fork.position + 1 :] if fork else []
    is_unanswered = bool(own) or intake.head.form.awaits_reply
    if messages[-1].role == "tool" and later and (is_unanswered or any(entry.opens_turn for entry in later)):
        # The user wrote again while a tool ran. Its turn goes on in a branch, until `copy_to_main_line` joins them.
        return replace(intake, continues=True, prompt_sample=None)
    retried = _skip_retried(line, intake, at) if len(messages) == 1 else {}
    abandoned = [
        *intake.abandoned,
        *_abandoned_replies(later),
        *(conversation.entries[number].id for number in retried),
    ]
    return replace(intake, continues=True, forms={**intake.forms, **retried}, abandoned=abandoned)


def past_opening_burst(conversation: Conversation, messages: list[Message], prompt_sample: list[int]) -> list[Message]:
    """Only the turn in hand, if the history before it is a burst that the log holds in another order.

    A window is empty at first, so the messages of an opening burst join one line, as if their client kept no history.
    """
    newest = conversation.head_for(prompt_sample)
    if newest is None or newest.position > OPENING_ENTRIES:
        return messages
    ends = [at for at, message in enumerate(messages, 1) if message.role == "assistant" and not message.calls]
    line = [entry for entry in conversation.path_to(newest) if not (entry.hidden or entry.is_out)]
    replies = [at for at, entry in enumerate(line, 1) if entry.ends_turn]
    if not (ends and replies and messages[ends[-1] :]):
        return messages
    history = [message.fingerprint for message in messages[: ends[-1]]]
    logged = [entry.fingerprint for entry in line[: replies[-1]]]
    if history[-1] != logged[-1] or not Counter(history) <= Counter(logged):
        return messages
    has_burst = any(one.opens_turn and one.form.sent and other.opens_turn for one, other in pairwise(line))
    is_waiting = any(entry.form.awaits_reply and entry.fingerprint not in history for entry in line)
    # A request that holds all of it can have its own order.
    is_settled = len(history) == len(logged) or logged[-len(history) :] == history
    return messages[ends[-1] :] if has_burst and (is_waiting or not is_settled) else messages


def is_answered_since(conversation: Conversation, messages: list[Message], at: float) -> bool:
    """Whether a later request has brought this one's turn to the log, in its history."""
    copies = conversation.by_fingerprint.get(messages[-1].fingerprint, []) if messages else []
    return any(entry.at > at and _has_answer(entry) for entry in copies)


def fork_of(entry: Entry, line: list[Entry]) -> tuple[Entry | None, list[Entry]]:
    """The last entry that its branch shares with `line`, and what the branch has after that."""
    own, at = list[Entry](), entry
    while not at.is_on(line):
        own.append(at)
        if at.parent is None:
            return None, own[::-1]
        at = at.parent
    return at, own[::-1]


def copy_to_main_line(conversation: Conversation, head: Entry, newest: Entry) -> Entry | None:
    """Copy what the branch of `head` did to the end of the line. None if that line has left its question behind."""
    line = conversation.path_to(newest)
    fork, own = fork_of(head, line)
    if fork is None or any(entry.opens_turn for entry in own):
        return None
    known = {entry.fingerprint for entry in line[fork.position + 1 :]}
    return _copy_after(conversation, [entry for entry in own if entry.fingerprint not in known], newest)


def copy_behind_finished(conversation: Conversation, head: Entry, answered: Entry | None) -> Entry | None:
    """Copy the turn of `head` behind those that finished while it ran, or a short window would lose one of them."""
    turn = _overtaken_turn(conversation, head, answered) if answered else []
    return _copy_after(conversation, turn, answered) if turn and answered else None


def copied_questions(conversation: Conversation, head: Entry, copy: Entry) -> tuple[list[str], list[Entry]]:
    """The ids of the user's messages that were copied, and their copies: memory must know them by these."""
    fork, own = fork_of(head, line := conversation.path_to(copy))
    said = {entry.fingerprint: entry.id for entry in own if entry.opens_turn}
    copies = [entry for entry in line[fork.position + 1 if fork else 0 :] if entry.fingerprint in said]
    return [said[entry.fingerprint] for entry in copies], copies


def _overtaken_turn(conversation: Conversation, head: Entry, answered: Entry) -> list[Entry]:
    """The turn in hand, if another has begun and ended beside it. One that was answered before is a regeneration."""
    line = conversation.path_to(answered)
    fork, own = fork_of(head, line)
    turn = list(takewhile(lambda entry: not entry.ends_turn, reversed(own)))[::-1]
    asked = [entry for entry in turn if entry.opens_turn]
    if fork is None or not asked or asked[-1].number > answered.number or _has_answer(asked[-1]):
        return []
    return [] if any(entry.fingerprint == asked[-1].fingerprint for entry in line[fork.position + 1 :]) else turn


def _has_answer(question: Entry) -> bool:
    waiting = list(question.children.values())
    while waiting and not waiting[-1].ends_turn:
        waiting += [entry for entry in waiting.pop().children.values() if not entry.opens_turn]
    return bool(waiting)


def _switch_branch(conversation: Conversation, head: Entry, intake: Intake, answered: Entry) -> Intake:
    """An edit or a regeneration takes replies back, and a return to their branch restores them."""
    if _overtaken_turn(conversation, head, answered):
        return intake
    line = conversation.path_to(answered)
    fork, own = fork_of(head, line)
    if fork is None or fork is answered:
        return intake
    back = [entry for entry in own if entry.ends_turn and entry.number < len(conversation.entries)]
    restored = sorted([*intake.restored, *back], key=lambda entry: entry.position)
    left_behind = line[fork.position + 1 :]
    # A message that pasted the history which the client still sends was about the conversation, and no turn of it.
    about = [entry.id for entry in left_behind] if fork.is_skipped("pasted") and intake.restored else []
    abandoned = [*intake.abandoned, *(about or _abandoned_replies(left_behind))]
    return replace(intake, abandoned=abandoned, restored=restored, answered=back[-1] if back else fork)


def _copy_after(conversation: Conversation, entries: list[Entry], end: Entry) -> Entry:
    for entry in entries:
        if not (entry.hidden or entry.is_out):
            entry.message.fingerprint = entry.fingerprint  # one that was read from the store has none
            known = conversation.after(end).get(entry.fingerprint)
            end = known or conversation.append(end, entry.message, entry.at)
            if entry.form.words and not known:
                end.set_words(entry.form.words)
    return end


def _is_one_turn(messages: list[Message]) -> bool:
    return bool(messages) and all(
        message.role == "tool" or message.calls or (at == 0 and message.role == "user")
        for at, message in enumerate(messages)
    )


def _skip_retried(line: list[Entry], intake: Intake, at: float) -> dict[int, SentAs]:
    """The same words, never answered. They count where they are now, so that the model reads them last."""
    new = {entry.fingerprint for entry in intake.new}
    return {
        entry.number: replace(entry.form, skipped=reason("retried"), awaits_reply=False)
        for entry in line[-RETRY_ENTRIES:]
        if entry.fingerprint in new and entry.form.awaits_reply and not entry.is_out and at - entry.at < RETRY_SECONDS
    }


def _sent_again(conversation: Conversation, messages: list[Message], intake: Intake) -> list[Entry]:
    """What the client itself sends again comes back. If it was refused, the fault may have lain elsewhere."""
    found, entry = list[Entry](), intake.new[0].parent if intake.new else intake.head
    if not (conversation.state.has_refused or (entry and entry.is_skipped("pasted"))):
        return []
    for message in reversed(messages[: len(messages) - len(intake.new)]):
        while entry and entry.fingerprint != message.fingerprint:
            entry = entry.parent
        if entry is None:
            break
        if (
            entry.is_skipped("refused")
            or entry.is_skipped("pasted")
            or (entry is intake.head and entry.is_skipped("refused_twice"))
        ):
            found.append(entry)
        entry = entry.parent
    return found[::-1]


def _abandoned_replies(left_behind: list[Entry]) -> list[str]:
    """The answers that an edit or a regeneration takes back. Many turns are rather another chat with the same start."""
    if sum(entry.opens_turn for entry in left_behind) > MAX_ABANDONED_TURNS:
        return []
    return [e.id for e in left_behind if e.message.role == "assistant" and not (e.hidden or e.form.is_aside)]
