"""Data that changes too fast to store: asked for when an intent needs it, and good for a while."""

import inspect
import json
import os
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from cerne.config.sections import LiveSettings
from cerne.errors import CerneError, UpstreamError
from cerne.knowledge.records import LiveQuery
from cerne.lang.reasons import reason
from cerne.lang.texts import say
from cerne.text import files, wire

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 1_000_000
MAX_WAITING = 64


@dataclass(frozen=True, slots=True)
class LiveSource:
    function: Callable[[LiveQuery], object]
    timeout: float
    lifetime: float
    # A call that hangs cannot be stopped, only counted.
    slots: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(MAX_WAITING))


@dataclass(frozen=True, slots=True)
class Reading:
    source: str
    text: str = ""
    lifetime: float = 0
    failure: str | None = None


def read(sources: Mapping[str, LiveSource], names: Sequence[str], query: LiveQuery) -> list[Reading]:
    """All at once, so that the slowest sets the wait."""
    started = time.monotonic()
    calls = {name: _start(sources[name], query) for name in names if name in sources}
    readings = []
    for name in names:
        if name not in calls:
            readings.append(Reading(name, failure=reason("live_unregistered")))
        elif not wait([calls[name]], max(started + sources[name].timeout - time.monotonic(), 0)).done:
            readings.append(Reading(name, failure=reason("live_late", n=sources[name].timeout)))
        elif error := calls[name].exception():
            # Another's message could quote the user or a secret.
            cause = error.text if isinstance(error, UpstreamError) else type(error).__name__
            readings.append(Reading(name, failure=reason("live_failed", cause=cause)))
        else:
            readings.append(Reading(name, calls[name].result(), sources[name].lifetime))
    return readings


def _start(source: LiveSource, query: LiveQuery) -> Future[str]:
    call: Future[str] = Future()

    def run() -> None:
        try:
            call.set_result(_as_text(source.function(query)))
        except Exception as error:  # noqa: BLE001  (the caller's own function, reported by `read`)
            call.set_exception(error)
        finally:
            source.slots.release()

    if source.slots.acquire(blocking=False):
        threading.Thread(target=run, name="cerne-live", daemon=True).start()
    else:
        call.set_exception(UpstreamError("{limit} earlier calls are still waiting", limit=MAX_WAITING))
    return call


def _as_text(result: object) -> str:
    if inspect.iscoroutine(result):
        import asyncio

        result = asyncio.run(result)
    if result is not None and not isinstance(result, str):
        result = json.dumps(result, ensure_ascii=False, separators=(",", ":"), default=str)
    return wire.well_formed((result or "")[:MAX_BYTES]).strip()


class HttpSource:
    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings

    def __call__(self, query: LiveQuery) -> object:
        settings, body = self._settings, bytearray()
        deadline = time.monotonic() + settings.timeout
        response = self._client.send(self._request(query), stream=True)
        try:
            if not response.is_success:
                raise UpstreamError("status {status_code}", status_code=response.status_code)
            for part in response.iter_bytes():
                body += part
                if len(body) > MAX_BYTES or time.monotonic() > deadline:
                    raise UpstreamError("its answer is too slow, or over {limit:,} bytes", limit=MAX_BYTES)
        finally:
            response.close()
        text = files.decode(bytes(body), say("the answer"))
        try:
            return wire.parse(text)
        except CerneError:
            return text

    @cached_property
    def _client(self) -> "httpx2.Client":
        import httpx2

        key = os.environ.get(self._settings.key_env or "")
        client = httpx2.Client(
            timeout=self._settings.timeout, headers={"authorization": f"Bearer {key}"} if key else {}
        )
        weakref.finalize(self, client.close)  # once its tenant is dropped or closed, and its last call has ended
        return client

    def _request(self, query: LiveQuery) -> "httpx2.Request":
        if self._settings.method == "POST":
            body, headers = wire.dump(asdict(query)), {"content-type": "application/json"}
            return self._client.build_request("POST", self._settings.url, content=body, headers=headers)
        values = {"text": query.text[:500], "intent": query.intent, "user": query.user, "session": query.session}
        values |= {"topics": ", ".join(query.topics)} | {f"scope.{name}": value for name, value in query.scope.items()}
        request = self._client.build_request("GET", self._settings.url)
        request.url = request.url.copy_merge_params(
            {name: wire.well_formed(value) for name, value in values.items() if value}
        )
        return request
