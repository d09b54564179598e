"""The user's standing instructions. One gets a heading only while nothing that the user said later touches it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from cerne import tokens
from cerne.plan.digest.transcript import Quote
from cerne.speech import Claim, revokes
from cerne.text.values import terms_of

MAX_RULES = 200
TOUCHING_LENGTH = 300  # characters; a longer message shares a rule's words by chance
TOUCHING_SHARE, RELATED_SHARE = 0.6, 0.3  # of the rule's words
SHORT_LENGTH = 60


@dataclass
class StandingRules:
    certain: list[str] = field(default_factory=list)
    """Word for word, the oldest first."""
    quoted: list[Quote] = field(default_factory=list)
    """Messages that may still bind, and those that touch them. They stay in their place in the transcript."""
    left_out: int = 0


def standing(lines: Sequence[Quote], cut: int, room: int) -> StandingRules:
    """Of the lines before `cut`, as the later ones leave them. The newest fill `room`."""
    found, later, topics = StandingRules(), list[Quote](), set[str]()
    for line in reversed([line for line in lines if line.kind == "user"]):
        rules = [claim for claim in line.told.claims if claim.kind == "instruction"]
        for rule in reversed(rules) if line.told.position < cut else ():
            if (rule.single and rule.attribute in topics) or rule.quote in found.certain:
                continue
            if len(found.certain) >= MAX_RULES or (size := tokens.count(rule.quote) + 2) > room:
                found.left_out += 1
            elif not any(_withdraws(each, rule) for each in later):
                room -= size
                _file(found, rule, line, [each for each in later if _touches(each, rule) and not each.told.claims])
        topics.update(rule.attribute for rule in rules if rule.single)
        later.append(line)
    return found


def _file(found: StandingRules, rule: Claim, line: Quote, touching: list[Quote]) -> None:
    if touching or rule.inferred or not rule.lasting:
        found.quoted += [*touching[:1], line]
    else:
        found.certain.insert(0, rule.quote)


def _withdraws(line: Quote, rule: Claim) -> bool:
    """A message that was not read for claims is read here only if it is short or shares words with the rule."""
    is_likely = line.told.read is not None or len(line.words) < SHORT_LENGTH or _shared(line, rule) > RELATED_SHARE
    return is_likely and revokes(line.words, rule.quote)


def _touches(line: Quote, rule: Claim) -> bool:
    return len(line.words) <= TOUCHING_LENGTH and _shared(line, rule) > TOUCHING_SHARE


def _shared(line: Quote, rule: Claim) -> float:
    words = _words_of(rule.quote)
    return len(words & line.stems) / max(len(words), 1)


@lru_cache(maxsize=1)  # one rule is held against every later message
def _words_of(rule: str) -> frozenset[str]:
    return terms_of(rule)[1]
