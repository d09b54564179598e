"""The I/O around the loop, once sync and once async. Each yields a Head, and then the body."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from typing import Any

import anyio
import anyio.to_thread
import httpx2

from cerne.loop.steps import Head, Headers, Read, Send, Steps, Work

# The body is decoded and may be edited on its way, so these no longer describe it.
_OF_ONE_HOP = {b"content-length", b"content-encoding", b"transfer-encoding", b"connection", b"keep-alive"}


class Stepper:
    """Iterates over the loop's steps, and hands each one's outcome back."""

    def __init__(self, steps: Steps[None]) -> None:
        self._steps = steps
        self.result: Any = None
        self.error: Exception | None = None

    def __iter__(self) -> "Stepper":
        return self

    def __next__(self) -> Send | Read | Work | Head | bytes:
        result, error, self.result, self.error = self.result, self.error, None, None
        return self._steps.throw(error) if error else self._steps.send(result)


class Driver:
    def __init__(self, send: Callable[[Send], httpx2.Response]) -> None:
        self._send = send
        self._response: httpx2.Response | None = None
        self._chunks: Iterator[bytes]

    def run(self, steps: Steps[None]) -> Generator[Head | bytes, None, None]:
        stepper = Stepper(steps)
        try:
            for step in stepper:
                if isinstance(step, Head | bytes):
                    yield step
                    continue
                try:
                    stepper.result = self._do(step)
                except Exception as error:  # noqa: BLE001 - the loop decides
                    stepper.error = error
        finally:
            steps.close()
            self.hang_up()

    def _do(self, step: Send | Read | Work) -> Any:
        if isinstance(step, Read):
            return next(self._chunks, b"")
        if isinstance(step, Work):
            return step.job()
        self.hang_up()
        self._response = self._send(step)
        self._chunks = self._response.iter_bytes()
        return head_of(self._response)

    def hang_up(self) -> None:
        if self._response:
            self._response.close()


class AsyncDriver:
    def __init__(
        self, send: Callable[[Send], Awaitable[httpx2.Response]], threads: anyio.CapacityLimiter | None = None
    ) -> None:
        self._send, self._threads = send, threads
        self._response: httpx2.Response | None = None
        self._chunks: AsyncIterator[bytes]

    async def run(self, steps: Steps[None]) -> AsyncGenerator[Head | bytes, None]:
        stepper = Stepper(steps)
        try:
            for step in stepper:
                if isinstance(step, Head | bytes):
                    yield step
                    continue
                try:
                    stepper.result = await self._do(step)
                except Exception as error:  # noqa: BLE001 - the loop decides
                    stepper.error = error
        finally:
            steps.close()
            await self.hang_up()

    async def _do(self, step: Send | Read | Work) -> Any:
        if isinstance(step, Read):
            return await anext(self._chunks, b"")
        if isinstance(step, Work):
            return await _in_thread(step, self._threads)
        await self.hang_up()
        self._response = await self._send(step)
        self._chunks = self._response.aiter_bytes()
        return head_of(self._response)

    async def hang_up(self) -> None:
        if self._response and not self._response.is_closed:
            with anyio.CancelScope(shield=True):
                await self._response.aclose()


async def _in_thread(work: Work, threads: anyio.CapacityLimiter | None) -> Any:
    try:
        with anyio.fail_after(work.deadline):
            return await anyio.to_thread.run_sync(work.run, abandon_on_cancel=True, limiter=threads)
    except anyio.get_cancelled_exc_class():
        work.abandon()
        raise


def head_of(response: httpx2.Response) -> Head:
    lowered: Headers = [(name.lower(), value) for name, value in response.headers.raw]
    return Head(response.status_code, [header for header in lowered if header[0] not in _OF_ONE_HOP])
