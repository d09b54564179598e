"""From a message to its claims."""

import re
from collections.abc import Sequence

from cerne.speech.claim import Attribute, Claim

_FACTS = {
    "name": ("nome", r"(?i:meu nome é|me chamo|my name is) ([A-Z]\w+(?: [A-Z]\w+)*)"),
    "city": ("cidade", r"(?i:(?<!não )moro em|mudei para|I live in|moved to) ([A-Z]\w+(?: [A-Z]\w+)*)"),
    "plan": ("plano", r"(?i:(?:quero|assinei|ficar com) o plano) (\w+)"),
}
_RULE = re.compile(r"(?i)(?:^|, (?:e )?)(?:nunca me|sempre use|never|always|from now on|prefiro)\b")


def claims_in(text: str, *, asked: str = "", attributes: Sequence[Attribute] = ()) -> list[Claim]:
    claims = []
    for sentence in re.split(r"(?<=[.!?])\s+|\n", text):
        for name, (label, pattern) in _FACTS.items():
            if match := re.search(pattern, sentence):
                claims.append(Claim("fact", name, match[1], f"{label}: {match[1]}", sentence, True))
        if _RULE.search(sentence):
            claims.append(Claim("instruction", "rule", sentence, sentence, sentence, False))
    return claims
