"""People and tools name the same thing differently. This brings a message closer to how tools are described."""

import re

from cerne.lang import meanings
from cerne.lang.phrases import TOOLS
from cerne.search.analyser import terms
from cerne.text.folding import fold

MAX_QUERY = 2_000

_URL = re.compile(r"https?://(?:www\.)?([^/\s]+)\S*")
_PATH = re.compile(r"(?<![\w/.~:])(?:~|\.\.?|[A-Z]:)?[/\\](?:[\w.-]++[/\\])++(?:[\w-]++(?:\.(\w{1,5}))?)?")
_SHORT_WORD = re.compile(r"(?<![\w./-])\w{2,5}(?![\w/-])")
_WORD = re.compile(r"[^\W\d_]{3,30}")


def plain(message: str) -> str:
    """Paths and addresses become what they are, since their own letters mislead. Of a long message, the two ends."""
    if len(message) > MAX_QUERY:
        message = f"{message[: MAX_QUERY // 4]} {message[-MAX_QUERY // 2 :]}"
    message = _URL.sub(r"the URL \1", message)
    message = _PATH.sub(lambda path: f"the {path[1]} file" if path[1] else "the directory", message)
    in_full = meanings("tools", "short_forms")
    return _SHORT_WORD.sub(lambda short: in_full.get(short[0].lower(), short[0]), message)


def actions(message: str) -> list[str]:
    """What tools call the actions that the message asks for."""
    return _looked_up(message, meanings("tools", "actions"))


def translations(message: str) -> list[str]:
    return _looked_up(message, meanings("tools", "translations"))


def _looked_up(message: str, table: dict[str, str]) -> list[str]:
    singulars = (word.replace("oes", "ao").removesuffix("s") for word in _WORD.findall(fold(message)))
    return list(dict.fromkeys(meant for word in singulars for meant in table.get(word, "").split()))


def subject_of(title: str) -> list[str]:
    """What a tool acts on: "pull request", for "create pull request"."""
    named = title.lower().split()
    return [word for word in named if word not in TOOLS.words.common_verbs and len(word) > 1 and terms(word)] or named


def content_words(text: str, limit: int) -> list[str]:
    return [word for word in dict.fromkeys(_WORD.findall(text.lower())) if terms(word)][:limit]
