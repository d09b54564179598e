"""Model summaries, prepared in the background before a digest is due. A call never waits for one."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from weakref import WeakKeyDictionary

from cerne.call.summary import summarise
from cerne.errors import CerneError
from cerne.lang.reasons import reason
from cerne.llm import ChatModel
from cerne.log.conversations import Log
from cerne.log.entries import Entry
from cerne.log.tree import Conversation
from cerne.plan.causes import recent_starts
from cerne.plan.input import CallInput
from cerne.plan.result import Plan

AHEAD_SHARE = 0.6  # of the history's limit
BATCH_SHARE = 0.15
MAX_BATCH_TOKENS = 24_000
MAX_WAITING = 100
WORKERS = 4
PAUSE_SECONDS = 60  # after a failure

logger = logging.getLogger("cerne")


class Summariser:
    def __init__(self, log: Log, model: ChatModel | None) -> None:
        self._log, self._model = log, model
        self._pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="cerne-summary")
        self._running: dict[str, Future[None]] = {}
        self._lock = threading.Lock()
        self._pauses: WeakKeyDictionary[Conversation, float] = WeakKeyDictionary()
        self._notices: WeakKeyDictionary[Conversation, tuple[str, ...]] = WeakKeyDictionary()

    def look_ahead(self, conversation: Conversation, plan: Plan) -> None:
        if self._model is None or plan.inputs.options.shadow:
            return
        if not (batch := _due(replace(plan.inputs, previous=plan.view.epoch), plan.tokens)):
            return
        is_paused = time.monotonic() < self._pauses.get(conversation, 0)
        with self._lock:
            self._running = {id: job for id, job in self._running.items() if not job.done()}
            if not is_paused and conversation.id not in self._running and len(self._running) < MAX_WAITING:
                self._running[conversation.id] = self._pool.submit(self._prepare, self._model, conversation, batch)

    def notices(self, conversation: Conversation) -> tuple[str, ...] | None:
        """What the report of a digest must say about the model's part in it. None if there is no model."""
        return self._notices.get(conversation, ()) if self._model else None

    def flush(self) -> None:
        with self._lock:
            running = list(self._running.values())
        wait(running)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _prepare(self, model: ChatModel, conversation: Conversation, batch: list[Entry]) -> None:
        generation = conversation.generation
        sent = [replace(entry.message, text=entry.form.text or entry.message.text) for entry in batch]

        def keep() -> None:
            if conversation.generation == generation:  # or some of what was summarised has been erased since
                for old, found in zip(batch, points, strict=True):
                    conversation.entries[old.number].form.points = found
                    conversation.touched.add(conversation.entries[old.number])
                with self._log.saving(conversation):
                    pass

        try:
            points, unfounded = summarise(model, sent)
            self._log.change(conversation, keep)
            notices = [reason("notes_rejected", n=unfounded)] if unfounded else []
        except CerneError as error:
            logger.warning("A summary failed, so the built-in digest will serve. %s", error)
            notices = [reason("summary_failed", error=error)]
            self._pauses[conversation] = time.monotonic() + PAUSE_SECONDS
        self._notices[conversation] = tuple(notices)


def _due(inputs: CallInput, size: int) -> list[Entry]:
    """The messages that the next digest is likely to take, once it is near."""
    history = size - inputs.fixed.tokens
    limit = min(inputs.target + inputs.request.toolset.tokens, inputs.room)
    is_scheduled = inputs.settings.context.digest_every is not None
    if history < AHEAD_SHARE * limit and not is_scheduled:
        return []
    end = next(iter(recent_starts(inputs)[1:] or recent_starts(inputs)), 0)  # one more turn will be old by then
    batch, total = [], 0
    for entry in inputs.path[inputs.previous.cut : end]:
        if entry.form.points is None and not (entry.hidden or entry.is_out) and total < MAX_BATCH_TOKENS:
            batch.append(entry)
            total += min(entry.message.tokens, 1000)
    return (
        batch if is_scheduled or total >= min(BATCH_SHARE * min(inputs.target, inputs.room), MAX_BATCH_TOKENS) else []
    )
