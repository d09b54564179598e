"""Words with which people take back what they said. They can end a fact, and never state one."""

from cerne.lang.phrases import CORRECTIONS, Phrase
from cerne.speech import mood
from cerne.speech.sentence import Sentence, Span


def meant(message: Sentence, cues: Phrase) -> Span | None:
    """The first cue that is not denied, supposed, asked or reported."""
    at = 0
    while cue := message.find(cues, at):
        before = range(max(message.clause(cue.start).start, cue.start - 2), cue.start)
        is_denied = (
            any(map(message.is_negation, before)) and message.word(cue.start) not in CORRECTIONS.words.after_a_negation
        )
        is_unsure = any(test(message, cue.start) for test in (mood.is_supposed, mood.is_asked, mood.is_reported))
        if not (is_denied or is_unsure):
            return cue
        at = cue.end
    return None
