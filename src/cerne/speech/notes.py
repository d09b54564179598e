"""What the user asks to have remembered, when it is no attribute that is known."""

from cerne.lang.phrases import FACTS
from cerne.speech.attributes import label_of
from cerne.speech.claim import Claim
from cerne.speech.sentence import Sentence, Span


def note_in(sentence: Sentence) -> Claim | None:
    start = sentence.after(FACTS.note, sentence.skip(FACTS.note_lead, 0))
    if (
        not start
        or len(sentence) - start < 3
        or ("?" in sentence.words and sentence.word(0) not in FACTS.words.polite_request)
    ):
        return None
    if sentence.after(FACTS.reminiscence, start - 1):
        return None
    note = sentence.trimmed(Span(start, len(sentence)))
    return Claim("fact", "note", note, f"{label_of('note', sentence.language)}: {note}", sentence.text, False)
