"""The built-in, extractive maker: folding messages into the state, one at a time."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from cerne.conversation.entries import Point
from cerne.conversation.identity import canonical_arguments
from cerne.conversation.messages import Call, Message
from cerne.digest import cues
from cerne.digest.changes import supersede
from cerne.digest.claims import ASKED_LENGTH, claims_of
from cerne.digest.excerpts import call_lines, prose, result_lines, useful
from cerne.digest.reads import Rules, changes_something, command_of, is_unchanged, read_key
from cerne.digest.state import Kind, OpenTurn, Record, State
from cerne.digest.values import clip, exact_values, is_file, shape_of
from cerne.digest.worth import mention
from cerne.speech import Attribute, Claim, asks_for_work, fold, is_small_talk, language_of, revokes

REQUEST_LENGTH, REPLY_LENGTH, SENTENCE_LENGTH = 200, 160, 240
EARLIER_OUTCOMES = 3
MIN_THOUGHT = 60  # characters; a shorter remark only announces the call that follows it
MAX_FILE_LINES = 400
LOOKUP_LENGTH = 700  # characters
LISTING_ROWS, LISTING_BOOST = 8, 0.05
MAX_SHAPES = 60
MODEL_BOOST, CHANGE_BOOST, REFUSED_BOOST = 3.0, 1.5, 0.3

# How strongly each kind of mention suggests that a value will be needed again.
IN_CALL, FROM_USER, FROM_AGENT, IN_RESULT = 3.0, 3.0, 1.5, 2.0

_LABEL = re.compile(r"\A[A-Z]{3,}:\s")
_REFUSED = re.compile(r"✗|err(?:or|o)\b", re.IGNORECASE)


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
            self._learn(message)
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
        elif (call := self._calls.get(message.answers)) and (read := self._read_made(call, message)):
            self.state.outdate(read, _checksum(result_lines(call, message, self.rules)))
        self.state.asked = message.text[-ASKED_LENGTH:] if message.role == "assistant" else self.state.asked

    # The user

    def _hear(self, speech: str) -> None:
        if not speech:
            return
        claims = self._correct(speech)
        for claim in claims:
            self._note(claim)
        self._weigh(speech, FROM_USER)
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
        self._weigh(message.text, FROM_AGENT)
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

    # Tools

    def _learn(self, result: Message) -> None:
        call = self._calls.pop(result.answers, None)
        if call is None or is_unchanged(result.text):
            return
        self._weigh(call.arguments, IN_CALL)
        self._weigh(result.text, IN_RESULT)
        called, *arguments = call_lines(call)
        self._weigh(called, IN_CALL)  # what a call is about counts twice
        outcome, lines = excerpt = result_lines(call, result, self.rules)
        outcome = f"✗ {outcome}" if result.failed else outcome or "∅"
        record = Record("done", f"{called} → {outcome}", self.state.position, (*arguments, *lines), value=outcome)
        if (read := self._read_made(call, result)) is None:
            self._file_action(call, record)
        elif command_of(call):
            self._file_look(read, called, record)
        else:
            self.state.outdate(read, _checksum(excerpt))
            self.state.put(read, replace(record, kind="fact", value=_checksum(excerpt), boost=_narrowness(lines)))
            self.state.turn.reads.append(read)

    def _file_look(self, read: str, command: str, record: Record) -> None:
        """An agent looks at one file many times, a piece at a time. The pieces go under the latest look."""
        files = sorted(filter(is_file, exact_values(command)))
        key = f"file {files[0]}" if len(files) == 1 else read
        earlier = self.state.records.pop(key, None)
        lines, pieces = record.lines, read
        if earlier and earlier.value != read:
            look = earlier.head.partition(" → ")[0].replace(files[0], "⋯")
            lines, pieces = (*earlier.lines, look, *record.lines), ""
        self.state.put(
            key, replace(record, kind="step", lines=tuple(dict.fromkeys(lines))[-MAX_FILE_LINES:], value=pieces)
        )

    def _file_action(self, call: Call, record: Record) -> None:
        key = f"action {call.name} {zlib.crc32(canonical_arguments(call).encode(errors='replace'))}"
        if command_of(call) is not None:
            record = replace(record, kind="step")
        elif record.head.endswith("(…) → ∅"):  # a scratchpad: all text in, nothing out
            return
        elif _REFUSED.match(record.value):
            record = replace(record, boost=REFUSED_BOOST)
        elif (earlier := self.state.records.get(key)) and earlier.value != record.value:
            # Two refunds are two events, each with its own outcome.
            outcomes = [f"↳ {earlier.value}", *(line for line in earlier.lines if line.startswith("↳ "))]
            record = replace(record, lines=(*record.lines, *outcomes[:EARLIER_OUTCOMES]))
        if (
            record.kind == "done"
            and record.boost == 1
            and changes_something(call)
            and supersede(self.state, key, call, record)
        ):
            record = replace(record, boost=CHANGE_BOOST)
        self.state.put(key, record)
        self.state.turn.actions.append(key)

    def _read_made(self, call: Call, result: Message) -> str | None:
        return None if result.failed or is_unchanged(result.text) else read_key(call, self.rules)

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

    def _weigh(self, text: str, strength: float) -> None:
        """A value among hundreds is less likely to matter than a value on its own."""
        values = exact_values(text)
        for value in values:
            mention(self.state, value, strength / math.sqrt(max(1, len(values) / 8)))


def _key_of(claim: Claim) -> str:
    section = "rule" if claim.kind == "instruction" else "detail"
    return f"{section} {claim.attribute}" if claim.single else f"{section} {claim.attribute} {fold(claim.value)}"


def _opening(lines: list[str], length: int) -> tuple[str, list[str]]:
    """As many of the first lines as fit in `length` characters, and the rest."""
    count, used = 1, len(lines[0]) if lines else 0
    while count < len(lines) and (used := used + len(lines[count])) <= length:
        count += 1
    return clip(" ".join(lines[:count]), max(length, SENTENCE_LENGTH)), lines[count:]


def _narrowness(lines: list[str]) -> float:
    """A small lookup is likely to matter whole. Most rows of a listing never will."""
    starts = Counter(line.partition("=")[0] for line in lines)
    if max(starts.values(), default=0) >= max(LISTING_ROWS, 0.7 * len(lines)):
        return LISTING_BOOST
    return min(1.0, LOOKUP_LENGTH / max(1, sum(map(len, lines)))) ** 2


def _checksum(excerpt: tuple[str, list[str]]) -> str:
    return str(zlib.crc32("\n".join([excerpt[0], *excerpt[1]]).encode(errors="replace")))
