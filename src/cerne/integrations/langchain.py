"""Cerne as a middleware for LangChain's `create_agent`, and so for the LangGraph graphs that it builds.

Each model call gets a copy of the chat model whose SDK clients are wrapped. Cerne thus works on the request that the
provider will read, streaming and hidden rounds come with `wrap`, and the graph's state is never touched.
"""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from cerne.aio import AsyncEngine
from cerne.engine import Engine
from cerne.errors import ConfigError

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langgraph.config import get_config
except ModuleNotFoundError as error:
    raise ConfigError.missing_extra("langchain", "The LangChain middleware") from error

__all__ = ["CerneMiddleware"]


class CerneMiddleware(AgentMiddleware[Any, Any]):
    """Put it last in `middleware`, so that it wraps the model that the others chose.

    `user` and `session` default to `user_id` and `thread_id` in the run's `configurable`. `case` is as in `wrap`.
    """

    def __init__(
        self,
        engine: Engine | AsyncEngine,
        *,
        user: str | None = None,
        session: str | None = None,
        budget: int | None = None,
        scope: Mapping[str, str] | None = None,
        case: bool | str | None = None,
    ) -> None:
        self._engine, self._user, self._session, self._budget, self._scope = engine, user, session, budget, scope
        self._case = case

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._with_cerne(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(self._with_cerne(request))

    def _with_cerne(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        run = get_config().get("configurable", {})
        wrap = partial(
            self._engine.wrap,
            user=self._user or _id(run.get("user_id")),
            session=self._session or _id(run.get("thread_id")),
            budget=self._budget,
            scope=self._scope,
            case=self._case,
        )
        return request.override(model=request.model.model_copy(update=_wrapped_clients(request.model, wrap)))


def _id(value: object) -> str | None:
    """A thread's id is often a UUID."""
    return None if value is None else str(value)


def _wrapped_clients(model: Any, wrap: Callable[[Any], Any]) -> dict[str, Any]:
    """The model's attributes to replace. They are found by name, so that neither provider's package is needed."""
    if hasattr(model, "root_async_client"):
        clients: dict[str, Any] = {}
        for name in ("client", "async_client"):
            if root := getattr(model, f"root_{name}"):  # a model with an async key has no sync client
                root = wrap(root)
                clients |= {f"root_{name}": root, name: root.chat.completions}
        return clients
    if hasattr(model, "anthropic_api_key"):
        return {name: wrap(getattr(model, name)) for name in ("_client", "_async_client")}
    raise ConfigError(
        f"CerneMiddleware works with ChatOpenAI, ChatAnthropic and their subclasses, not {type(model).__name__}. "
        "For another provider, give ChatOpenAI the base_url of its OpenAI-compatible endpoint."
    )
