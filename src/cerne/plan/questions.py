"""What to ask the sources for on this call, and how much room each gets."""

import re
from dataclasses import replace
from itertools import islice

from cerne.log.entries import Entry
from cerne.log.offers import CHAT_ROOM, KNOWLEDGE_SHARE, Change, Question
from cerne.plan.input import CallInput
from cerne.plan.requests import FindChanges, Planning, Retrieve
from cerne.plan.view import View
from cerne.speech import asks_for_work, is_small_talk
from cerne.text.folding import fold

RECALL_SHARE, ROWS_SHARE = 0.235, 0.07
LEAST_RECALL_SHARE, BESIDE_CASE_SHARE = 0.085, 0.14
OPENING_TOKENS = 300
EARLIER_MESSAGES = 3
SKILL_TASKS = 3
"""A skill stays active until the user has asked for this many other things."""

_ASKS = re.compile(
    r"\?|^(?:e|and)\b|\b(?:qua(?:l|is|nt\w+|ndo)|qto|qdo|como|onde|cade|tem|what|which|how|when|where)\b"
)
_SLASH = re.compile(r"\s*(?:<command-name>)?/([\w-]{1,64})(?![\w/.-])")


def changes_in(inputs: CallInput, view: View) -> Planning[list[Change]]:
    """What is in view and no longer holds."""
    if not view.offers:
        return []
    corrected = {key for entry in inputs.path[view.epoch.start :] for key in entry.form.corrected}
    keys = frozenset(offer.key for offer in view.offers) - corrected
    changes: list[Change] = yield FindChanges(question_of(inputs, keys))
    return changes


def retrieval_for(inputs: CallInput, view: View, question: Entry, offered: set[str]) -> Retrieve:
    """`offered` has the keys of what this call adds anyway."""
    epoch, room, keys = view.epoch, _room(inputs), frozenset(offered.union(offer.key for offer in view.offers))
    visible = f"{inputs.fixed.system.text}\n{epoch.digest}"
    knowledge = replace(question_of(inputs, keys), visible_text=visible, topics=epoch.topics)
    seen = [*(each.entry for each in view.shown), *(inputs.path[at] for at in epoch.quoted)]
    # A client that pastes only its last few exchanges has let go of the older ones.
    seen = [e for e in seen if not e.is_skipped("pasted") or e.message.speech in question.message.text]
    recall = replace(
        knowledge,
        in_view=keys.union((entry.id for entry in seen), epoch.notes_shown),
        quoted_turns=frozenset(epoch.quoted_turns),
        room=_recall_room(inputs, view),
        recent=frozenset(each.entry.id for each in view.shown),
        has_case=bool(epoch.notes_shown),
        lacks_replies=epoch.lacks_replies,
        is_opening=view.history < OPENING_TOKENS,
    )
    # An agent whose task is older than the digest is deep in it, and the digest tells how far.
    searches_log = question.position >= epoch.cut and not is_small_talk(knowledge.text)
    skills = tuple(name for name in _active_skills(inputs, view) if f"skills:{name}" not in keys)
    return Retrieve(knowledge, recall, view, skills, int(ROWS_SHARE * room) * searches_log)


def _recall_room(inputs: CallInput, view: View) -> int:
    """Recall stands in for what was shed. A case says most of what it would, and an agent or a budget has no room."""
    room, is_tight = _room(inputs), inputs.workload == "agent" or inputs.room < inputs.limit
    if inputs.options.is_in_repository:  # the model can ask for more
        return int(BESIDE_CASE_SHARE * min(room, CHAT_ROOM))
    if view.epoch.notes_shown and inputs.workload == "chat":
        return int(BESIDE_CASE_SHARE * room)
    return int(max(RECALL_SHARE * room - view.total * is_tight, LEAST_RECALL_SHARE * room))


def skill_named(inputs: CallInput, question: Entry) -> list[str]:
    """The one that the user starts with a slash."""
    typed = _SLASH.match(question.message.speech)
    return [typed[1].lower()] if typed and typed[1].lower() in inputs.skills else []


def _active_skills(inputs: CallInput, view: View) -> list[str]:
    """Less those whose loading is still in view."""
    active, loaded, tasks = dict[str, None](), set[str](), 0
    for entry in reversed(inputs.path) if inputs.skills else ():
        active |= dict.fromkeys(entry.form.skills)
        loaded.update(entry.form.skills if entry.hidden and entry.position >= view.epoch.cut else ())
        if entry.opens_turn and (tasks := tasks + asks_for_work(entry.message.speech)) > SKILL_TASKS:
            break
    return [name for name in active if name in inputs.skills and name not in loaded]


def _room(inputs: CallInput) -> int:
    """What is retrieved stays in view until the next epoch, so a lot of it would bring that on at once."""
    is_stated = inputs.workload == "agent" or inputs.settings.context.history_target
    return max(0, min(inputs.room, max(inputs.target if is_stated else 0, CHAT_ROOM)))


def question_of(inputs: CallInput, in_view: frozenset[str]) -> Question:
    options, earlier = inputs.options, list(islice(inputs.turns(), 1, 1 + EARLIER_MESSAGES))
    return Question(
        text=inputs.question.message.speech if inputs.question else "",
        now=options.now,
        room=int(KNOWLEDGE_SHARE * _room(inputs)),
        earlier=tuple(entry.message.speech for entry in reversed(earlier)),
        answers=inputs.question is not None and _only_answers(inputs.question),
        intent=earlier[0].form.intent if earlier else None,
        user=options.user,
        session=options.session,
        scope=options.scope,
        in_view=in_view,
        language=inputs.language,
    )


def _only_answers(entry: Entry) -> bool:
    was_asked = (
        entry.parent is not None and entry.parent.message.role == "assistant" and "?" in entry.parent.message.text
    )
    return was_asked and not _ASKS.search(fold(entry.message.speech[:500]))
