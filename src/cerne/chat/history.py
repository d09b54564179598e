"""The conversation as the agent resends it. Whatever happens, it stays one that a provider accepts."""

from dataclasses import replace
from itertools import count

from cerne.dialects.base import Dialect
from cerne.engine import Engine
from cerne.log.messages import Message
from cerne.plan import own_tools as own

PAGE = 200
_OWN_TOOLS = (own.RECALL, own.SEARCH, own.SKILL, own.REMEMBER, own.KNOWLEDGE)
_UNKNOWN = "The chat was interrupted before this call had a result. It may or may not have run."


def newest_session(engine: Engine, user: str | None, prefix: str) -> str | None:
    sessions = (session for session in _conversations(engine, user) if session.startswith(prefix))
    return next(sessions, None)


def resumed(engine: Engine, dialect: Dialect, user: str | None, session: str) -> list[Message]:
    """Empty for a session that is new."""
    id = _conversations(engine, user).get(session)
    history = [_as_shown(message, dialect) for _, message in engine.log.messages(id)] if id else []
    settle(history, dialect)
    return history


def settle(history: list[Message], dialect: Dialect) -> None:
    """After a turn that broke off: take back a message that got no reply, and give every call a result."""
    if history and history[-1].role == "user":
        history.pop()
    answered = set()
    for message in history[::-1]:
        if message.role != "tool":
            history += [
                dialect.result(call, _UNKNOWN, failed=True) for call in message.calls if call.id not in answered
            ]
            return
        answered.add(message.answers)


def _conversations(engine: Engine, user: str | None) -> dict[str, str]:
    """Their ids by session, the most recently active first."""
    found: dict[str, str] = {}
    owner = engine.tenant, user
    for offset in count(step=PAGE):
        page = engine.log.conversations(user=user, limit=PAGE, offset=offset)
        found |= {each.session: each.id for each in page if each.session and (each.tenant, each.user) == owner}
        if len(page) < PAGE:
            break
    return found


def _as_shown(message: Message, dialect: Dialect) -> Message:
    """Without Cerne's own calls, which the engine replays, and without thinking, bound to tools that may be gone."""
    calls = tuple(call for call in message.calls if call.name not in _OWN_TOOLS)
    is_fit = calls == message.calls and message.dialect == dialect.name and not message.thinking
    return message if is_fit else dialect.translate(replace(message, calls=calls))
