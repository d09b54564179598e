"""Messages as the lines and exchanges of a transcript. Only their structure is relied on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from cerne.log.clients import INSTRUCTIONS
from cerne.log.episode import LOOKUP, TOOL, Episode
from cerne.log.messages import Message, spoken_text
from cerne.speech import own_words, sounds_like_a_rule
from cerne.text.sentences import sentences
from cerne.text.values import GAP, both_ends, exact_values, terms_of
from cerne.tools.use.reads import Rules, asks_user, holds_plan
from cerne.tools.use.records import ToolUse, with_calls

Kind = Literal["user", "reply", "remark", "action", "edit", "plan", "answer", "lookup"]
"""A remark comes with calls, an answer is the user's through a question tool, and a lookup is any other call."""

QUESTION_TOKENS = 40
QUESTION_LENGTH = 400  # characters from a reply's end
STEMMED_LENGTH, RULE_LENGTH, MAX_RULES = 2000, 400, 10
SHORTEST_STEM = 3  # letters
ANSWER_WORDS = 5
USED_WITHIN = 10  # lines

_KINDS: dict[str, Kind] = {"user": "user", "assistant": "reply", TOOL: "action", LOOKUP: "lookup"}
_BLANK_LINES = re.compile(r"[ \t]*\n\s*\n")


@dataclass(frozen=True, slots=True)
class Spoken:
    """A message, with its place in the conversation."""

    position: int
    message: Message
    at: float | None = None
    """None if nobody saw when it was sent."""
    handle: str | None = None
    is_covered: bool = False
    """Whether the case stands in for it."""
    turn: Episode | None = None
    """Set if it is from outside this conversation, and then it has no position."""

    @classmethod
    def of(cls, turn: Episode) -> "Spoken":
        role: Any = TOOL if turn.role == LOOKUP else turn.role
        return cls(-1, Message(role, turn.text, name=turn.speaker), turn.at if turn.when else None, turn=turn)


@dataclass(eq=False)
class Quote:
    kind: Kind
    told: Spoken
    record: ToolUse | None = None
    asked: "Quote | None" = field(default=None, repr=False)
    """For a user's line: the reply just before it."""
    following: list["Quote"] = field(default_factory=list, repr=False)
    """For a lookup: the next lines, which show what of it was used."""
    marks: list[str] = field(default_factory=list)
    is_stale: bool = False
    """For a lookup: its result no longer holds."""
    is_in_view: bool = False
    """It is sent whole elsewhere, so its opening is enough to show its place."""

    @property
    def role(self) -> str:
        return "tool" if self.kind == "lookup" else self.told.message.role

    @cached_property
    def words(self) -> str:
        """What was said, or the arguments of the call."""
        message = self.told.message
        if self.told.turn:
            return message.text
        if self.record:
            return self.record.call.arguments
        return INSTRUCTIONS.sub("", message.text).strip() if self.kind == "lookup" else spoken_text(message)

    @cached_property
    def stems(self) -> frozenset[str]:
        return frozenset().union(*stems_of(self.words[:STEMMED_LENGTH]))

    @cached_property
    def rules(self) -> list[str]:
        """The user's sentences that have a "never" or the like."""
        if self.kind != "user" or not sounds_like_a_rule(self.words):
            return []
        return [
            each for each in sentences(own_words(self.words)) if len(each) <= RULE_LENGTH and sounds_like_a_rule(each)
        ]

    @cached_property
    def question(self) -> str:
        """What a reply asks near its end, if anything."""
        end = self.words[-QUESTION_LENGTH:]
        end = end if end == self.words else end.partition(" ")[2]
        asked = [sentence for sentence in sentences(end) if "?" in sentence] if "?" in end else []
        return both_ends(" ".join(asked), QUESTION_TOKENS) if asked else ""

    @property
    def is_answer(self) -> bool:
        """So few words after a reply may mean nothing without it."""
        is_short = len(self.words.split(maxsplit=ANSWER_WORDS)) <= ANSWER_WORDS
        return self.asked is not None and is_short and "?" not in self.words

    def text(self, limit: int) -> str:
        """In about `limit` tokens. At 0, a reply is only what it asked."""
        if self.record and self.is_stale:
            return f"{self.record.called(limit)} → {GAP}"
        if self.record:
            used = frozenset().union(*(exact_values(line.words) for line in self.following))
            return self.record.line(limit, used=used, handle=self.told.handle)
        if self.is_in_view:
            return both_ends(self.words, QUESTION_TOKENS)
        words = _BLANK_LINES.sub("\n", self.words) if self.role == "assistant" else self.words
        if not limit:
            return f"{GAP} {self.question}".strip()
        text = both_ends(words, limit)
        rules = [rule for rule in self.rules if rule not in text][-MAX_RULES:] if text != words else []
        return text.replace(GAP, " ".join([GAP, *rules, GAP]), 1) if rules else text


@dataclass(eq=False)
class Exchange:
    """What the user said in one go, and all that the agent did and said about it."""

    lines: list[Quote]

    def of_kind(self, *kinds: Kind) -> list[Quote]:
        return [line for line in self.lines if line.kind in kinds]

    @property
    def question(self) -> Quote | None:
        """The earlier reply whose question it answers."""
        asked = self.lines[0].asked
        return asked if asked and asked.question else None


def stems_of(text: str) -> list[set[str]]:
    """Each word with and without its last letters, so that "ligue" meets "ligar" and "pushing" meets "push"."""
    return [{word[: max(len(word) - cut, SHORTEST_STEM)] for cut in range(3)} for word in terms_of(text)[1]]


def exchanges_of(messages: Sequence[Spoken], rules: Rules) -> list[Exchange]:
    exchanges: list[Exchange] = []
    lines: list[Quote] = []
    for told, said in zip(messages, with_calls((told.message for told in messages), rules), strict=True):
        if (line := _line_of(told, said)) is None:
            continue
        if not lines or (line.kind == "user" and lines[-1].kind != "user"):
            exchanges.append(Exchange([]))
            line.asked = lines[-1] if lines and lines[-1].kind == "reply" else None
        exchanges[-1].lines.append(line)
        lines.append(line)
    for number, line in enumerate(lines, 1):
        if line.kind == "lookup":
            line.following = lines[number : number + USED_WITHIN]
    return exchanges


def _line_of(told: Spoken, said: Message | ToolUse) -> Quote | None:
    if told.turn:
        return Quote(_KINDS[told.turn.role], told)
    if isinstance(said, ToolUse):
        return Quote(_kind_of(said), told, said)
    if said.role == "tool" or said.role == "system":  # a result of no known call, or what stays in its own role
        return None
    line = Quote(("remark" if said.calls else "reply") if said.role == "assistant" else said.role, told)
    if not line.words and said.role == "user":  # the client's own text, such as a result in a protocol of plain text
        line = Quote("lookup", told)
    return line if line.words else None


def _kind_of(record: ToolUse) -> Kind:
    if record.read:
        return "lookup"
    if holds_plan(record.call):
        return "plan"
    if asks_user(record.call):
        return "answer"
    return "edit" if record.written else "action" if record.is_action else "lookup"
