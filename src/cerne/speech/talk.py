"""What kind of message this is: whether it says anything, and whether it asks for work."""

import re

from cerne.lang.phrases import TALK
from cerne.speech.pasted import own_words
from cerne.text.folding import fold

_LONGEST_SMALL_TALK = 240
_WORD = re.compile(r"[^\W_]+")

_TEMPLATE = re.compile(r"\s*<(?!log|output|error|html)[a-z_]+>", re.IGNORECASE)
"""A program that hands an agent its task may put all of it in tags."""


def is_small_talk(text: str) -> bool:
    """Whether it holds nothing but greetings, thanks and acknowledgements."""
    return _only(TALK.small_talk.whole, text)


def asks_for_work(text: str) -> bool:
    """False for a mere go-ahead and for a paste with no words of the user's own. They leave the task as it was."""
    return not is_go_ahead(text) and bool(_TEMPLATE.match(text) or own_words(text))


def is_go_ahead(text: str) -> bool:
    """Whether it holds nothing but small talk and leave to continue: "ok, go on"."""
    return _only(TALK.no_work.whole, text)


def sounds_like_a_rule(text: str) -> bool:
    """Whether the user's own words have a "never" or the like. That keeps a line longer, and states nothing."""
    return bool(TALK.rule.whole.search(fold(text))) and bool(TALK.rule.whole.search(fold(own_words(text))))


def _only(phrases: re.Pattern[str], text: str) -> bool:
    if len(text) > _LONGEST_SMALL_TALK:
        return text.isspace()
    rest = phrases.sub("", " ".join(_WORD.findall(fold(text)))).split()
    return all(word in TALK.words.courteous or re.sub(r"(.)\1+", r"\1", word) in TALK.words.courteous for word in rest)
