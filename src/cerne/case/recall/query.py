"""A query taken apart, and how relevant a turn or a note is to it, on a scale that one threshold fits."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np

from cerne.lang.phrases import SEARCH
from cerne.log.episode import TOOL
from cerne.search.analyser import terms
from cerne.search.index import Index, Match, Scores, Vector
from cerne.search.relevance import Relevance
from cerne.text.dates import Period, periods_in
from cerne.text.folding import fold

USER, ASSISTANT = "user", "assistant"


@dataclass(frozen=True, slots=True)
class RecallQuery:
    text: str
    words: str
    """Without its dates and speakers, which boost turns and are not looked for in their text."""
    terms: frozenset[str]
    periods: list[Period]
    speakers: list[str]
    is_named: bool
    """Whether it names its speakers."""
    is_past: bool
    looks_back: bool
    """Whether its very form asks about the past: "when did I…", "você disse…"."""

    @property
    def asks_only_when(self) -> bool:
        """As in "o que conversamos ontem?", where everything from that time is the answer."""
        return self.terms <= set(terms(" ".join(SEARCH.words.about_talk)))


def read(query: str, today: date, speakers: Iterable[str]) -> RecallQuery:
    """`speakers` are the two roles, and the folded names of those who have spoken as the user."""
    words, periods, named = fold(query), periods_in(query, today), []
    to_assistant, looks_back = (
        bool(SEARCH.assistant_said.whole.search(words)),
        bool(SEARCH.looks_back.whole.search(words)),
    )
    people = [name for name in speakers if name != ASSISTANT]
    for period in periods:
        words = words.replace(period.phrase, " ")
    for name in people:
        if name not in (USER, TOOL) and name in words:
            words, count = re.subn(rf"\b{re.escape(name)}\b(?:['’]s)?", " ", words)
            named += [name] if count else []
    return RecallQuery(
        text=query,
        words=words,
        terms=frozenset(terms(words)),
        periods=periods,
        speakers=named or ([ASSISTANT] if to_assistant else people),
        is_named=bool(named),
        is_past=any(period.first < today for period in periods),
        looks_back=to_assistant or looks_back,
    )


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
