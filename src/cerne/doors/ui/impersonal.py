"""A customer's message as a draft of a phrasing, which outlives their erasure and so must not tell who they are."""

import re
from collections.abc import Iterable

from cerne.lang.phrases import SEARCH
from cerne.speech import mask_secrets
from cerne.text.folding import fold
from cerne.text.values import IDENTIFIER

_WORD = re.compile(r"[^\W\d]+")
_WITHIN_A_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d]+")


def impersonal(text: str, names: Iterable[str], known: str) -> str:
    """Without identifiers, the user's `names`, and capitalised words that the `known` text of the base lacks."""
    own, usual = set(_WORD.findall(fold(" ".join(names)))), set(_WORD.findall(fold(known)))
    text = SEARCH.introduces.any_case.sub(" ", IDENTIFIER.sub(" ", mask_secrets(text)))
    text = _WITHIN_A_SENTENCE.sub(
        lambda word: "" if word[0].istitle() and fold(word[0]) not in usual else word[0], text
    )
    text = _WORD.sub(lambda word: "" if len(word[0]) > 2 and fold(word[0]) in own else word[0], text)
    return re.sub(r"\s*([,.;:?!])(?:\s*[,.;:])*", r"\1", " ".join(text.split())).strip(" ,.;:")
