"""One call of a client, from its request's bytes to its response's bytes, without I/O."""

from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING

from cerne.dialects import SPLICERS
from cerne.dialects.base import Dialect
from cerne.dialects.splicing import Parser, Splicer, as_object, error_in
from cerne.errors import InputError, UpstreamError
from cerne.log.messages import Usage
from cerne.loop.rounds import Rounds
from cerne.loop.steps import Caller, Head, Headers, Policy, Read, Send, Stats, Steps, T
from cerne.text.wire import Json

if TYPE_CHECKING:
    from cerne.engine import Engine

_PENDING = ("queued", "in_progress")
_NO_STREAM = "The upstream answered a hidden round with status {} and no stream."


class UpstreamExchange:
    splicer: Splicer

    def __init__(
        self,
        engine: "Engine",
        dialect: Dialect,
        identify: Callable[[Json], Caller],
        policy: Policy,
        totals: Stats | None = None,
    ) -> None:
        self.rounds = Rounds(engine, dialect, policy)
        self._dialect, self._identify = dialect, identify
        self._totals = totals or Stats()
        self.stats = Stats()
        self.streaming = False
        """Whether the client has had the head of a stream, so that an error must now be an event."""

    def run(self, raw: bytes, path: str = "") -> Steps[None]:
        yield from self.rounds.prepare(raw, self._dialect.routed(path) or {}, self._identify)
        self.splicer = SPLICERS[self._dialect.name](self.rounds.body)
        # The engine bounds the hidden rounds, and tries each remedy once.
        try:
            for round in count():
                if not (yield from self._round(round)):
                    return
        except GeneratorExit:
            self.rounds.abandon()
            raise

    def _round(self, round: int) -> Steps[bool]:
        """One request upstream. True if another must follow."""
        if self.rounds.reports:
            self._totals.report = self.rounds.reports[-1]
        head = yield from self._noting_failure(_send(self.rounds.outgoing, round))
        self.splicer.begin(self.rounds.own_tools, changed=self.rounds.changed)
        self.splicer.unsent = self.rounds.unsent
        if head.status == 200 and self.rounds.body.get("stream") and b"json" not in head.get(b"content-type"):
            return (yield from self._streamed(head))
        data = yield from self._noting_failure(_read_all())
        if head.status >= 300 and (yield from self.rounds.recover(head.status, data)):
            return True
        if self.streaming:
            yield self.splicer.error_event(head.status, error_in(as_object(data)) or _NO_STREAM.format(head.status))
            return False
        return (yield from self._whole(head, data))

    def _whole(self, head: Head, data: bytes) -> Steps[bool]:
        response = self.splicer.decoded(data) if head.status == 200 else {}
        if (calls := self._calls_in(response)) is not None:
            if self._account(response, calls):
                self.splicer.skip(response)
                yield from self.rounds.follow(response)
                return True
            shown = self.splicer.whole(response)
            data = data if shown == response else self.splicer.encoded(shown)
            yield from self.rounds.record(response, shown if self.rounds.own_tools.intersection(calls) else None)
        elif head.status < 300 and response.get("status") not in _PENDING:  # an error, whatever the status says
            yield from self.rounds.unanswered(None)
        yield Head(head.status, [*head.headers, *self._disclosures(), (b"content-length", b"%d" % len(data))])
        yield data
        return False

    def _streamed(self, head: Head) -> Steps[bool]:
        splicer = self.splicer
        if not self.streaming:
            self.streaming = True
            yield Head(head.status, [*head.headers, *self._disclosures()])
        told = self.rounds.fallback
        yield from self._noting_failure(self._relay())
        if splicer.failed:
            yield from self.rounds.unanswered(None)
            return False
        response = splicer.round.response()
        calls = self._calls_in(response)
        if calls is not None and self._account(response, calls):
            yield splicer.skip(response)
            yield from self.rounds.follow(response)
            return True
        ending = splicer.finish()
        if calls is not None:
            yield from self.rounds.record(response, splicer.shown() if splicer.edited else None)
        elif response.get("status") not in _PENDING:
            yield from self.rounds.unanswered(None)
        if splicer.takes_comments and (self.stats.hidden_rounds or self.rounds.fallback != told):
            # The headers are long gone, and clients skip comments.
            ending = b"".join(b": %s: %s\n" % header for header in self._disclosures()) + ending
        yield ending
        return False

    def _relay(self) -> Steps[None]:
        parser, splicer = Parser(), self.splicer
        while True:
            try:
                chunk = yield Read()
            except Exception:
                if not splicer.round.complete:
                    raise
                chunk = b""  # the connection broke, but the whole reply had come
            try:
                shown = b"".join([splicer.feed(event) for event in parser.feed(chunk)])
            except (LookupError, TypeError, AttributeError) as error:
                raise UpstreamError(f"The upstream's stream is not in the {self._dialect.name} dialect.") from error
            if shown:
                yield shown
            if not chunk:
                break
        if not (splicer.round.complete or splicer.failed):
            raise UpstreamError("The upstream's stream ended before the reply was complete.")

    def _noting_failure(self, steps: Steps[T]) -> Steps[T]:
        try:
            return (yield from steps)
        except Exception:
            yield from self.rounds.unanswered(None)
            raise

    def _calls_in(self, response: Json) -> list[str] | None:
        """The tools that a reply calls. None for anything else: an error, or a background job's receipt."""
        if response.get("status") in (*_PENDING, "failed"):
            return None
        try:
            return [call.name for call in self._dialect.reply(response).calls]
        except InputError:
            return None

    def _account(self, response: Json, calls: list[str]) -> bool:
        """Count a round's usage, and say whether it is a hidden one."""
        hidden = bool(calls) and self.rounds.own_tools.issuperset(calls)
        for stats in (self.stats, self._totals):
            stats.add(self._dialect.usage(response), hidden=hidden)
        return hidden

    def _disclosures(self) -> Headers:
        reports = [each for each in self.rounds.reports if each.is_billed] or self.rounds.reports
        report, usage = next(iter(reports), None), self.stats.usage
        values = {
            "report": report and report.id,
            "tokens-before": report and report.tokens_before,
            "tokens-after": report and report.tokens_after,
            "over-budget": report and report.over_budget and "true",
            "shadow": report and report.shadow and "true",
            "side": report and report.fallback == "side" and "true",
            "hidden-rounds": self.stats.hidden_rounds,
            "usage": usage != Usage() and _usage_text(usage),
            "fallback": self.rounds.fallback,
            "recovered": ", ".join(self.rounds.remedies),
        }
        return [(f"x-cerne-{name}".encode(), str(value).encode()) for name, value in values.items() if value]


def _send(body: bytes, round: int) -> Steps[Head]:
    head: Head = yield Send(body, round)
    return head


def _read_all() -> Steps[bytes]:
    chunks = []
    while chunk := (yield Read()):
        chunks.append(chunk)
    return b"".join(chunks)


def _usage_text(usage: Usage) -> str:
    return f"input={usage.input}, output={usage.output}, cache_read={usage.cache_read}, cache_write={usage.cache_write}"
