"""The turns of phrase that place a sentence in a section of the digest. They match text without case or accents."""

import re

from cerne.digest.state import Kind
from cerne.speech import fold


def _cue(*phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(phrases)})\b")


_FROM_USER: dict[Kind, re.Pattern[str]] = {
    "detail": _cue(r"^importante?(?=\s?[:,!])|^atencao|^obs|^note that|alergi\w+|allerg\w+|intoleran\w+"),
    "objection": _cue(
        r"(?:muito|meio|bem|ta|esta|achei|mais) car[oa]|car[oa] demais|nao gost(?:ei|o)|nao (?:me )?serve|nao concordo",
        r"nao (?:quero|aceito|posso pagar|confio)|fora do meu orcamento|demora(?:do)? demais|tenho (?:medo|receio)",
        r"too (?:expensive|pricey|much|slow|late|early)|(?:don'?t|do not) (?:like|want|agree|trust)|can'?t afford",
        r"(?:doesn'?t|won'?t|does not) work for me|over my budget|not (?:happy|acceptable)",
    ),
    "decision": _cue(
        r"vou (?:ficar com|levar|querer|de|fechar)|fico com|decidi\w*|escolhi|optei|pode (?:fechar|ser [oa])",
        r"vamos (?:de|usar|com)|(?:i|we)(?:'ll| will) (?:go with|take|use|keep)|let'?s (?:go with|use|keep|stick)",
        r"(?:i|we)(?:'ve| have)? (?:decided|chose|choose)",
    ),
    "product": _cue(
        r"(?:tenho interesse|interessad[oa]) (?:em|n[oa]s?)|(?:estou|to) (?:procurando|atras d[eoa])|quero comprar",
        r"interested in (?!\w+ing\b)\w+|(?:i'?m|i am) looking for|(?:want|like) to buy",
    ),
}
_FROM_AGENT: dict[Kind, re.Pattern[str]] = {
    "pending": _cue(
        r"(?:me )?(?:informe|informar|passa|passe|passar|envie|confirme) (?:[oa]s? |seu|sua)\w*",
        r"preciso d[oa]s? (?:seu|sua)s?",
        r"qual (?:e )?[oa] (?:seu|sua|numero)|(?:provide|give me|send me|tell me|share) (?:me with )?(?:your|the)",
        r"i(?:'ll| will)? need your|what(?:'s| is) your",
    ),
    "commitment": _cue(
        r"(?:vou|vamos|iremos|irei) (?:te |lhe )?\w+[aei]r|(?:enviar|retornar|avisar|entrar)e(?:i|mos)",
        r"te (?:aviso|retorno)",
        r"(?:i|we)(?:'ll| will) (?!need)\w+|you(?:'ll| will) (?:receive|get|be)|voce (?:vai receber|recebera)",
    ),
}
_COURTESY = _cue(r"please|happy to|glad to|let me know|be here|proceed|go ahead|por favor|ajudar|prosseguir")
_WISH = _cue(r"quero|queria|preciso|gostaria|i (?:want|need)|(?:i'?d|i would) like|i'?m (?:looking|trying) to|help me")
_INTENTION = _cue(r"(?:i|we)(?:'ll| will| need to| should)|next|let'?s|vou|vamos|proximo passo|em seguida")


def user_kind(sentence: str) -> Kind | None:
    return None if sentence.endswith("?") else _first(_FROM_USER, sentence)


def agent_kind(sentence: str) -> Kind | None:
    kind = _first(_FROM_AGENT, sentence)
    return None if kind == "commitment" and _COURTESY.search(_plain(sentence)) else kind


def is_wish(text: str) -> bool:
    return _WISH.search(_plain(text)) is not None


def is_intention(sentence: str) -> bool:
    return _INTENTION.search(_plain(sentence)) is not None


def _first(cues: dict[Kind, re.Pattern[str]], sentence: str) -> Kind | None:
    plain = _plain(sentence)
    return next((kind for kind, cue in cues.items() if cue.search(plain)), None)


def _plain(text: str) -> str:
    return fold(text[:600]).replace("’", "'")
