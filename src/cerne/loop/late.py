"""Recording a call that went on without the engine. It is done on the side, since the engine is slow or failing."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from cerne.loop.types import TurnLike

logger = logging.getLogger("cerne")

MAX_UNDER_WAY = 256
_places = threading.Semaphore(MAX_UNDER_WAY)  # a store that hangs must not take a thread for every call


class LateRecord:
    def __init__(self, job: Future[Any], cause: str, log_original: Callable[[], TurnLike]) -> None:
        """`job` is the one that was given up. If it makes its turn after all, that turn becomes the record."""
        self._turn: Future[TurnLike] = Future()

        def open_turn() -> None:
            if job.cancelled() or job.exception() or not job.result():
                turn = log_original()
            else:
                turn = job.result()[0]
                turn.fall_back(cause)
            self._turn.set_result(turn)

        job.cancel()
        job.add_done_callback(lambda _: _aside(open_turn))

    def end(self, ending: Callable[[TurnLike], object]) -> None:
        self._turn.add_done_callback(lambda done: _aside(lambda: ending(done.result())))


def _aside(work: Callable[[], object]) -> None:
    def run() -> None:
        try:
            work()
        except Exception as error:  # noqa: BLE001 - nobody is waiting for it
            logger.warning("A call that fell back could not be recorded. %s", error)
        finally:
            _places.release()

    if _places.acquire(blocking=False):
        threading.Thread(target=run, name="cerne-fallback", daemon=True).start()
    else:
        logger.warning("A call that fell back was not recorded: %d others are waiting for the store.", MAX_UNDER_WAY)
