"""The engine for async code. All its work runs in threads, so that it never blocks an event loop."""

import threading
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from anyio.to_thread import run_sync

from cerne.call.turn import Turn
from cerne.config import Settings, as_settings, load_settings
from cerne.config.tenants import Tenants
from cerne.engine import Client, Engine

P = ParamSpec("P")
R = TypeVar("R")


class AsyncTurn:
    """A Turn whose methods are awaited."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.request, self.changed, self.report = turn.request, turn.changed, turn.report
        self.dialect, self.own_tools = turn.dialect, turn.own_tools
        self.remedies = turn.remedies

    async def record(self, response: Any, *, shown: Any = None) -> None:
        await run_sync(partial(self._turn.record, response, shown=shown))

    async def follow(self, response: Any) -> "AsyncTurn":
        return AsyncTurn(await run_sync(self._turn.follow, response))

    async def without_thinking(self) -> "AsyncTurn":
        return AsyncTurn(await run_sync(self._turn.without_thinking))

    async def refuse(self, status: int, error: str = "") -> None:
        await run_sync(self._turn.refuse, status, error)

    async def recover(self, status: int, error: str) -> "AsyncTurn | None":
        turn = await run_sync(self._turn.recover, status, error)
        return AsyncTurn(turn) if turn else None

    async def fail(self) -> None:
        await run_sync(self._turn.fail)

    async def discard(self) -> None:
        await run_sync(self._turn.discard)


class _Deferred:
    """Stands for a part of the engine, which is opened by the first call, in the thread that makes it."""

    def __init__(self, part: Callable[[], Any]) -> None:
        self._part = part

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return lambda *args, **kwargs: getattr(self._part(), name)(*args, **kwargs)


class AsyncPart(_Deferred):
    """The same, with each method awaited."""

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        method = super().__getattr__(name)
        return lambda *args, **kwargs: run_sync(partial(method, *args, **kwargs))


def _awaited(method: Callable[Concatenate[Engine, P], R]) -> Callable[Concatenate["AsyncEngine", P], Awaitable[R]]:
    async def call(self: "AsyncEngine", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await run_sync(lambda: method(self._open(), *args, **kwargs))

    call.__doc__ = method.__doc__
    return call


def _prepare(method: Callable[Concatenate[Engine, P], Turn]) -> Callable[Concatenate[Engine, P], AsyncTurn]:
    return lambda engine, /, *args, **kwargs: AsyncTurn(method(engine, *args, **kwargs))


class AsyncEngine:
    """`Engine`, with the same arguments and awaited methods. The store opens on first use."""

    def __init__(
        self,
        store: str | Path | None = None,
        *,
        settings: Settings | Mapping[str, Any] | None = None,
        tenant: str = "default",
    ) -> None:
        self._tenants = Tenants(as_settings(settings), tenant)
        self.settings, self.tenant = self._tenants.of(tenant), tenant
        self._create: Callable[[], Engine] = partial(Engine, store, settings=self._tenants.top, tenant=tenant)
        self._engine: Engine | None = None
        self._opening = threading.Lock()
        self.knowledge = AsyncPart(lambda: self._open().knowledge)
        self.memory = AsyncPart(lambda: self._open().memory)
        self.cases = AsyncPart(lambda: self._open().cases)
        self.tools = AsyncPart(lambda: self._open().tools)
        self.bursts = AsyncPart(lambda: self._open().bursts)
        self.log = AsyncPart(lambda: self._open().log)

    @classmethod
    def from_config(cls, path: str | Path = "cerne.toml", *, tenant: str = "default") -> Self:
        return cls(settings=load_settings(Path(path)), tenant=tenant)

    def for_tenant(self, tenant: str) -> Self:
        other = type(self)(settings=self.settings, tenant=tenant)
        other._tenants, other.settings = self._tenants, self._tenants.of(tenant)
        other._create = lambda: self._open().for_tenant(tenant)
        return other

    prepare = _awaited(_prepare(Engine.prepare))
    expand = _awaited(Engine.expand)
    fallback = _awaited(Engine.fallback)
    digest = _awaited(Engine.digest)
    compact = _awaited(Engine.compact)
    forget = _awaited(Engine.forget)
    start = _awaited(Engine.start)
    flush = _awaited(Engine.flush)

    def wrap(
        self,
        client: Client,
        *,
        user: str | None = None,
        session: str | None = None,
        budget: int | None = None,
        scope: Mapping[str, str] | None = None,
        case: bool | str | None = None,
        side: bool | None = None,
    ) -> Client:
        from cerne.loop import wrap

        engine: Any = _Deferred(self._open)
        engine.settings = self.settings
        self.settings.case.pace(case)  # a wrong option fails now, and not in the first call
        return wrap(engine, client, user=user, session=session, budget=budget, scope=scope, case=case, side=side)

    async def close(self) -> None:
        if self._engine:
            await run_sync(self._engine.close)

    async def __aenter__(self) -> Self:
        await run_sync(self._open)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _open(self) -> Engine:
        with self._opening:
            self._engine = self._engine or self._create()
            return self._engine
