"""Signs that the agent lost track of who the user is, what they want, or what they corrected."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from cerne.diagnose.doctor.checkup import AgentReply, Checkup, Findings
from cerne.lang.phrases import DOCTOR, Phrase
from cerne.search.analyser import terms
from cerne.text.folding import fold, mentions

_NAME = r"([A-ZÀ-Ý][a-zà-ÿ]{1,20})"
_GREETED = Phrase(rf"\b(?i:{{doctor.greeting}}),? {_NAME}(?=[,.!?]|$)")
_ADDRESSED = re.compile(
    rf"(?:^|(?<=[.!?] )){_NAME}(?=, [a-zà-ÿI])|(?<=[a-zà-ÿ\d]), {_NAME}(?=[.!?]|$)|"
    rf"(?:^|[.!?] )\w+, {_NAME}(?=, [a-zà-ÿ])",
    re.MULTILINE,
)
_INTRODUCED = Phrase(r"\b{doctor.introduces} ?(\w+)")
_HANDLE = re.compile(r"\b[^\W_]{2,30}(?:[._][^\W_]{1,30}){1,4}")

_LABEL = r"([A-ZÀ-Ý][\wÀ-ÿ-]{1,30})"
_PRODUCT = Phrase(rf"\b((?i:{{doctor.kind}})) {_LABEL}|(?<=[a-z] ){_LABEL} ({{doctor.kind_after}})\b")
_ABOUT = Phrase(r"\b(\w{4,30}) {doctor.of} (\w{4,30})\b")
_VALUE = r"(?:{doctor.before_a_value} )?([\w@/-]+(?:[.,]\w+)*(?: (?-i:[A-ZÀ-Ý\d])[\w/-]*){0,2})"
_NOT_BUT = Phrase(rf"\b{{doctor.it_is_not}} {_VALUE}[,;.]? {{doctor.but}} {_VALUE}")
_BUT_NOT = Phrase(rf"\b{{doctor.it_is}} {_VALUE}{{doctor.and_not}} {_VALUE}(?=[.!]|$)")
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
            own |= set(_INTRODUCED.regex.findall(fold(said)))
        elif name and (other := next((each for each in _vocatives(said) if not _is_own(fold(each), own)), None)):
            wrong[position] = (name, other)
    if wrong:
        name, other = next(iter(wrong.values()))
        yield checkup.finding("wrong_name", wrong, name=name, used=other)


def _vocatives(text: str) -> Iterator[str]:
    yield from (name for name in _GREETED.regex.findall(text) if fold(name) not in DOCTOR.words.not_names)
    # Without a greeting, "…, Curitiba." has the same shape, so only a known name counts.
    yield from (name for found in _ADDRESSED.findall(text) if fold(name := "".join(found)) in DOCTOR.words.given_names)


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
        answered = _products(DOCTOR.or_else.any_case.sub("", reply.text))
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
    for kind, label, label_first, kind_last in _PRODUCT.regex.findall(text):
        found.setdefault((kind or kind_last).lower(), {})[fold(label or label_first)] = label or label_first
    return {kind: list(labels.values()) for kind, labels in found.items()}


def _other_subjects(checkup: Checkup) -> Iterator[tuple[int, tuple[str, str]]]:
    """Asked for "the warranty of the kettle", a reply gives "the warranty of the blender", asked for earlier."""
    asked: set[tuple[str, str]] = set()
    for reply in checkup.replies:
        subjects = dict(_ABOUT.regex.findall(reply.question.lower()))
        if len(reply.text) <= _SHORT_REPLY and not _compares(reply):
            for aspect, other in _ABOUT.regex.findall(reply.text.lower()):
                wanted = subjects.get(aspect)
                if wanted and (aspect, other) in asked and _lacks(reply.text, wanted) and _lacks(reply.question, other):
                    yield reply.position, (wanted, other)
        asked |= set(subjects.items())


def _lacks(text: str, word: str) -> bool:
    return bool(stems := set(terms(word))) and stems.isdisjoint(terms(text))


def _compares(reply: AgentReply) -> bool:
    return bool(
        DOCTOR.open_question.whole.search(fold(reply.question)) or DOCTOR.offers_another.whole.search(fold(reply.text))
    )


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
        elif message.role == "assistant" and standing and not DOCTOR.looks_back.whole.search(fold(message.full_text)):
            text = message.full_text
            yield from ((position, c) for c in standing if mentions(text, c.old) and not mentions(text, c.new))


def _corrections(checkup: Checkup) -> dict[int, list[_Correction]]:
    values: dict[str, list[tuple[int, str]]] = {}
    pairs: list[tuple[int, str, str]] = []
    for position, claims in checkup.claims.items():
        said = checkup.speech[position]
        pairs += [(position, old, new) for old, new in _NOT_BUT.any_case.findall(said)]
        pairs += [(position, old, new) for new, old in _BUT_NOT.any_case.findall(said)]
        for claim in claims:
            if claim.kind == "fact" and claim.single:
                values.setdefault(claim.attribute, []).append((position, claim.value))
    pairs += [(at, old, new) for stated in values.values() for (_, old), (at, new) in pairwise(stated)]
    made: dict[int, list[_Correction]] = {}
    for position, old, new in dict.fromkeys(pairs):
        if terms(old) and terms(new) and not mentions(new, old) and not mentions(old, new):
            made.setdefault(position, []).append(_Correction(position, old, new))
    return made
