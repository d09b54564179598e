"""The trace that an image or a file leaves where only text can stand."""

from collections.abc import Iterator
from typing import Any

from cerne.log.messages import Message
from cerne.text.values import clip

NAME_LENGTH = 120

_KINDS = {
    "image": "image",
    "screenshot": "image",
    "audio": "audio",
    "video": "video",
    "file": "file",
    "document": "file",
}
_NAMES = ("filename", "title", "url", "image_url", "file_url", "file_id")


def traces(message: Message) -> list[str]:
    """Such as "[image: https://shop.example/a.jpg]". Inline data has no name, and is never quoted."""
    return list(_traces_in(message.items)) if message.opaque else []


def spoken_text(message: Message) -> str:
    """What its author said and showed."""
    return " ".join(filter(None, [message.speech, *traces(message)]))


def _traces_in(parts: Any) -> Iterator[str]:
    for part in parts if isinstance(parts, list) else [parts]:
        if not isinstance(part, dict):
            continue
        words = str(part.get("type")).split("_")
        if kind := next((_KINDS[word] for word in words if word in _KINDS and "call" not in words), None):
            yield f"[{kind}: {name}]" if (name := _name_of(part)) else f"[{kind}]"
        else:
            yield from _traces_in(part.get("content") or part.get("output"))


def _name_of(part: dict[str, Any]) -> str:
    holders = [part, *(each for each in part.values() if isinstance(each, dict))]
    names = (holder.get(key) for key in _NAMES for holder in holders)
    name = next((each for each in names if isinstance(each, str) and not each.startswith("data:")), "")
    return clip(name.partition("?")[0], NAME_LENGTH)  # a link's query often holds its key
