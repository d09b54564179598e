"""A query taken apart: its words, its periods, and whom and what it asks about."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from cerne.lang.phrases import SEARCH
from cerne.log.episode import TOOL
from cerne.search.analyser import terms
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
    def is_about_past(self) -> bool:
        return self.looks_back or self.is_past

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


def calling_for(attribute: str, text: str) -> frozenset[str]:
    """The terms by which a message calls for a fact: its label, as in "cidade: Recife", and related words."""
    label, has_label, _ = text.partition(": ")
    return frozenset(terms(f"{label if has_label and len(label) < 30 else ''} {_CALLS_FOR.get(attribute, '')}"))
