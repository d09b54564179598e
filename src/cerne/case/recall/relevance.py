"""How relevant a turn or a fact is to a query, from 0 to 1, on a scale that one threshold fits."""

import numpy as np

from cerne.case.recall.reading import RecallQuery
from cerne.search.analyser import terms
from cerne.search.index import Index, Match, Scores
from cerne.search.relevance import Relevance
from cerne.search.vectors import Vector

MEMORY = Relevance("memory")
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


def matched(index: Index, query: RecallQuery, vector: Vector | None, turns: int) -> tuple[Match, Scores]:
    """With each item's relevance in a memory of that many turns."""
    # Among a handful of items, a word that half of them have is a topic, and not yet a stop word.
    match = index.match(query.words, vector, unseen=max(FEWEST_ITEMS - len(index), 0))
    words = np.minimum(match.coverage * (len(query.terms) / USUAL_TERMS) ** 0.4, 1)  # a long query never matches whole
    both = MEMORY.total(meaning=np.maximum(match.cosine, 0), words=words)
    scale = MEMORY.chance(USUAL_ITEMS) / MEMORY.chance(min(max(turns, FEWEST_ITEMS), MOST_ITEMS))
    return match, np.minimum(np.where(match.embedded, both, words) * scale, 1)


def calling_for(attribute: str, text: str) -> frozenset[str]:
    """The terms by which a message calls for a fact: its label, as in "cidade: Recife", and related words."""
    label, has_label, _ = text.partition(": ")
    return frozenset(terms(f"{label if has_label and len(label) < 30 else ''} {_CALLS_FOR.get(attribute, '')}"))
