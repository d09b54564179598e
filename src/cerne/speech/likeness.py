"""Whether a message holds another attempt at a value."""

import re
from difflib import SequenceMatcher

from cerne.lang.phrases import CORRECTIONS, VALUES
from cerne.speech.sentence import Sentence
from cerne.text.folding import fold

IDENTIFIER = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w.-]{1,64}|\d[\d ./()-]{4,20}\d")
_ALIKE = 0.65
_ALL_BUT_THE_SAME = 0.8


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w{2,80}", fold(text))) - VALUES.words.function_words


def has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def retypes(message: Sentence, value: str) -> bool:
    """An e-mail address or a long number, with a character or two changed."""
    typed = IDENTIFIER.findall(message.text)
    return any(_ALL_BUT_THE_SAME < _likeness(_bare(value), _bare(new)) < 1 for new in typed)


def resembles(message: Sentence, value: str) -> bool:
    """A word that is spelled much like one of the value's, or a number as long as one of its numbers."""
    known = words_in(value) | words_in("".join(filter(str.isdigit, value)))
    offered = words_in(" ".join(word for at, word in enumerate(message.words) if _is_offered(message, at))) - known
    return any(
        _likeness(old, new) > _ALIKE or ((old + new).isdigit() and len(old) == len(new))
        for old in known
        for new in offered
    )


def _is_offered(message: Sentence, at: int) -> bool:
    """As a value: a number that is no hour, a name, or what follows "is"."""
    word, before = message.word(at), message.word(at - 1)
    if has_digits(word):
        return before not in CORRECTIONS.words.before_a_time
    is_a_name = message.is_capitalised(at) and (at > 0 or message.word(1) in (",", "."))
    return is_a_name or "@" in word or "*" in message.text or before in CORRECTIONS.words.before_a_value


def _bare(value: str) -> str:
    return re.sub(r"[^\w@]", "", fold(value))


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old[:80], new[:80]).ratio()
