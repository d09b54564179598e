"""What the user asks to have remembered, when it is no attribute that is known."""

from cerne.speech.claim import Claim
from cerne.speech.sentence import Phrase, Sentence, Span

_ABOUT = r"(?:i|my|our|we|the \S+ (?:\S+ )?(?:is|are|only))"
_NOTE = Phrase(f"""
    (?:lembre|lembra|lembrem|lembrando|nao (?:se )?esqueca|nao esquece)(?: sempre)?(?: de)?(?: que| :| disso :)
    (?:anot[ae]|guard[ae]|registr[ae]|memoriz[ae]|grav[ae]|salv[ae])(?: ai| isso| es[st]a informacao)?(?: que| :)
    (?:fique sabendo|saiba|tenha em mente|(?:quero|preciso) que (?:voce )?(?:lembre|saiba|anote|guarde)) que
    deix(?:a|e|ar) (?:anotado|registrado|salvo)(?: ai)?(?: que| :)|(?:leve|leva) em (?:conta|consideracao) que
    (?:vale|(?:eh )?(?:bom|importante)|favor|pode) (?:lembrar|anotar|registrar|guardar|saber)(?: ai)?(?: que| :)
    fica (?:a informacao|o aviso|o registro) :
    (?:um )?lembrete :|(?:a )?reminder(?: that| :)|(?:take note|be aware)(?: that| :)
    para (?:voce (?:saber|lembrar|nao esquecer)|constar|registro)(?: [,:])?
    for (?:future reference|the record|your records)(?: [,:])?
    (?:i want you to )?(?:remember|(?:do not|never) forget)(?: this)?(?: that| :|(?: ,)?(?= {_ABOUT} ))
    (?:keep|bear) in mind(?: that| :| ,)?|(?:make a note|save this|write this down)(?: that| :)
    (?:note that|you should know(?: that)?|so you know ,|fyi(?: [,:])?)(?= (?:i|my|our|we) )
""")
_NOTE_LEAD = Phrase(r"ah|oh|ok|e|and|also|please|por favor|so|just|btw|se|mas|but|(?:can|could) you|[,:.!-]")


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
