"""Whether a later message withdraws a standing instruction. When in doubt, the instruction stands."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cerne.lang import meanings, merged
from cerne.lang.phrases import INSTRUCTIONS, REVOCATION, VALUES, VERBS
from cerne.speech import mood
from cerne.speech.extract import own_sentences
from cerne.speech.instructions import instructions_in
from cerne.speech.lifetime import topic_of
from cerne.speech.sentence import PAUSES, QUOTE, Sentence, Span
from cerne.text.folding import fold
from cerne.text.language import likely_language


class Demand(NamedTuple):
    forbids: bool
    subject: frozenset[str]
    verb: str | None


class TakenBack(NamedTuple):
    """What a message takes back."""

    lifts: tuple[Demand, ...]
    """Each of these ends a rule that demands the same."""
    withdraws: tuple[frozenset[str], ...]
    """Each ends any rule that mentions it. An empty one ends them all."""
    chooses: tuple[tuple[str, str], ...]
    frees_the_hours: bool


def revokes(text: str, instruction: str) -> bool:
    """Whether this later message withdraws or contradicts that standing instruction."""
    change = _change_in(text) if len(text) > 2_000 else _remembered_change_in(text)
    if not any(change):
        return False
    rule = Sentence(instruction[:2_000], likely_language(instruction))
    demands, topic = list(_demands(rule)), topic_of(rule, Span(0, len(rule)))
    mentioned = frozenset().union(*(demand.subject for demand in demands))
    return (
        any(_is_same(lifted, demand) for lifted in change.lifts for demand in demands)
        or (change.frees_the_hours and bool(rule.find(REVOCATION.hours)))
        or any(not subject or subject & mentioned for subject in change.withdraws)
        or any(topic and topic[0] == other and _stem(choice) not in mentioned for other, choice in change.chooses)
    )


def _change_in(text: str) -> TakenBack:
    lifts: list[Demand] = []
    withdraws: list[frozenset[str]] = []
    chooses: list[tuple[str, str]] = []
    frees_the_hours = False
    for sentence in own_sentences(text):
        frees_the_hours |= bool((any_time := sentence.find(REVOCATION.any_time)) and _is_said(sentence, any_time.start))
        lifts += _lifted(sentence)
        withdraws += _withdrawn(sentence)
        for claim in instructions_in(sentence, []):
            rule = Sentence(claim.text, sentence.language)
            is_an_exception = rule.find(REVOCATION.withdraws_all if claim.lasting else REVOCATION.just_once)
            if not (claim.inferred or is_an_exception):
                lifts += (
                    demand._replace(forbids=not demand.forbids)
                    for demand in _demands(rule)
                    if demand.verb or claim.lasting or rule.word(0) in REVOCATION.words.stop
                )
                chooses += filter(None, [topic_of(rule, Span(0, len(rule))) if claim.single else None])
    return TakenBack(tuple(lifts), tuple(withdraws), tuple(chooses), frees_the_hours)


_remembered_change_in = lru_cache(maxsize=256)(_change_in)
"""A message is tested against each standing instruction, and again for the next digest."""


def _is_said(sentence: Sentence, at: int) -> bool:
    is_joined = sentence.word(at - 1) in REVOCATION.words.joins
    opens_clause = is_joined or sentence.skip(INSTRUCTIONS.filler, sentence.clause(at).start) >= at
    return opens_clause and at < mood.question_start(sentence) and not mood.is_reported(sentence, at)


def _lifted(sentence: Sentence) -> Iterator[Demand]:
    if sentence.find(REVOCATION.just_once):
        return
    for pattern, forbids in ((REVOCATION.permits, True), (REVOCATION.releases, False)):
        lead = sentence.find(pattern)
        if lead and _is_said(sentence, lead.start) and not sentence.find(REVOCATION.gives_a_name):
            end = sentence.clause(lead.end).end
            reason = sentence.find(REVOCATION.goes_on, lead.end + 1, end)
            yield _demand(sentence, Span(lead.end, reason.start if reason else end), forbids=forbids)
    if (verdict := sentence.find(REVOCATION.permitted)) and "?" not in sentence.words:
        yield _demand(sentence, Span(sentence.clause(verdict.start).start, verdict.start), forbids=True)


def _withdrawn(sentence: Sentence) -> Iterator[frozenset[str]]:
    if (lead := sentence.find(REVOCATION.withdraws_all)) and _is_said(sentence, lead.start):
        yield frozenset()
    elif (lead := sentence.find(REVOCATION.withdraws)) and _is_said(sentence, lead.start):
        named = Span(lead.start + 1, sentence.clause(lead.start).end)
        yield from filter(None, [_demand(sentence, named, forbids=True).subject])


def _demands(rule: Sentence) -> Iterator[Demand]:
    """A rule such as "nunca me ligue, só WhatsApp" forbids one thing and requires another."""
    start = 0
    while start < len(rule):
        pause = rule.find(REVOCATION.next_demand, start)
        span = Span(start, pause.start if pause else len(rule))
        forbids = rule.find(REVOCATION.forbids, span.start, min(span.start + 6, span.end))
        yield _demand(rule, span, forbids=bool(forbids))
        start = span.end + 1


def _demand(sentence: Sentence, span: Span, *, forbids: bool) -> Demand:
    left_out: set[int] = set()
    at = span.start
    while scope := sentence.find(REVOCATION.scope, at, span.end):
        left_out.update(range(*scope))
        at = scope.end
    written = (
        fold(sentence.written(at))[1:-1].split() if sentence.word(at) == QUOTE else [sentence.word(at)]
        for at in range(*span)
        if at not in left_out
    )
    verbs = meanings("verbs", "forms")
    plain = [verbs.get(word, word.partition("@")[0] or word) for group in written for word in group]
    empty = REVOCATION.words.empty | VALUES.words.function_words | PAUSES
    kept = [word for word in plain if word not in empty]
    is_verb = bool(kept) and (kept[0] in VERBS.words.plain or kept[0] in merged("verbs", "forms"))
    return Demand(forbids, frozenset(map(_stem, kept)), _stem(kept[0]) if is_verb else None)


def _stem(word: str) -> str:
    """One form for the words that name the same act."""
    same, bare = meanings("revocation", "same_act"), REVOCATION.gerund.regex.sub("", word)
    forms = (word, bare, bare + "e", bare[:-1] if bare != word else "")
    return REVOCATION.loose_ending.regex.sub("", next(filter(None, map(same.get, forms)), bare))


def _is_same(lifted: Demand, demand: Demand) -> bool:
    """The rule "never push to main" is lifted by "you can push", but not by "you can push to my fork"."""
    if lifted.forbids != demand.forbids or not (lifted.subject and demand.subject):
        return False
    if lifted.verb and lifted.verb not in demand.subject:
        return False
    if lifted.subject == {"edit"} != demand.subject:
        return False  # "pode mudar" answers a question about something else
    return lifted.subject <= demand.subject or (
        lifted.forbids and demand.subject <= lifted.subject and len(lifted.subject - demand.subject) < 2
    )
