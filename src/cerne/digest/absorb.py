"""The built-in, extractive maker: folding messages into the state, one at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from cerne.conversation.entries import Point
from cerne.conversation.messages import Call, Message
from cerne.digest import cues
from cerne.digest.claims import ASKED_LENGTH, claims_of
from cerne.digest.excerpts import prose, useful
from cerne.digest.outcomes import file_result, heed_result
from cerne.digest.reads import Rules
from cerne.digest.state import Kind, OpenTurn, Record, State
from cerne.digest.values import clip, exact_values, shape_of
from cerne.digest.worth import FROM_AGENT, FROM_USER, weigh
from cerne.speech import Attribute, Claim, asks_for_work, fold, is_small_talk, language_of, revokes

REQUEST_LENGTH, REPLY_LENGTH, SENTENCE_LENGTH = 200, 160, 240
MIN_THOUGHT = 60  # characters; a shorter remark only announces the call that follows it
MAX_SHAPES = 60
MODEL_BOOST = 3.0

_LABEL = re.compile(r"\A[A-Z]{3,}:\s")


@dataclass
class Absorber:
    state: State
    rules: Rules = field(default_factory=dict)
    attributes: tuple[Attribute, ...] = ()
    _calls: dict[str | None, Call] = field(default_factory=dict)

    def absorb(self, message: Message, points: Sequence[Point] = ()) -> None:
        if message.role == "user":
            self._hear(message.speech)
        elif message.role == "assistant":
            self._watch(message)
        elif message.role == "tool":
            if call := self._calls.pop(message.answers, None):
                file_result(self.state, call, message, self.rules)
        elif message.text.strip():  # an operator's instruction in the middle of the conversation
            self._put("rule", message.text, message.text.strip())
        for point in points:
            self._put(cast(Kind, point.section), point.text, point.text, boost=MODEL_BOOST)
        self.state.position += 1

    def heed(self, message: Message) -> None:
        """Let a message that stays in view overrule the state, without entering it."""
        self._calls |= {call.id: call for call in message.calls}
        self._note_shapes(message)
        if message.role == "user":
            self._correct(message.speech)
        elif call := self._calls.get(message.answers):
            heed_result(self.state, call, message, self.rules)
        self.state.asked = message.text[-ASKED_LENGTH:] if message.role == "assistant" else self.state.asked

    # The user

    def _hear(self, speech: str) -> None:
        if not speech:
            return
        claims = self._correct(speech)
        for claim in claims:
            self._note(claim)
        weigh(self.state, speech, FROM_USER)
        quoted = "\n".join(claim.quote for claim in claims)
        said = [line for line in prose(speech) if line.endswith("?") or line not in quoted]
        said = [line for line in said if not is_small_talk(line) and not self._file_as(cues.user_kind(line), line)]
        request, rest = _opening(said, REQUEST_LENGTH)
        self.state.turn = OpenTurn(request, f"said {self.state.position}")
        if request and (asks_for_work(speech) or exact_values(speech)):
            lines = tuple(useful(rest, plain=len(rest) < 20))
            self.state.put(self.state.turn.key, Record("said", f"“{request}”", self.state.position, lines))

    def _correct(self, speech: str) -> tuple[Claim, ...]:
        """The user's corrections win: take out whatever this message withdraws or replaces."""
        state = self.state
        state.portuguese = max(-5, min(5, state.portuguese + {"pt": 1, "en": -1, None: 0}[language_of(speech)]))
        claims = claims_of(speech, state.asked, self.attributes)
        answered = state.of_kind("pending") if claims or exact_values(speech) else {}
        revoked = [key for key, rule in state.of_kind("rule").items() if revokes(speech, rule.head)]
        for key in (*answered, *revoked, *state.of_kind("next")):
            del state.records[key]
        for claim in claims:
            for key in self._ended_by(claim):
                old = state.records.pop(key)
                if old.kind == "detail":
                    state.overrule(old.value, claim.value if claim.kind == "fact" else "")
        return claims

    def _ended_by(self, claim: Claim) -> list[str]:
        """The keys of the records that no longer hold."""
        records, value = self.state.records, fold(claim.value)
        if claim.kind != "retraction":
            return [key for key in [_key_of(claim)] if key in records and fold(records[key].value) != value]
        keys = (key for key in records if f"{key} ".startswith(f"detail {claim.attribute} "))
        return [key for key in keys if value in ("", fold(records[key].value))]

    def _note(self, claim: Claim) -> None:
        if claim.kind == "fact":
            self.state.put(_key_of(claim), Record("detail", claim.text, self.state.position, value=claim.value))
        elif claim.kind == "instruction":
            kind: Kind = "decision" if claim.inferred else "rule"
            self.state.put(_key_of(claim), Record(kind, claim.quote, self.state.position, value=claim.value))

    # The agent

    def _watch(self, message: Message) -> None:
        self._calls |= {call.id: call for call in message.calls}
        weigh(self.state, message.text, FROM_AGENT)
        self._note_shapes(message)
        said = prose(_LABEL.sub("", message.text))
        if not message.calls:
            self._close_turn(said)
        elif sum(map(len, said)) > MIN_THOUGHT:
            head, rest = _opening(said, REPLY_LENGTH)
            self._put("said", head, f"→ {head}", lines=tuple(useful(rest)))
            if plan := next(filter(cues.is_intention, reversed(said)), None):
                self.state.put("next", Record("next", clip(plan, SENTENCE_LENGTH), self.state.position))
        self.state.asked = message.text[-ASKED_LENGTH:]

    def _close_turn(self, said: list[str]) -> None:
        state, turn = self.state, self.state.turn
        for key in ("next", "pending"):
            state.records.pop(key, None)
        is_open = any(line.endswith("?") or cues.agent_kind(line) == "pending" for line in said[-2:])
        said = [line for line in said if not is_small_talk(line) and not self._file_as(cues.agent_kind(line), line)]
        asked = state.records.pop(turn.key, None)
        if asked and is_open and cues.is_wish(turn.request) and not turn.actions:
            state.put("goal", Record("goal", asked.head, state.position, asked.lines))
            asked = None
        elif turn.actions:
            state.records.pop("goal", None)
        self._file_exchange(asked, said, "said" if is_open and not turn.actions else "answered")
        state.turn = OpenTurn()

    def _file_exchange(self, asked: Record | None, said: list[str], kind: Kind) -> None:
        state, turn = self.state, self.state.turn
        if len(turn.actions) == 1 and not turn.reads and (action := state.records.get(turn.actions[0])):
            # One request, one action: a single line tells it, however the user put it each time.
            lines = (*action.lines, *(asked.lines if asked else ()), *useful(said))
            head = f"{asked.head} → {action.head}" if asked else action.head
            state.records[turn.actions[0]] = replace(action, head=head, lines=lines)
            return
        reply, rest = _opening(said, REPLY_LENGTH)
        if asked or exact_values(" ".join(said)):
            head = " → ".join([asked.head if asked else "", reply or "…"]).strip()
            lines = (*(asked.lines if asked else ()), *useful(rest))
            same = reply if len(reply) > 60 and not exact_values(head) else head
            self._put("done" if turn.actions else kind, same, head, lines=lines, reads=tuple(turn.reads))

    # Shared

    def _file_as(self, kind: Kind | None, sentence: str) -> bool:
        if kind:
            record = Record(
                kind, clip(sentence, SENTENCE_LENGTH), self.state.position, reads=tuple(self.state.turn.reads)
            )
            self.state.put(kind if kind in ("pending", "product") else f"{kind} {fold(record.head)}", record)
        return kind is not None

    def _put(
        self,
        kind: Kind,
        same: str,
        head: str,
        lines: tuple[str, ...] = (),
        reads: tuple[str, ...] = (),
        boost: float = 1,
    ) -> None:
        key = kind if kind in ("goal", "product", "pending", "next") else f"{kind} {fold(same)}"
        self.state.put(key, Record(kind, head, self.state.position, lines, reads=reads, boost=boost))

    def _note_shapes(self, message: Message) -> None:
        used = sorted({shape_of(value) for call in message.calls for value in exact_values(call.arguments)})
        self.state.shapes = list(dict.fromkeys([*used, *self.state.shapes]))[:MAX_SHAPES]


def _key_of(claim: Claim) -> str:
    section = "rule" if claim.kind == "instruction" else "detail"
    return f"{section} {claim.attribute}" if claim.single else f"{section} {claim.attribute} {fold(claim.value)}"


def _opening(lines: list[str], length: int) -> tuple[str, list[str]]:
    """As many of the first lines as fit in `length` characters, and the rest."""
    count, used = 1, len(lines[0]) if lines else 0
    while count < len(lines) and (used := used + len(lines[count])) <= length:
        count += 1
    return clip(" ".join(lines[:count]), max(length, SENTENCE_LENGTH)), lines[count:]
