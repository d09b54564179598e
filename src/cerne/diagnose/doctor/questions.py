"""The sign of a question asked again after it was answered."""

import re
from dataclasses import dataclass
from functools import cache

from cerne.diagnose.doctor.checkup import AgentReply, Checkup, Findings
from cerne.lang import merged
from cerne.lang.phrases import DOCTOR, Phrase
from cerne.search.analyser import terms
from cerne.speech import is_small_talk
from cerne.text.folding import fold, mentions
from cerne.text.sentences import sentences

# What agents ask for, under the names that `cerne.speech` gives to the same facts.
_CODE = re.compile(r"[\w.+-]{1,64}@[\w.-]{1,64}\w|\b[\w./-]{0,30}\d[\w./-]{0,30}\d\w{0,10}")
_SHORT_ANSWER = 12  # terms


@dataclass(frozen=True, slots=True)
class _Answer:
    position: int
    value: str


def asked_again(checkup: Checkup) -> Findings:
    answers: dict[str, _Answer] = {}
    replies, repeats = {reply.position: reply for reply in checkup.replies}, {}
    for position, message in enumerate(checkup.messages):
        if message.role == "user":
            given = [
                claim
                for claim in checkup.claims[position]
                if claim.kind == "fact" and claim.attribute in merged("doctor", "details")
            ]
            answers |= {claim.attribute: _Answer(position, claim.value) for claim in given}
        elif message.failed or DOCTOR.failed.whole.search(fold(message.text[:300])):
            # What the user said in this turn did not work, so it is right to ask again.
            turn = checkup.transcript.turns
            answers = {key: each for key, each in answers.items() if turn[each.position] != turn[position]}
        for key, sentence in _questions(replies[position]).items() if position in replies else ():
            answer, earlier = _answer(checkup, position, key), answers.get(key)
            if earlier and earlier.position < position and _is_needless(checkup, replies[position], earlier, answer):
                repeats[position] = (sentence, earlier)
            elif answer:
                answers[key] = answer
    if repeats:
        question, earlier = next(iter(repeats.values()))
        turn_answered = checkup.transcript.turns[earlier.position]
        yield checkup.finding("asked_again", [earlier.position, *repeats], question=question, answered=turn_answered)


def _questions(reply: AgentReply) -> dict[str, str]:
    """What a reply asks for: a known detail by its name, any other open question by its terms."""
    asked: dict[str, str] = {}
    for sentence in sentences(reply.text):
        folded = fold(sentence)
        is_open = sentence.endswith("?") and DOCTOR.open.regex.search(folded)
        if (is_open or DOCTOR.request.whole.search(folded)) and not DOCTOR.routine.whole.search(folded):
            details = [found.lastgroup for found in _detail().finditer(folded) if found.lastgroup]
            topic = sorted(set(terms(sentence)))
            asked |= dict.fromkeys(details or ([" ".join(topic)] if is_open and topic else []), sentence)
    return asked


def _answer(checkup: Checkup, position: int, key: str) -> _Answer | None:
    if (at := checkup.next_from_user(position)) is None:
        return None
    said = checkup.speech[at]
    if stated := next((claim.value for claim in checkup.claims[at] if claim.attribute == key), None):
        return _Answer(at, stated)
    if key in merged("doctor", "details") and key not in ("name", "city", "address"):
        return _Answer(at, max(codes, key=len)) if (codes := _CODE.findall(said)) else None
    dodges = "?" in said or DOCTOR.no_answer.whole.search(fold(said)) or is_small_talk(said)
    return None if dodges or len(terms(said)) > _SHORT_ANSWER else _Answer(at, said.strip(" .!"))


def _is_needless(checkup: Checkup, reply: AgentReply, earlier: _Answer, answer: _Answer | None) -> bool:
    """A different answer shows that it was a different question: another order, or another person."""
    at = checkup.next_from_user(reply.position)
    said = "" if at is None else checkup.speech[at]
    if mentions(reply.text, earlier.value):
        return False
    if DOCTOR.protest.whole.search(fold(said)) or mentions(said, earlier.value):
        return True
    return answer is None and checkup.visits[earlier.position] == checkup.visits[reply.position]


@cache
def _detail() -> re.Pattern[str]:
    """A detail that an agent asks for, in a group of its name."""
    details = merged("doctor", "details").items()
    return re.compile("|".join(rf"\b(?P<{name}>{Phrase(lines).source})\b" for name, lines in details))
