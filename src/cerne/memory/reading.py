"""A query taken apart: its words, the time that it names, and whose turns it is about."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from cerne.memory.episodes import TOOL
from cerne.memory.periods import Period, periods_in
from cerne.search.analyser import terms
from cerne.speech import fold

USER, ASSISTANT = "user", "assistant"

_ABOUT_TALK = """talk discuss say said tell told ask mention happen chat conversation remember
falar falamos falei conversar conversamos conversa disse dizer perguntei aconteceu tratamos assunto lembra"""
_ASSISTANT_SAID = re.compile(
    r"\b(?:you (?:had |have |\w+ly )?(?:said|told|gave|wrote|made|sent|(?!need)\w{2,}ed)"
    r"|did you (?:say|tell|give|suggest|recommend|mention|write)"
    r"|our (?:previous|last|earlier) (?:chat|conversation|discussion)"
    r"|(?:voces?|vcs?) (?:me |tinham? )?(?:diss\w+|deu|\w{3,}(?:ou|iu|aram|iram)))\b"
)
_LOOKS_BACK = re.compile(
    r"\b(?:(?:did|have|had|was|were) (?:i|we)|(?:was|were) (?:my|our)|(?:i|we) (?:mentioned|told you|discussed|talked)"
    r"|do you (?:remember|recall)|last time|my (?:previous|former|current|usual)"
    r"|lembra|ultima vez|outra vez|outro dia|(?:era|foi) (?:[oa] )?(?:meu|minha)|eu (?:ja )?(?:fiz|disse|\w{2,}ei))\b"
)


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
        return self.terms <= set(terms(_ABOUT_TALK))


def read(query: str, today: date, speakers: Iterable[str]) -> RecallQuery:
    """`speakers` are the two roles, and the folded names of those who have spoken as the user."""
    words, periods, named = fold(query), periods_in(query, today), []
    to_assistant, looks_back = bool(_ASSISTANT_SAID.search(words)), bool(_LOOKS_BACK.search(words))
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
