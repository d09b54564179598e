"""What the user asks to have remembered, when it is no attribute that is known."""

from cerne.speech.claim import Claim
from cerne.speech.sentence import Phrase, Sentence, Span

_NOTE = Phrase("""
    (?:lembre|lembra|lembrem|lembrando|nao (?:se )?esqueca|nao esquece)(?: sempre)?(?: de)?(?: que| :| disso :)
    (?:anot[ae]|guard[ae]|registr[ae]|memoriz[ae]|grav[ae]|salv[ae])(?: ai| isso| es[st]a informacao)?(?: que| :)
    (?:fique sabendo|saiba|tenha em mente|deixa anotado|quero que (?:voce )?(?:lembre|saiba)) que
    para (?:voce (?:saber|lembrar|nao esquecer)|constar|registro)(?: [,:])?
    for (?:future reference|the record|your records)(?: [,:])?
    (?:i want you to )?(?:remember|do not forget|never forget)(?: this)?(?: that| :|(?: ,)?(?= (?:i|my|our|we) ))
    (?:keep|bear) in mind(?: that| :| ,)?|(?:make a note|save this|write this down)(?: that| :)
    (?:note that|you should know(?: that)?|so you know ,|fyi(?: [,:])?)(?= (?:i|my|our|we) )
""")
_NOTE_LEAD = Phrase(r"ah|oh|ok|e|and|also|please|por favor|so|just|btw|mas|but|(?:can|could) you|[,:.!-]")


def note_in(sentence: Sentence) -> Claim | None:
    start = sentence.after(_NOTE, sentence.skip(_NOTE_LEAD, 0))
    if not start or len(sentence) - start < 3 or ("?" in sentence.words and sentence.word(0) not in ("can", "could")):
        return None
    if sentence.word(start) in ("time", "day", "when", "you", "voce") and sentence.word(start - 1) in ("that", "que"):
        return None
    note = sentence.trimmed(Span(start, len(sentence)))
    return Claim(
        "fact", "note", note, f"{'note' if sentence.language == 'en' else 'nota'}: {note}", sentence.text, False
    )
