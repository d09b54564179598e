"""What makes two messages the same one, although a client changed details when it replayed it."""

import json
from functools import lru_cache

from cerne.errors import InputError
from cerne.log.messages import Call, Message
from cerne.text import wire

_PRIME = 2**127 - 1
_STEP = 0x9E3779B97F4A7C15F39CC0605CEDC835
_N8N_RESULT = '[{"response":'


def identity(message: Message) -> list[str]:
    """Reasoning and a provider's extra fields are no part of it: clients drop them."""
    if message.role != "assistant":
        return [*_content(message), *(id for id in message.state if id not in message.opaque)]
    is_silent = not (message.calls or message.text.strip())
    return [*_content(message), *(message.opaque if is_silent else ()), *message.state]


def _content(message: Message) -> list[str]:
    if message.calls:  # n8n replays a call without the text that came with it
        return ["calls", *(part for call in message.calls for part in (call.id, call.name, canonical_arguments(call)))]
    if message.role == "assistant":  # a streamed reply is put together with any spacing
        return ["assistant", "".join(message.text.split())]
    if message.role == "tool":
        return ["tool", message.answers or "", _unwrapped(message.text), *message.opaque]
    return [message.role, message.text, *message.opaque]


def canonical_arguments(call: Call) -> str:
    arguments = arguments_of(call)
    return call.arguments if arguments is None else json.dumps(arguments, sort_keys=True, ensure_ascii=False)


@lru_cache(maxsize=32)  # several rules ask about one call in a row
def arguments_of(call: Call) -> wire.Json | None:
    """The arguments, if they are a JSON object, without the call's own id that n8n adds to them."""
    try:
        arguments = wire.parse(call.arguments or "{}")
        wire.check_depth(arguments)
    except InputError:
        return None
    if not isinstance(arguments, dict):
        return None
    return {key: value for key, value in arguments.items() if (key, value) != ("id", call.id)}


def is_rewritten(message: Message) -> bool:
    """Whether n8n has put its own wrapping on this call or result, which the model never saw or wrote."""
    if message.role == "tool":
        return _unwrapped(message.text) != message.text
    return any(f'"id":"{call.id}"' in call.arguments.replace(" ", "") for call in message.calls)


def chain(previous: int, fingerprint: str) -> int:
    """One number for a message and all before it. Fingerprints are keyed hashes, so plain arithmetic is enough."""
    return (previous + int(fingerprint, 16)) * _STEP % _PRIME


def chain_id(number: int) -> str:
    return f"{number:032x}"


def _unwrapped(result: str) -> str:
    if not result.startswith(_N8N_RESULT):
        return result
    try:
        (wrapper,) = wire.parse(result)
        (response,) = wrapper.values()
    except ValueError:
        return result
    return response if isinstance(response, str) else wire.text(response)
