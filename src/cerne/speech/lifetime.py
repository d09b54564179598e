"""An instruction's lifetime: whether it outlives the task, and whether it replaces another on its subject."""

from cerne.lang.phrases import INSTRUCTIONS
from cerne.speech.sentence import Sentence, Span

# Subjects on which a user holds one choice at a time: what names the choice, and what shows that it is this subject.
_TOPICS = ("language", "contact", "length", "indentation", "package manager", "units")


def is_lasting(sentence: Sentence, span: Span, *, for_good: bool, beside_a_task: bool) -> bool:
    """Where no word settles it, a habit of work or contact lasts, and what qualifies one job does not."""
    is_a_switch = for_good and sentence.find(INSTRUCTIONS.channel_now, *span)  # "só por WhatsApp agora"
    first_clause = Span(span.start, min(sentence.clause(span.start).end, span.end))
    limited = first_clause if sentence.word(span.start) in INSTRUCTIONS.words.never else span
    is_for_now = sentence.find(INSTRUCTIONS.for_now, *limited) and not is_a_switch
    if is_for_now or INSTRUCTIONS.task_list.whole.search(sentence.heading):
        return False
    if for_good or sentence.find(INSTRUCTIONS.for_good, *span) or INSTRUCTIONS.rule_list.whole.search(sentence.heading):
        return True
    if sentence.find(INSTRUCTIONS.this_one, *first_clause):
        return False
    is_a_habit = bool(sentence.find(INSTRUCTIONS.habit, *span))
    if sentence.find(INSTRUCTIONS.prefers, *span):  # with no tense for habits, "prefiro de manhã" may be of one visit
        return not sentence.find(INSTRUCTIONS.a_choice, *span) and (sentence.grammar.has_habitual_tense or is_a_habit)
    is_of_one = any(sentence.find(sign, *first_clause) for sign in (INSTRUCTIONS.one_off, INSTRUCTIONS.one_thing))
    return (is_a_habit or (sentence.is_alone and not is_of_one)) and not beside_a_task


def topic_of(sentence: Sentence, span: Span) -> tuple[str, str] | None:
    """The subject of a rule that makes one choice among rivals, and the choice."""
    if sentence.find(INSTRUCTIONS.narrowed, *span):
        return None
    for topic in _TOPICS:
        choices, sign = (getattr(INSTRUCTIONS, f"{topic}_{part}".replace(" ", "_")) for part in ("choice", "sign"))
        at = span.start
        while choice := sentence.find(choices, at, span.end):
            clause_start = max(sentence.clause(choice.start).start, span.start)
            if sentence.find(sign, *span) and not sentence.find(INSTRUCTIONS.forbids, clause_start, choice.start):
                return topic, sentence.word(choice.start)
            at = choice.end
    return None
