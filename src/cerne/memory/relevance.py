"""How relevant an item is to a query, from 0 to 1, on a scale that one threshold fits.

It mixes the cosine with the share of the query's words that the item has. Two corrections make it comparable:
a long message cannot have most of its words matched, and the best of many items matches by chance more than the
best of a few.
"""

import math

import numpy as np

from cerne.search.analyser import terms
from cerne.search.index import Index, Match, Scores
from cerne.search.vectors import Vector

COSINE_SHARE = 0.6
USUAL_TERMS, USUAL_ITEMS = 4, 500
FEWEST_ITEMS, MOST_ITEMS = 60, 2000

# Words that make a built-in attribute worth knowing, though they share nothing with its value.
_CALLS_FOR = {
    "city": "cidade frete entrega perto city shipping delivery nearby live morar",
    "address": "endereço frete entrega address shipping delivery",
    "plan": "plano assinatura mensalidade plan subscription upgrade",
    "allergy": "alergia comer comida cardápio ingrediente allergy eat food menu ingredient",
    "diet": "dieta comer comida cardápio ingrediente diet eat food menu ingredient",
    "phone": "telefone celular phone",
    "email": "email e-mail",
}


def matched(index: Index, words: str, vector: Vector | None) -> Match:
    """Among a handful of items, a word that half of them have is a topic, and not yet a stop word."""
    return index.match(words, vector, unseen=max(FEWEST_ITEMS - len(index), 0))


def relevance_of(match: Match, query_terms: int, items: int) -> Scores:
    words = np.minimum(match.coverage * (query_terms / USUAL_TERMS) ** 0.4, 1)
    both = COSINE_SHARE * np.maximum(match.cosine, 0) + (1 - COSINE_SHARE) * words
    scale = _chance(USUAL_ITEMS) / _chance(min(max(items, FEWEST_ITEMS), MOST_ITEMS))
    scaled: Scores = np.minimum(np.where(match.embedded, both, words) * scale, 1)
    return scaled


def lifted(relevance: Scores, where: np.ndarray, share: float) -> Scores:
    """With that share of the gap to 1 closed."""
    result: Scores = relevance + (1 - relevance) * where * np.float32(share)
    return result


def calling_for(attribute: str, text: str) -> frozenset[str]:
    """The terms by which a message calls for a fact: its label, as in "cidade: Recife", and related words."""
    label, has_label, _ = text.partition(": ")
    return frozenset(terms(f"{label if has_label and len(label) < 30 else ''} {_CALLS_FOR.get(attribute, '')}"))


def _chance(items: int) -> float:
    """What one unrelated message in ten reaches against that many items."""
    return 0.08 + 0.04 * math.log(items)
