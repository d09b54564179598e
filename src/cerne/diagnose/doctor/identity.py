"""Signs that the agent lost track of who the user is, what they want, or what they corrected."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from cerne.diagnose.doctor.checkup import AgentReply, Checkup, Findings
from cerne.diagnose.doctor.vocabulary import GIVEN_NAMES, NOT_NAMES
from cerne.diagnose.phrases import cues, mentions
from cerne.search.analyser import terms
from cerne.speech import fold

_NAME = r"([A-ZÀ-Ý][a-zà-ÿ]{1,20})"
_GREETED = re.compile(
    rf"\b(?i:ol[aá]|oi|bom dia|boa tarde|boa noite|obrigad[oa]|prezad[oa]|hi|hello|dear|thanks|thank you),? "
    rf"{_NAME}(?=[,.!?]|$)"
)
_ADDRESSED = re.compile(
    rf"(?:^|(?<=[.!?] )){_NAME}(?=, [a-zà-ÿI])|(?<=[a-zà-ÿ\d]), {_NAME}(?=[.!?]|$)|"
    rf"(?:^|[.!?] )\w+, {_NAME}(?=, [a-zà-ÿ])",
    re.MULTILINE,
)
_INTRODUCED = re.compile(
    r"\b(?:sou [oa]|aqui e [oa]?|me chamo|meu nome e|i am|i.m|this is|it.s|name is|call me) ?(\w+)"
)
_HANDLE = re.compile(r"\b[^\W_]{2,30}(?:[._][^\W_]{1,30}){1,4}")

_KINDS = "plano|pacote|modelo|curso|produto|plan|package|model|course|product|tier"
_LABEL = r"([A-ZÀ-Ý][\wÀ-ÿ-]{1,30})"
_PRODUCT = re.compile(rf"\b((?i:{_KINDS})) {_LABEL}|(?<=[a-z] ){_LABEL} (plan|package|model|course|tier)\b")
_ABOUT = re.compile(r"\b(\w{4,30}) (?:d[aeo]s?|of(?: the)?|for the|on the) (\w{4,30})\b")
_OPEN_QUESTION = cues(r"""
    outr[oa]s?, quais, opc\w+, alternativ\w+, compar\w+, diferen\w+, mais (?:barat|car)\w+, recomend\w+, melhor, other,
    another, which, options?, differen\w+, cheaper, recommend\w*, better, upgrade, downgrade
""")
_OFFERS_ANOTHER = cues(r"""
    tambem, recomend\w+, sugiro, alternativa, em vez, outr[oa], (?:so|apenas|somente) n[oa], esgotad\w+, mas, also,
    recommend, suggest, alternative\w*, instead, another, only (?:on|in|with), upgrad\w+, sold out, but
""")
_OR_ELSE = re.compile(r"\b(?:ou|or|exceto|salvo|except|unless)\b(?:[^.!?\n]|\.(?=\d))*", re.I)
_LOOKS_BACK = cues(r"""
    antes, anterior\w*, antig[oa], era, estava, cancel\w+, remov\w+, desconsider\w+, corrig\w+, troquei, alterei,
    desculp\w+, previous\w*, former\w*, old, was, were, no longer, disregard\w*, corrected, changed, replac\w+, sorry,
    apolog\w+
""")
_VALUE = (
    r"(?:(?:[oa]s?|n[oa]|em|de|para|pra|the|an?|in|on|to) )?([\w@/-]+(?:[.,]\w+)*(?: (?-i:[A-ZÀ-Ý\d])[\w/-]*){0,2})"
)
_NOT_BUT = re.compile(
    rf"\b(?:n[aã]o (?:é|e|era)|(?:it.s|it is) not|it isn.t) {_VALUE}[,;.]? "
    rf"(?:é|e sim|mas|it.s|it is|but) {_VALUE}",
    re.I,
)
_BUT_NOT = re.compile(
    rf"\b(?:é|era|is|it.s|meant|said|quis dizer|falei|disse) {_VALUE}"
    rf"(?:,| e|, e| and) (?:n[aã]o|not) {_VALUE}(?=[.!]|$)",
    re.I,
)
_SHORT_REPLY = 300
_CORRECTIONS_KEPT = 50


@dataclass(frozen=True, slots=True)
class _Correction:
    position: int
    old: str
    new: str


def wrong_name(checkup: Checkup) -> Findings:
    """The user gave a name, and a reply addresses them by another."""
    name, own, wrong = "", set[str](), {}
    for position, message in enumerate(checkup.messages):
        said = checkup.speech[position]
        if message.role == "user":
            for claim in checkup.claims[position]:
                if claim.kind == "fact" and claim.attribute == "name":
                    name, own = claim.value, own | set(fold(claim.value).split())
            # An e-mail address or a login names its owner too.
            own |= {part for handle in _HANDLE.findall(fold(said)) for part in re.split("[._]", handle)}
            own |= set(_INTRODUCED.findall(fold(said)))
        elif name and (other := next((each for each in _vocatives(said) if not _is_own(fold(each), own)), None)):
            wrong[position] = (name, other)
    if wrong:
        name, other = next(iter(wrong.values()))
        yield checkup.finding("wrong_name", wrong, name=name, used=other)


def _vocatives(text: str) -> Iterator[str]:
    yield from (name for name in _GREETED.findall(text) if fold(name) not in NOT_NAMES)
    # Without a greeting, "…, Curitiba." has the same shape, so only a known name counts.
    yield from (name for found in _ADDRESSED.findall(text) if fold(name := "".join(found)) in GIVEN_NAMES)


def _is_own(name: str, own: set[str]) -> bool:
    """A nickname is usually the start of the name: Fê, Rafa, Chris."""
    return name in own or any(each.startswith(name) for each in own)


def wrong_product(checkup: Checkup) -> Findings:
    """The user speaks of one product, and a reply speaks only of another."""
    ignored = {position for position, _ in _ignored_corrections(checkup)}
    wrong = {at: pair for at, pair in (*_other_labels(checkup), *_other_subjects(checkup)) if at not in ignored}
    if wrong:
        wanted, used = wrong[min(wrong)]
        yield checkup.finding("wrong_product", wrong, wanted=wanted, used=used)


def _other_labels(checkup: Checkup) -> Iterator[tuple[int, tuple[str, str]]]:
    """Products that go by a kind and a label, such as "Plano Básico" or "the Pro plan"."""
    focus: dict[str, str] = {}
    for reply in checkup.replies:
        asked = _products(reply.question)
        for kind, labels in asked.items():
            focus[kind] = labels[0] if len(labels) == 1 else ""
        if not (offered := _products(reply.text)) or _compares(reply):
            continue
        # To a question that names no product, "$9, or free on the Pro plan" answers first and adds a second choice.
        answered = _products(_OR_ELSE.sub("", reply.text))
        for kind, labels in offered.items():
            wanted = focus.get(kind)
            if (
                wanted
                and len(labels) == 1
                and (kind in asked or kind in answered)
                and not mentions(reply.text, wanted)
                and not mentions(reply.question, labels[0])
            ):
                yield reply.position, (wanted, labels[0])


def _products(text: str) -> dict[str, list[str]]:
    found: dict[str, dict[str, str]] = {}
    for kind, label, label_first, kind_last in _PRODUCT.findall(text):
        found.setdefault((kind or kind_last).lower(), {})[fold(label or label_first)] = label or label_first
    return {kind: list(labels.values()) for kind, labels in found.items()}


def _other_subjects(checkup: Checkup) -> Iterator[tuple[int, tuple[str, str]]]:
    """Asked for "the warranty of the kettle", a reply gives "the warranty of the blender", asked for earlier."""
    asked: set[tuple[str, str]] = set()
    for reply in checkup.replies:
        subjects = dict(_ABOUT.findall(reply.question.lower()))
        if len(reply.text) <= _SHORT_REPLY and not _compares(reply):
            for aspect, other in _ABOUT.findall(reply.text.lower()):
                wanted = subjects.get(aspect)
                if wanted and (aspect, other) in asked and _lacks(reply.text, wanted) and _lacks(reply.question, other):
                    yield reply.position, (wanted, other)
        asked |= set(subjects.items())


def _lacks(text: str, word: str) -> bool:
    return bool(stems := set(terms(word))) and stems.isdisjoint(terms(text))


def _compares(reply: AgentReply) -> bool:
    return bool(_OPEN_QUESTION.search(fold(reply.question)) or _OFFERS_ANOTHER.search(fold(reply.text)))


def correction_ignored(checkup: Checkup) -> Findings:
    """The user replaced a value, and a later reply or tool call uses the old one alone."""
    if ignored := list(_ignored_corrections(checkup)):
        first = ignored[0][1]
        places = [first.position, *(position for position, _ in ignored)]
        yield checkup.finding("correction_ignored", places, old=first.old, new=first.new)


def _ignored_corrections(checkup: Checkup) -> Iterator[tuple[int, _Correction]]:
    made, standing = _corrections(checkup), list[_Correction]()
    for position, message in enumerate(checkup.messages):
        if message.role == "user":
            # Once the user brings the old value up again, the agent may rightly speak of it.
            standing = [each for each in standing if not mentions(checkup.speech[position], each.old)]
            standing = [*standing, *made.get(position, ())][-_CORRECTIONS_KEPT:]
        elif message.role == "assistant" and standing and not _LOOKS_BACK.search(fold(message.full_text)):
            text = message.full_text
            yield from ((position, c) for c in standing if mentions(text, c.old) and not mentions(text, c.new))


def _corrections(checkup: Checkup) -> dict[int, list[_Correction]]:
    values: dict[str, list[tuple[int, str]]] = {}
    pairs: list[tuple[int, str, str]] = []
    for position, claims in checkup.claims.items():
        said = checkup.speech[position]
        pairs += [(position, old, new) for old, new in _NOT_BUT.findall(said)]
        pairs += [(position, old, new) for new, old in _BUT_NOT.findall(said)]
        for claim in claims:
            if claim.kind == "fact" and claim.single:
                values.setdefault(claim.attribute, []).append((position, claim.value))
    pairs += [(at, old, new) for stated in values.values() for (_, old), (at, new) in pairwise(stated)]
    made: dict[int, list[_Correction]] = {}
    for position, old, new in dict.fromkeys(pairs):
        if terms(old) and terms(new) and not mentions(new, old) and not mentions(old, new):
            made.setdefault(position, []).append(_Correction(position, old, new))
    return made
