"""The engine's side of one call: what to send in each round, and what to record, then or later."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from cerne.call.turn import Turn
from cerne.dialects.base import Dialect, number
from cerne.errors import CerneError, InputError, StoreError, TakenOverError, UpstreamError
from cerne.log.report import ABOUT_CONTENT, Report
from cerne.loop.steps import Caller, Policy, Steps, Work, read_body
from cerne.text import wire
from cerne.text.wire import Json

if TYPE_CHECKING:
    from cerne.engine import Engine

logger = logging.getLogger("cerne")

MAX_UNDER_WAY = 256
_places = threading.Semaphore(MAX_UNDER_WAY)  # a store that hangs must not take a thread for every call


Ending = Callable[[Turn], object]


class LateRecord:
    def __init__(
        self, job: Future[Any], cause: str, log_original: Callable[[], Turn], postpone: Callable[[Ending], None]
    ) -> None:
        """`job` is the one that was given up. If it makes its turn after all, that turn becomes the record."""
        self._turn: Future[Turn] = Future()
        self._postpone = postpone

        def open_turn() -> None:
            try:
                if job.cancelled() or job.exception() or not job.result():
                    turn = log_original()
                else:
                    turn = job.result()[0]
                    turn.fall_back(cause)
            except StoreError as error:
                self._turn.set_exception(error)
            else:
                self._turn.set_result(turn)

        job.cancel()
        if job.done() and not job.cancelled() and isinstance(failure := job.exception(), StoreError):
            self._turn.set_exception(failure)
        else:
            job.add_done_callback(lambda _: _aside(open_turn))

    def end(self, ending: Ending) -> None:
        def record(turn: Turn) -> None:
            try:
                ending(turn)
            except StoreError:
                self._postpone(ending)

        self._turn.add_done_callback(
            lambda done: self._postpone(ending) if done.exception() else _aside(lambda: record(done.result()))
        )


def _aside(work: Callable[[], object]) -> None:
    def run() -> None:
        try:
            work()
        except Exception as error:  # noqa: BLE001 - nobody is waiting for it
            logger.warning("A call that fell back or was abandoned could not be recorded. %s", error)
        finally:
            _places.release()

    if _places.acquire(blocking=False):
        threading.Thread(target=run, name="cerne-fallback", daemon=True).start()
    else:
        logger.warning("A call that fell back was not recorded: %d others are waiting for the store.", MAX_UNDER_WAY)


BYTES_PER_TOKEN = 4
MAX_ERROR = 4000
QUICK_BYTES = 1_000_000
"""A body up to this size is parsed at once, which saves the trip to a worker thread."""


class Rounds:
    def __init__(self, engine: "Engine", dialect: Dialect, policy: Policy) -> None:
        self._engine, self._dialect, self._policy = engine, dialect, policy
        self._caller = Caller()
        self.body: Json = {}
        self._routed: Json = {}
        self._turn: Turn | None = None
        self._late: LateRecord | None = None
        self._raw = self.outgoing = b""
        self._has_ended = False
        self._began = datetime.now(UTC)
        self.prepare_seconds = 0.0
        self.own_tools: frozenset[str] = frozenset()
        self.reports: list[Report] = []
        """One for each request that was prepared."""
        self.fallback: str | None = None
        """Why the call went on without the engine: "deadline", "store", "input", "error" or "refused"."""
        self.remedies: tuple[str, ...] = ()
        """What was changed after the provider refused a request."""

    @property
    def changed(self) -> bool:
        return self.outgoing is not self._raw

    @property
    def unsent(self) -> int:
        """Tokens to add to the usage, since a coding client compacts by it and keeps its whole history meanwhile."""
        if not (self._policy.shows_history and self._caller.coding_client and self.changed) or self._policy.shadow:
            return 0
        if self._turn is None:
            return max(0, len(self._raw) - len(self.outgoing)) // BYTES_PER_TOKEN
        return max(0, self._turn.report.tokens_before - self._turn.report.tokens_after)

    def prepare(self, raw: bytes, routed: Json, identify: Callable[[Json], Caller]) -> Steps[None]:
        """`routed` has the fields that the path gives. The engine reads them as part of the body."""
        start = time.perf_counter()
        self._raw = self.outgoing = raw
        self.body = self._routed = routed
        try:
            body = read_body(raw) if len(raw) <= QUICK_BYTES else (yield Work(partial(read_body, raw)))
            self.body = body | routed
            self._caller = identify(self.body)
            yield from self._advance(self._prepare_in_order, not_ours=(InputError, TakenOverError))
        except InputError as error:
            if not self._policy.shadow:
                raise
            self._carry_on(error, "the original request was forwarded")
        self.prepare_seconds = time.perf_counter() - start

    def follow(self, response: Json) -> Steps[None]:
        assert self._turn
        yield from self._advance(partial(self._turn.follow, response), not_ours=(UpstreamError,))

    def recover(self, status: int, error: bytes) -> Steps[bool]:
        """Record a refusal. True if there is another request to try."""
        refused = self._turn
        if refused is None or status not in ABOUT_CONTENT or self._policy.shadow:
            yield from self.unanswered(status)
            return False
        yield from self._advance(
            partial(refused.recover, status, error[:MAX_ERROR].decode(errors="replace")), (TakenOverError,)
        )
        if self._turn is refused:
            return False
        if self._turn:
            self.remedies, self.fallback = self._turn.remedies, self._turn.report.fallback
            remedy = "the original request" if self.fallback else self.remedies[-1]
            logger.warning("The provider refused a request with status %d. Trying again: %s.", status, remedy)
        return True

    def record(self, response: Json, shown: Json | None) -> Steps[None]:
        def ending(turn: Turn) -> None:
            turn.record(response, shown=shown)

        try:
            yield from self._end(ending)
        except Exception as error:  # noqa: BLE001 - raised again, or disclosed
            self._carry_on(error, "the reply was not recorded")
            if isinstance(error, StoreError):
                self._postpone(ending)

    def unanswered(self, status: int | None) -> Steps[None]:
        """With no status, the connection or the stream broke. The client must get that error, and none of Cerne's."""
        try:
            yield from self._end(lambda turn: turn.refuse(status) if status else turn.fail())
        except (CerneError, TimeoutError) as error:
            logger.warning("The outcome of a call was not recorded. %s", error)

    def abandon(self) -> None:
        """The client has left. Unless the outcome was on its way to the store, it got no whole answer."""
        if self._has_ended:
            return
        if self._turn and self._turn.report.status is None:
            _aside(self._turn.fail)
        elif self._late:
            self._late.end(Turn.fail)

    def _end(self, ending: Ending) -> Steps[None]:
        self._has_ended = True
        if self._turn:
            yield Work(partial(ending, self._turn), self._policy.deadline)
        elif self._late:
            self._late.end(ending)

    def _postpone(self, ending: Ending) -> None:
        """A client that keeps a history brings the turn in its next request. For any other, it must wait here."""
        who, turn = self._caller, self._turn
        if (who.user or who.session) and not self._has_history():
            self._engine._postpone(who.user, who.session, len(self._raw), lambda: ending(turn or self._logged_late))

    @cached_property
    def _logged_late(self) -> Turn:
        return self._prepare(self.fallback or "store")

    def _has_history(self) -> bool:
        said = self._dialect.history(self.body)
        groups = self._dialect.groups(said) if isinstance(said, list) else []
        messages = (message for group in groups for message in self._dialect.read(group))
        return any(message.role == "assistant" and not message.calls for message in messages)

    def _prepare_in_order(self, fallback: str | None = None) -> Turn:
        self._engine._catch_up(self._caller.user, self._caller.session)
        return self._prepare(fallback)

    def _prepare(self, fallback: str | None = None, *, is_late: bool = False) -> Turn:
        body, caller = self.body, self._caller
        # Nobody would be there to answer a background reply, and several choices cannot share one hidden round.
        can_answer = not body.get("background") and number(body, "n") <= 1
        return self._engine.prepare(
            body,
            user=caller.user,
            session=caller.session,
            budget=caller.budget,
            scope=caller.scope,
            coding_client=caller.coding_client,
            case=caller.case,
            loan=caller.loan,
            serve_tools=can_answer,
            dialect=self._dialect.name,
            strict=self._policy.strict,
            shadow=self._policy.shadow,
            local=self._policy.local,
            words=caller.words,
            speaker=caller.speaker,
            side=caller.side,
            delegated=caller.delegated,
            fallback=fallback,
            now=self._began if fallback or is_late else None,
        )

    def _advance(self, job: Callable[[], Turn | None], not_ours: tuple[type[Exception], ...]) -> Steps[None]:
        """Take the turn that `job` makes. Errors in `not_ours` are no failure of Cerne's, so they always go up."""
        work = Work(lambda: self._encoded(job()), self._policy.deadline, _discard)
        try:
            made = yield work
        except not_ours:
            raise
        except Exception as error:  # noqa: BLE001 - raised again, or disclosed
            if self._would_interrupt():
                self._carry_on(error, "nothing was forwarded, since a person has the conversation")
                self._log_unanswered(work.outcome)
                raise TakenOverError from None
            self._carry_on(error, "the original request was forwarded")
            self._turn, self.own_tools, cause = None, frozenset(), self.fallback or "error"
            self._late = LateRecord(work.outcome, cause, partial(self._prepare_in_order, cause), self._postpone)
            self.outgoing = sent = yield Work(self._original)
            if self.changed:
                self._late.end(lambda turn: turn.sent_instead(wire.load(sent)))
            return
        if made:
            turn, self.outgoing = made
            self._turn, self.own_tools = turn, frozenset() if self._policy.shadow else turn.own_tools
            self.reports.append(turn.report)

    def _encoded(self, turn: Turn | None) -> tuple[Turn, bytes] | None:
        if turn is None:
            return None
        if not self._policy.shadow:
            return turn, self._dumped(turn.request) if turn.changed else self._raw
        if (sent := self._original(is_speech=turn.report.fallback != "side")) is not self._raw:
            turn.sent_instead(wire.load(sent))
        return turn, sent

    def _would_interrupt(self) -> bool:
        who = self._caller
        if self._turn or who.side or self._policy.shadow:
            return False
        return self._engine._would_interrupt(self.body, who.user, who.session, self._dialect.name)

    def _log_unanswered(self, job: Future[Any]) -> None:
        """The person must still get the message. `job` is the one that was given up, and may yet log it."""

        def log() -> None:
            with suppress(TakenOverError):
                self._prepare(is_late=True).discard()  # the conversation was given back meanwhile

        def settle() -> None:
            if not (job.cancelled() or job.exception()):
                _discard(job.result())
            elif job.cancelled() or not isinstance(job.exception(), TakenOverError):
                self._engine._postpone(self._caller.user, self._caller.session, len(self._raw), log)

        job.cancel()
        job.add_done_callback(lambda _: _aside(settle))

    def _original(self, *, is_speech: bool = True) -> bytes:
        who, dialect = self._caller, self._dialect.name
        try:
            if self._policy.shadow:
                body = self._engine._without_erased(self.body, who.user, dialect, is_speech=is_speech)
            else:
                body = self._engine._made_safe(self.body, who.user, who.session, dialect, who.budget)
        except Exception:
            logger.exception("Could not make the original request safe to send.")
            return self._raw
        return self._raw if body is self.body else self._dumped(body)

    def _dumped(self, body: Json) -> bytes:
        return wire.dump({key: value for key, value in body.items() if key not in self._routed})

    def _carry_on(self, error: Exception, consequence: str) -> None:
        is_late = isinstance(error, TimeoutError) and self._policy.deadline is not None
        if is_late:
            error = TimeoutError(f"Cerne missed its deadline of {self._policy.deadline:g} s.")
        if not (self._policy.forward or self._policy.shadow):
            raise error
        causes = {StoreError: "store", InputError: "input", TimeoutError: "deadline"}
        self.fallback = next((cause for kind, cause in causes.items() if isinstance(error, kind)), "error")
        is_expected = is_late or isinstance(error, CerneError)
        logger.warning(
            "Fallback (%s): %s. %s", self.fallback, consequence, error, exc_info=None if is_expected else error
        )


def _discard(prepared: tuple[Turn, Any] | None) -> None:
    try:
        if prepared:
            prepared[0].discard()
    except CerneError as error:
        logger.warning("Could not discard a request that was never sent. %s", error)
