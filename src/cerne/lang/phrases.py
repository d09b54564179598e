"""The word lists and patterns of all languages together, each read and compiled when it is first needed."""

import re
from functools import cache, cached_property

from cerne.lang import merged

_REFERENCE = re.compile(r"\{(?:([a-z]+)\.)?([a-z_]+)\}")


class Phrase:
    """A pattern whose lines are alternatives. In it, `{topic.name}` stands for that pattern or word list."""

    def __init__(self, lines: str, topic: str = "") -> None:
        self._lines = lines
        self._topic = topic

    @cached_property
    def source(self) -> str:
        lines = dict.fromkeys(filter(None, map(str.strip, self._lines.split("\n"))))
        return _REFERENCE.sub(lambda found: _group(found[1] or self._topic, found[2]), "|".join(lines))

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.source)

    @cached_property
    def any_case(self) -> re.Pattern[str]:
        return re.compile(self.source, re.IGNORECASE)

    @cached_property
    def whole(self) -> re.Pattern[str]:
        """As whole words of any text."""
        return re.compile(rf"\b(?:{self.source})\b")


class _Words:
    def __init__(self, topic: str) -> None:
        self._topic = topic

    def __getattr__(self, name: str) -> frozenset[str]:
        found = self.__dict__[name] = frozenset(_entry(self._topic, "words", name).split())
        return found


class Topic:
    """One file of each language. `TALK.small_talk` is a pattern from it, and `TALK.words.courteous` a word list."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self.words = _Words(topic)

    def __getattr__(self, name: str) -> Phrase:
        found = self.__dict__[name] = Phrase(_entry(self._topic, "patterns", name), self._topic)
        return found


@cache
def _group(topic: str, name: str) -> str:
    if listing := merged(topic, "words").get(name):
        return f"(?:{'|'.join(sorted(set(listing.split())))})"
    return f"(?:{Phrase(_entry(topic, 'patterns', name), topic).source})"


def _entry(topic: str, section: str, name: str) -> str:
    if name not in merged(topic, section):
        raise AttributeError(f"No language has '{name}' under [{section}] in its {topic}.toml.")
    return merged(topic, section)[name]


DATES = Topic("dates")
DOCTOR = Topic("doctor")
LANGUAGE = Topic("language")
PASTED = Topic("pasted")
SEARCH = Topic("search")
SECRETS = Topic("secrets")
TALK = Topic("talk")
TOOLS = Topic("tools")
