"""What a sentence tells the agent to do, or not to do, from now on."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from cerne.lang import merged
from cerne.lang.phrases import INSTRUCTIONS, MOOD, Phrase
from cerne.speech import mood
from cerne.speech.claim import Claim
from cerne.speech.index import PatternIndex
from cerne.speech.lifetime import is_lasting, topic_of
from cerne.speech.sentence import PAUSES, Sentence, Span
from cerne.text.folding import fold


class Rule(NamedTuple):
    name: str
    for_good: bool
    """Otherwise, its subject decides whether it outlives the present task."""
    inferred: bool


@cache
def rules() -> PatternIndex[Rule]:
    return PatternIndex(
        (Phrase(lines, "instructions").source, Rule(name, kind != "for_now_or_good", kind == "if_repeated"))
        for kind in ("for_good", "for_now_or_good", "if_repeated")
        for name, lines in merged("instructions", f"rules_{kind}").items()
    )


class Start(NamedTuple):
    at: int
    end: int
    """Of the words that show it to be a rule."""
    rule: Rule


def instructions_in(sentence: Sentence, facts: list[int], *, is_a_choice: bool = False) -> Iterator[Claim]:
    """`facts` are the places where the sentence states one. A rule's text leaves them out, since they may change.

    `is_a_choice` says that the assistant has just offered options.
    """
    starts = list(_starts(sentence))
    if not starts:
        yield from _listed(sentence)
        return
    opening = sentence.skip(INSTRUCTIONS.filler, 0)
    is_conditioned = opening < starts[0].at and sentence.after(INSTRUCTIONS.condition, opening)
    if is_conditioned and not any(at < starts[0].at for at in facts):
        starts = [starts[0]._replace(at=opening)]  # what comes first limits all that follows
    elif starts[0].rule.name in ("from_now_on", "each_time"):
        starts = starts[:1]
    asking = mood.question_start(sentence)
    for start, following in zip(starts, [*(start.at for start in starts[1:]), len(sentence)], strict=True):
        core = range(start.at, sentence.clause(start.at).end if start.rule.name == "prefer" else start.end)
        if any(at in core for at in facts):
            continue  # "prefiro pagar com Pix" is a fact already
        if start.rule.name == "prefer" and is_a_choice and not sentence.find(INSTRUCTIONS.for_good):
            continue
        end = min([following, *(at for at in (*facts, asking) if at >= start.end and _opens_clause(sentence, at))])
        claim = _claim(sentence, Span(start.at, end), start.rule)
        if claim.lasting or start.rule.name != "prefer" or sentence.find(INSTRUCTIONS.to_the_agent, start.at, end):
            yield claim  # a choice of this date or that colour is no instruction at all


def _opens_clause(sentence: Sentence, at: int) -> bool:
    before, joins = sentence.word(at - 1), INSTRUCTIONS.words.joins
    return before in PAUSES or before in joins or sentence.word(at) in joins


def _starts(sentence: Sentence) -> Iterator[Start]:
    candidates = rules().candidates(sentence.words)
    reached, has_rule = 0, False
    for at in range(len(sentence) if candidates else 0):
        if at < reached or not _may_start(sentence, at, after_rule=has_rule):
            continue
        for phrase, rule in candidates:
            if (end := sentence.after(phrase, at)) and _is_meant(sentence, at):
                if not (has_rule and rule.name in ("only_this_channel", "this_channel", "none_of_that", "correction")):
                    yield Start(at, end, rule)
                reached, has_rule = end, True
                break


def _may_start(sentence: Sentence, at: int, *, after_rule: bool) -> bool:
    """An order has no subject, but after "and" a verb may share the one before: "I try and never get through"."""
    before, word, lists = sentence.word(at - 1), sentence.word(at), INSTRUCTIONS.words
    if word in PAUSES:
        return False
    if before in PAUSES or before in lists.polite or word in lists.starts_anywhere:
        return True
    if at == 1 and before not in lists.narrator and sentence.after(INSTRUCTIONS.from_now_on, at):
        return True  # after the agent's name
    if sentence.after(INSTRUCTIONS.unmistakable, at):
        return before in lists.filler_words or word in lists.starts_with_no_comma  # chat has no commas
    if before not in lists.filler_words:
        return False
    clause = sentence.clause(at).start
    opening, clause_opening = sentence.skip(INSTRUCTIONS.filler, 0), sentence.skip(INSTRUCTIONS.filler, clause)
    if before not in lists.joins:
        return clause_opening >= at
    if (clause == 0 and opening >= at) or after_rule or before in lists.therefore or word in lists.new_subject:
        return True
    follows_a_command = any(sentence.after(INSTRUCTIONS.command, start) for start in (opening, clause_opening))
    return follows_a_command or (clause >= at - 1 and sentence.word(opening) not in lists.narrator)


def _is_meant(sentence: Sentence, at: int) -> bool:
    is_pretended = sentence.find(MOOD.make_believe, 0, at)
    if is_pretended or sentence.after(INSTRUCTIONS.not_a_rule, at) or mood.is_reported(sentence, at):
        return False
    is_request = sentence.word(at) in INSTRUCTIONS.words.polite_request
    return is_request or at < mood.question_start(sentence)


def _listed(sentence: Sentence) -> Iterator[Claim]:
    """An item under "Rules:" or "Never:" needs no marker of its own."""
    if not sentence.heading or "?" in sentence.words:
        return
    text = sentence.trimmed(Span(0, len(sentence)))
    if marker := INSTRUCTIONS.bare_heading.regex.fullmatch(sentence.heading):
        text = f"{sentence.heading_as_written[slice(*marker.span(marker.lastindex or 0))].capitalize()}: {text}"
        yield Claim("instruction", "rule", text, text, text, False)
    elif INSTRUCTIONS.rule_list.whole.search(sentence.heading):
        lasting = not sentence.find(INSTRUCTIONS.for_now)
        if sentence.after(INSTRUCTIONS.command, 0) or sentence.word(0) in INSTRUCTIONS.words.without:
            yield Claim("instruction", "rule", text, text, sentence.text, False, lasting=lasting)


def _claim(sentence: Sentence, span: Span, rule: Rule) -> Claim:
    inferred = rule.inferred
    if inferred:
        span = Span(next(at for at in range(*span) if sentence.after(INSTRUCTIONS.use, at)), span.end)
    topic = topic_of(sentence, span)
    for_good, beside_a_task = rule.for_good or bool(topic), _follows_a_task(sentence, span.start)
    lasting = is_lasting(sentence, span, for_good=for_good, beside_a_task=beside_a_task)
    if topic or inferred:
        rivals = (INSTRUCTIONS.replaced, INSTRUCTIONS.rejected)
        cuts = (sentence.find(pattern, span.start + 2, span.end) for pattern in rivals)
        choice = sentence.words.index(topic[1], span.start) if topic else span.start
        span = Span(span.start, min([span.end, *(cut.start for cut in cuts if cut and cut.start > choice)]))
    text = sentence.trimmed(span)
    single = bool(topic) and lasting
    attribute = topic[0] if topic and single else "rule"
    return Claim("instruction", attribute, text, text, sentence.text, single, inferred, lasting)


def _follows_a_task(sentence: Sentence, at: int) -> bool:
    opening = sentence.skip(INSTRUCTIONS.filler, 0)
    is_a_task = opening < at and sentence.after(INSTRUCTIONS.command, opening)
    return bool(is_a_task) and not sentence.after(INSTRUCTIONS.unmistakable, at)


def may_instruct(text: str) -> bool:
    """A quick look for the words that nearly every standing instruction has."""
    return INSTRUCTIONS.cue.whole.search(fold(text)) is not None
