"""Signs that the talk is of someone other than the user. One phone number often speaks for a whole family."""

from functools import lru_cache

from cerne.lang.phrases import MOOD
from cerne.speech.sentence import Sentence
from cerne.text.language import likely_language


def names_a_person(sentence: Sentence) -> bool:
    return bool(sentence.find(MOOD.mention))


@lru_cache(maxsize=16)  # each message is looked back on by the next few
def are_mentioned(text: str) -> bool:
    return names_a_person(Sentence(text, likely_language(text)))


def may_refer_to_another(sentence: Sentence) -> bool:
    """By a pronoun, a subject of its own or a name: "e a Laura, tem alergia?"."""
    return bool(sentence.find(MOOD.pronoun)) or any(
        sentence.word(at - 1) in MOOD.words.before_a_name or sentence.word(at).endswith("'s")
        for at in range(len(sentence))
        if sentence.written(at).partition("'")[0].istitle() and sentence.word(at) not in MOOD.words.no_names
    )
