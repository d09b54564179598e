"""Signs about rules: an old one is used, or an important one lies where models look least."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass

from cerne import tokens
from cerne.diagnose.doctor.checkup import Checkup, Findings, percent
from cerne.diagnose.uses import QUANTITY
from cerne.lang.phrases import DOCTOR, Phrase
from cerne.search.analyser import terms
from cerne.speech import revokes
from cerne.text.folding import fold
from cerne.text.sentences import sentences

BURIED_PROMPT, BURIED_SYSTEM = 5000, 1500
MIDDLE = (0.15, 0.8)
_STATEMENTS_KEPT = 40
_RULE_LENGTH = range(20, 400)
_SAME_TOPIC = 0.6
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.){20,}+)"')
_VERSION = Phrase(r"\b{doctor.version}(\d{1,4})\b|\b{doctor.policy}\W+(?:\w+ ){0,3}(20\d\d)\b")


@dataclass(frozen=True, slots=True)
class _StatedRule:
    """A sentence of the prompt or of a tool's result that sets a deadline, a price or a rate."""

    position: int
    quantity: str
    topic: frozenset[str]
    standing: int
    """-1 if it is marked as expired, 1 if as current."""
    version: int
    source: str | None
    """The call that returned it."""

    def replaces(self, old: "_StatedRule") -> bool:
        if _amount(self.quantity) == _amount(old.quantity) or _overlap(self.topic, old.topic) < _SAME_TOPIC:
            return False
        if self.version and old.version and self.version != old.version:
            return self.version > old.version
        if self.standing != old.standing:
            return self.standing > old.standing
        reread = self.source is not None and self.source == old.source
        return reread and self.position > old.position and self.topic == old.topic


def old_rule(checkup: Checkup) -> Findings:
    """A reply gives the figure of a rule that another one, already in the context, had replaced."""
    known: defaultdict[str, deque[_StatedRule]] = defaultdict(lambda: deque(maxlen=_STATEMENTS_KEPT))
    replies, used = {reply.position: reply for reply in checkup.replies}, {}
    for position, text in enumerate([checkup.system, *(each.text for each in checkup.messages)], -1):
        if reply := replies.get(position):
            if pair := _outdated(reply.text, reply.question, known):
                used[position] = pair
        else:
            call = checkup.answered.get(position)
            for statement in _statements(position, text, call.name + call.arguments if call else None):
                known[_unit(statement.quantity)].append(statement)
    if used:
        old, new = next(iter(used.values()))
        yield checkup.finding("old_rule", used, old=old.quantity, new=new.quantity)


def _outdated(
    reply: str, question: str, known: dict[str, deque[_StatedRule]]
) -> tuple[_StatedRule, _StatedRule] | None:
    given = {(_unit(quantity), _amount(quantity)) for quantity in QUANTITY.findall(reply)}
    if not given or DOCTOR.expired.whole.search(fold(f"{question}\n{reply}")):
        return None
    subject = _topic(f"{question}\n{reply}")
    for unit, amount in sorted(given):
        candidates = known.get(unit, ())
        sources = [each for each in candidates if _amount(each.quantity) == amount and each.topic & subject]
        successors = [next((new for new in reversed(candidates) if new.replaces(old)), None) for old in sources]
        # The figure is fine if any rule still in force gives it, or if the reply gives the new one too.
        if sources and all(successors) and (new := successors[0]) and (unit, _amount(new.quantity)) not in given:
            return sources[0], new
    return None


def _statements(position: int, text: str, source: str | None) -> list[_StatedRule]:
    if not QUANTITY.search(text):
        return []
    is_json = text.lstrip()[:1] in ("{", "[")
    statements = []
    passages = [each.replace("\\n", "\n") for each in _JSON_STRING.findall(text)] if is_json else text.split("\n\n")
    for passage in passages:
        heading = ""
        for sentence in sentences(passage):
            found = QUANTITY.findall(sentence)
            if len(found) == 1 and len(sentence) in _RULE_LENGTH:
                standing, version = _dating(sentence) if any(_dating(sentence)) else _dating(heading)
                statements.append(_StatedRule(position, found[0], _topic(sentence), standing, version, source))
            elif not found:
                heading = sentence[: _RULE_LENGTH.stop]
    return statements


def _dating(sentence: str) -> tuple[int, int]:
    folded = fold(sentence)
    version = _VERSION.regex.search(folded)
    standing = -1 if DOCTOR.expired.whole.search(folded) else int(bool(DOCTOR.current.whole.search(folded)))
    return standing, int(version[1] or version[2]) if version else 0


def _topic(sentence: str) -> frozenset[str]:
    plain = DOCTOR.current.whole.sub("", DOCTOR.expired.whole.sub("", fold(QUANTITY.sub("", sentence))))
    return frozenset(term for term in terms(plain) if term.isalpha())


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / max(min(len(one), len(other)), 1)


def _amount(quantity: str) -> str:
    return re.sub(r"[.,]00$", "", re.sub(r"[^\d.,]", "", quantity))


def _unit(quantity: str) -> str:
    return fold(re.sub(r"[\d., ]", "", quantity))[:3]


def buried_rule(checkup: Checkup) -> Findings:
    """Models follow the start and the end of a long prompt better than its middle."""
    buried = sorted([*_buried_instructions(checkup), *_buried_in_system(checkup)], key=lambda each: abs(each[2] - 50))
    if buried:
        _, rule, depth = buried[0]
        yield checkup.finding(
            "buried_rule", [place for place, _, _ in buried], rule=rule, percent=depth, rules=len(buried)
        )


def _buried_instructions(checkup: Checkup) -> list[tuple[int, str, int]]:
    """The user's standing instructions, where they were last said. Cerne keeps those in its digest."""
    whole = checkup.transcript.whole
    is_resent = not checkup.logged or len(checkup.logged[-1][1].messages) >= len(checkup.messages) - 1
    if checkup.is_managed or not is_resent or checkup.tokens_before[-1] < BURIED_PROMPT:
        return []
    standing: dict[str, int] = {}
    for position, claims in checkup.claims.items():
        standing = {rule: at for rule, at in standing.items() if not revokes(checkup.speech[position], rule)}
        said = [each.quote for each in claims if each.kind == "instruction" and each.lasting and not each.inferred]
        standing = dict([*standing.items(), *((rule, position) for rule in said if _is_firm(rule))][-_STATEMENTS_KEPT:])
    fixed = whole.tokens - checkup.tokens_before[-1]
    depths = {rule: (fixed + checkup.tokens_before[at]) / whole.tokens for rule, at in standing.items()}
    return [
        (standing[rule], rule, percent(depth, 1)) for rule, depth in depths.items() if MIDDLE[0] <= depth <= MIDDLE[1]
    ]


def _is_firm(rule: str) -> bool:
    """A prohibition, or something stressed. A mere preference is not an important rule."""
    return bool(DOCTOR.prohibits.whole.search(fold(rule)) or DOCTOR.emphatic.regex.search(rule))


def _buried_in_system(checkup: Checkup) -> list[tuple[int, str, int]]:
    """What the prompt's author stressed. Where many rules are stressed, none stands out as the important one."""
    system = checkup.system
    if tokens.count(system) < BURIED_SYSTEM:
        return []
    said = sentences(system)
    stressed = [each for each in said if DOCTOR.emphatic.regex.search(each)] or [
        each for each in said if DOCTOR.forbids.any_case.match(each)
    ]
    if len(stressed) > len(said) / 10:
        return []
    depths = {rule: (system.find(rule) / len(system), system.rfind(rule) / len(system)) for rule in stressed[:100]}
    return [
        (0, rule, percent(first, 1))
        for rule, (first, last) in depths.items()
        if MIDDLE[0] <= first and last <= MIDDLE[1]
    ]
