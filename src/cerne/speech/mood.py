"""Whether the user means a stretch of a sentence, rather than asks it, supposes it or reports another's words."""

from cerne.lang.phrases import MOOD
from cerne.speech.sentence import PAUSES, Sentence


def question_start(sentence: Sentence) -> int:
    """Where the asking begins, or the length. "Meu pedido é o 48213, já saiu?" states something first."""
    if "?" not in sentence.words:
        unmarked = sentence.find(MOOD.unmarked_question)
        return unmarked.start if unmarked and "," not in sentence.words else len(sentence)
    if confirmation := sentence.find(MOOD.seeks_confirmation):
        return sentence.clause(confirmation.start).start
    last_clause = sentence.clause(sentence.words.index("?")).start
    asking = sentence.find(MOOD.interrogative)
    if not asking or (asking.start > last_clause > 0 and asking.start - last_clause < 3):
        return last_clause
    return asking.start


def is_asked(sentence: Sentence, at: int) -> bool:
    start = question_start(sentence)
    if at < start:
        return False
    reason = sentence.find(MOOD.reason, max(at - 3, start + 1), at)
    return not (reason or (at > start and sentence.word(at - 1) in PAUSES and sentence.word(at) in MOOD.words.i_am))


def is_supposed(sentence: Sentence, at: int) -> bool:
    return bool(sentence.find(MOOD.condition, sentence.clause(at).start, at) or sentence.find(MOOD.make_believe, 0, at))


def laughs(sentence: Sentence) -> bool:
    return bool(sentence.find(MOOD.laugh)) or any(face in sentence.text for face in "😂🤣🙄😜")


def is_reported(sentence: Sentence, at: int) -> bool:
    report = sentence.find(MOOD.others_words, 0, at)
    return bool(report and not sentence.find(MOOD.contrast, report.end, at))


def continues_about_speaker(sentence: Sentence, at: int) -> bool:
    """Whether a verb with no subject of its own ("... and live in Denver") belongs to "I"."""
    for before in range(at - 1, -1, -1):
        word = sentence.word(before)
        if sentence.after(MOOD.speaker, before):
            return True
        if word in MOOD.words.other_subjects:
            return False
    return False
