"""A message that seems to correct a fact. The old value ends, even where the new one cannot be read."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher

from cerne.speech import mood, others, values
from cerne.speech.claim import Claim
from cerne.speech.facts import FOR_A_WHILE, resumed
from cerne.speech.frames import Frames
from cerne.speech.letters import fold
from cerne.speech.lexicon import FUNCTION_WORDS
from cerne.speech.sentence import Phrase, Sentence, Span
from cerne.speech.traits import Trait

Recent = Callable[[], list[list[Claim]]]
"""The facts in each of the user's last messages, the newest first. Reading them waits until they are needed."""

_SLIP = Phrase(rf"""
    errei|me (?:enganei|confundi|equivoquei)|confundi|inverti|quis dizer|corrigindo|correcao|[oa] (?:cert|corret)[oa] eh?
    (?:passei|digitei|escrevi|mandei|enviei|falei|informei|coloquei|botei|dei|disse) (?:[^ ,]+ ){{0,4}}(?:errad|trocad)[oa]
    ^(?:\S+ , )?(?:(?:isso )?(?:esta|saiu|foi|ficou) )?errado|faltou (?:um|o) (?:digito|numero)|typo|my (?:mistake|bad)
    i meant|mistyped|misspel(?:led|t)|^correction|(?:scratch|ignore|forget) that(?= [,.!] | $)
    desisti(?= [,.!] | $)|^(?:\S+ , )?(?:that|it) (?:is|was) (?:wrong|incorrect)
    (?:i|^\S+) (?:gave|typed|sent|told|put|wrote|got) (?:[^ ,]+ ){{0,4}}wrong|^(?:\S+ , |\S+ )?wrong
    nao (?:sou|tenho) mais(?= [,.!] | $)|^not anymore|(?:nao era|was not an) (?:alergia|allergy)|not allergic after all
""")
_NOT_MINE = Phrase(rf"""
    (?:ess[ea]|isso|aquel[ea]|passei|mandei|na verdade) (?:\S+ ){{0,5}}(?:eh?|era) d[oa] (?:meu |minha )?{others.PERSON}
    passei [oa] d[oa] (?:meu|minha)|nao (?:eh?|era) (?:[oa] )?(?:meu|minha)(?= [,.!] | $)|not mine
    (?:that|it) (?:\S+ )?(?:is|was) (?:actually )?my {others.PERSON}'s|quem tem (?:\S+ ){{0,3}}eh?|nao sou eu|not me
""")
_CHANGE = Phrase(r"""
    mud(?:ei|ou|amos|aram)|troc(?:ou|amos)|troquei|alterei|perdi|cancelei|vendi|agora (?:eh?|uso)|roubaram|clonaram
    desat(?:iv|ualiz)\w+|(?:eh?|era) (?:\S+ ){0,2}antig[oa]|nao (?:eh?|uso|tenho|existe|acesso|vale|funciona) mais
    apag(?:a|ar|ue)|exclu(?:a|i|ir)|remov(?:a|er?)|tirar?|esquec[ae]|ignor[ae]|desconsider[ae]|delete|forget|scrap
    changed|moved|switched|lost|sold|stolen|hacked|bounc(?:es|ed|ing)|outdated|is (?:my |an |the )?old|now it is
    no longer|not (?:use|have)(?= (?:\S+ ){1,3}anymore)|(?:tenho|estou com|estou de) (?:um )?\S+ novo|(?:have|got) a new
    (?:(?<!de )nov[oa]|new|instead)(?=.*(?:\d{3}|@))
""")
_SECOND_THOUGHT = Phrase("""
    desculp[ae]|perdao|foi mal|op+s|opa|eita|na verdade|alias|digo|quer dizer|ou melhor|^nao|sorry|w?h?oops|actually
    i mean|wait|^no|should be|make that|(?:,|e|and) (?:nao|not) \\S+(?= [.!] | $)
""")
_DENIAL = Phrase("(?:nao (?:eh|e|era)|(?:it|that) (?:is|was) not)(?: [oa])?")
_ENDING = Phrase("""
    morreu|faleceu|vendi|vendemos|larguei|deixei|terminei|me separei|parei|cancelei|desisti
    nao (?:(?:sou|tenho|uso|estou|moro|me cham[ae]) )?mais
    died|passed away|sold|quit|broke up|split up|cancell?ed|no longer|anymore
""")
_OTHER_SUBJECT = Phrase("o|a|the|voces?|you|el[ea]s?|he|she|they")
_ADDITION = Phrase("tambem|outr[oa]|segundo|also|too|as well|another|second")
_GIVING = Phrase("passei|informei|digitei|gave|typed|told")
_SPEAKER = Phrase(r"meu|minha|my|i|\w+ei|perdi|uso|moro|mudamos")
_OWNED = Phrase("(?:meu|minha|my|d?aquel[ea]|d?ess[ea]|that|(?:mudei|troquei) de)(?: (?:nov[oa]|antig[oa]|new|old))? $")
_WHOSE = Phrase("(?:do|da|of)(?! (?:meu )?(?:cadastro|sistema|conta) )|de voces")
_NOT_OWNED = Phrase(r"(?:seu|sua|your)(?: \S+)? $")
_MOVED_HOUSE = Phrase("""
    me mudei|nos mudamos|(?:mudei|mudamos) de (?:casa|cidade|estado|apartamento|bairro)|nao moro mais
    (?:i|we)(?: have)?(?: just)? (?:moved|relocated)(?= (?:[,.!] |$|house |last |recently ))
""")
_MOVED = Phrase("""
    (?:mudei|mudamos|a gente (?:se )?mudou)(?! (?:[oa]s?|de|meu|minha|tudo|isso) )|(?:fui|fomos|a gente foi) embora para
    (?:i|we)(?: have)?(?: just)? moved(?= (?:to|out|away|back) )
""")
_SPELLING = re.compile(r"(?i)\b(?:com|sem|with) (?:dois |um |an? |two )?([b-df-np-z])\1?(?=$|[,.!]| n[oa] )|corretor")
_YEAR = Phrase(r"(?:^|(?<=, )|eh? |is |meant )(?:de |em )?(?:19\d\d|20[01]\d)(?= (?:[,.!] |$))")
_HOME = ("city", "address", "postal_code")
_UNMEANT = (mood.is_supposed, mood.is_asked, mood.is_reported)
_SHUNNED = ("allergy", "intolerance", "avoids", "dislike", "condition")
"""To have stopped taking a medicine does not end the allergy to it."""
_IDENTIFIER = re.compile(r"\b[\w.+-]{1,64}@[\w.-]{1,64}|\d[\d ./()-]{4,20}\d")
_ALIKE, _RETYPED = 0.65, 0.8
_LONGEST = 60
"""In words. A correction is brief, and a longer message mentions much that it does not correct."""


def corrections_in(sentences: list[Sentence], stated: list[Claim], frames: Frames, recent: Recent) -> list[Claim]:
    """`stated` is what the sentences were understood to say. Those attributes need nothing more."""
    if sum(map(len, sentences)) > _LONGEST:
        return []
    message = Sentence(" ".join(sentence.text for sentence in sentences), sentences[0].language)
    settled = {claim.attribute for claim in stated if claim.kind != "instruction"}
    found = _ended(message, frames, recent)
    traits = {trait.name: trait for trait in _concerned(message, frames, recent)}
    found += [claim for trait in traits.values() for claim in _replaced(message, sentences, trait)]
    if not (traits or settled or message.find(_ADDITION)):
        found += _taken_back(message, frames, recent)
    if _has_moved(message, settled, recent):
        has_a_street = _holds(message, frames.traits["address"])  # which may be in the same city
        found += [_doubt(message, frames.traits[name]) for name in _HOME if name != "city" or not has_a_street]
    read = {claim.attribute for claim in found if claim.kind == "fact"}
    wanted = (claim for claim in dict.fromkeys(found) if claim.kind == "fact" or claim.attribute not in read)
    return [claim for claim in wanted if claim.attribute not in settled]


def _has_moved(message: Sentence, settled: set[str], recent: Recent) -> bool:
    """A bare "mudei" is of a home when it comes with a city, or soon after one."""
    if not (cue := _cue(message, _MOVED_HOUSE) or _cue(message, _MOVED)):
        return False
    if message.after(_MOVED_HOUSE, cue.start) or "city" in settled:
        return True
    return not settled and any(claim.attribute in _HOME for claims in recent() for claim in claims)


def _cue(message: Sentence, cues: Phrase) -> Span | None:
    """The first that is meant, rather than denied, supposed, asked or reported."""
    at = 0
    while cue := message.find(cues, at):
        before = range(max(message.clause(cue.start).start, cue.start - 2), cue.start)
        is_denied = any(map(message.is_negation, before)) and message.word(cue.start) != "anymore"
        if not (is_denied or any(test(message, cue.start) for test in _UNMEANT)):
            return cue
        at = cue.end
    return None


def _is_of_another(message: Sentence, cue: Span) -> bool:
    return bool(message.find(others.MENTION, *message.clause(cue.start))) and not message.find(_NOT_MINE)


def _slip(message: Sentence) -> Span | None:
    return _cue(message, _SLIP) or message.find(_NOT_MINE)


def _concerned(message: Sentence, frames: Frames, recent: Recent) -> Iterator[Trait]:
    """The attributes that a correction names as the user's own, or of which it holds an unmistakable value."""
    slip = _slip(message)
    if not (cue := slip or _cue(message, _CHANGE)) or message.find(FOR_A_WHILE) or _is_of_another(message, cue):
        return
    clause = message.clause(cue.start)
    for trait, noun in frames.named_in(message):
        is_anothers = message.after(_WHOSE, noun.end) or message.find(_NOT_OWNED, 0, noun.start)
        is_owned = clause.start <= noun.start < clause.end and (
            message.find(_OWNED, 0, noun.start) or (slip and (message.find(_GIVING) or _was_given(trait, recent)))
        )
        if not is_anothers and (is_owned or _holds(message, trait)):
            yield trait
    if not message.find(_OTHER_SUBJECT, clause.start, cue.start - 1):
        for trait in (frames.traits[name] for name in ("email", "phone", "address")):
            is_telling = trait.name != "phone" and (slip or message.find(_SPEAKER, *clause))  # digits may be anything
            if _holds(message, trait) and (is_telling or _was_given(trait, recent)):
                yield trait


def _holds(message: Sentence, trait: Trait) -> bool:
    return trait.read in values.SHAPES and any(trait.read(message, at) for at in range(len(message)))


def _was_given(trait: Trait, recent: Recent) -> bool:
    return any(claim.attribute == trait.name for claims in recent() for claim in claims)


def _replaced(message: Sentence, sentences: list[Sentence], trait: Trait) -> list[Claim]:
    if message.find(_ADDITION) and not _slip(message):
        return []
    is_readable = trait.read in values.SHAPES and not (message.find(_NOT_MINE) or others.names_a_person(message))
    new = [found.claim for each in sentences for found in resumed(each, trait, 0)] if is_readable else []
    return new or [_doubt(message, trait)]


def _ended(message: Sentence, frames: Frames, recent: Recent) -> list[Claim]:
    """A recent value that is denied ("não é dipirona"), or is in one clause with words that end it ("vendi o Onix")."""
    meant: list[Claim] = []
    if cue := _cue(message, _DENIAL):
        denied = {message.word(cue.end)}
        meant += (old for claims in recent() for old in claims if denied & _words_in(old.value))
    if cue := _cue(message, _ENDING):
        clause = set(message.words[slice(*message.clause(cue.start))])
        mentioned = (old for claims in recent() for old in claims if clause & _words_in(old.value))
        meant += (old for old in mentioned if old.attribute not in _SHUNNED)
    return _doubts(message, frames, meant)


def _taken_back(message: Sentence, frames: Frames, recent: Recent) -> list[Claim]:
    """With no attribute named: a recent value that the message resembles or, after a slip, what was said last."""
    slip = _slip(message)
    if others.names_a_person(message) and (not slip or _is_of_another(message, slip)):
        return []
    if _SPELLING.search(message.text) and _was_given(frames.traits["name"], lambda: recent()[:2]):
        return [_doubt(message, frames.traits["name"])]
    if not (slip or "*" in message.text or message.find(_SECOND_THOUGHT)):
        return _doubts(message, frames, _retyped(message, recent))
    offered = _offered(message)
    alike = ([old for old in claims if _resembles(offered, old.value)] for claims in recent()[: None if slip else 2])
    meant = next(filter(None, alike), [])
    if slip and not meant:
        if message.find(_YEAR):
            return [_doubt(message, frames.traits["birthday"])]
        last = (old for claims in recent()[:1] for old in claims)
        meant = [old for old in last if _has_digits(old.value) or not _has_digits(message.text)]
    return _doubts(message, frames, meant)


def _retyped(message: Sentence, recent: Recent) -> list[Claim]:
    """An identifier typed again, all but the same, needs no word of apology."""
    typed = [_bare(found) for found in _IDENTIFIER.findall(message.text)]
    held = (old for claims in (recent()[:2] if typed else ()) for old in claims if old.single)
    return [old for old in held if any(_RETYPED < _likeness(_bare(old.value), new) < 1 for new in typed)]


def _bare(value: str) -> str:
    return re.sub(r"[^\w@]", "", fold(value))


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old[:80], new[:80]).ratio()


def _doubts(message: Sentence, frames: Frames, meant: list[Claim]) -> list[Claim]:
    return [_doubt(message, frames.traits[old.attribute], old) for old in meant if old.attribute in frames.traits]


def _offered(message: Sentence) -> set[str]:
    """The words that could be a new value: numbers other than hours, names, and what follows "is"."""
    places = (
        at
        for at, word in enumerate(message.words)
        if (_has_digits(word) and message.word(at - 1) not in ("as", "at", "dia"))
        or "@" in word
        or (at > 0 and message.is_capitalised(at))
        or message.word(at - 1) in ("eh", "e", "is", "meant", "digo")
        or "*" in message.text
    )
    return _words_in(" ".join(message.word(at) for at in places))


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"\w{2,80}", fold(text))) - FUNCTION_WORDS


def _resembles(offered: set[str], value: str) -> bool:
    old = _words_in(value) | _words_in("".join(filter(str.isdigit, value)))
    return any(_are_alike(one, other) for one in old for other in offered - old)


def _are_alike(old: str, new: str) -> bool:
    return (old.isdigit() and new.isdigit() and len(old) == len(new)) or SequenceMatcher(
        None, old, new
    ).ratio() > _ALIKE


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _doubt(message: Sentence, trait: Trait, old: Claim | None = None) -> Claim:
    """Of several values, such as allergies, only the one that was meant ends."""
    english = message.language == "en"
    label = old.text.partition(":")[0] if old else trait.labels[english]
    value = old.value if old and not trait.single else ""
    text = f"{label}: {'corrected' if english else 'corrigido'}"
    return Claim("retraction", trait.name, value, text, "", trait.single)
