"""Signs that the talk is of someone other than the user. One phone number often speaks for a whole family."""

from cerne.speech import lexicon
from cerne.speech.letters import any_of, words
from cerne.speech.sentence import Phrase, Sentence
from cerne.speech.talk import language_of

PERSON = any_of("""
    maes?, pais?, mamae, papai, filh(?:inh)?[oa]s?, marido, espos[oa], mulher, namorad[oa], noiv[oa], companheir[oa],
    irmao?s?, avos?, vo(?:vo)?, net[oa]s?, ti[oa], prim[oa], sobrinh[oa], sogr[oa], cunhad[oa], genro, nora, entead[oa],
    afilhad[oa], amig[oa], vizinh[oa], colega, chefe, patrao?, patroa, soci[oa], bebe, criancas?, menin[oa]s?, cacula,
    dependentes?, funcionari[oa], (?:flat|room|house)mate, employee,
    mother, mom, mum, father, dad, parents?, sons?, daughters?, husband, wife, partner, fiancee?,
    (?:boy|girl)?friend, brother, sister, grand\\w+, nan, aunt, uncle, cousin, niece, nephew, \\w+-in-law, neighbou?r,
    colleague, boss, baby, kids?, child(?:ren)?, boy, girl
""")
MENTION = Phrase(f"""
    (?<!oi )(?<!ola )(?<!obrigada )(?<!valeu ){PERSON}(?:'s)?
    (?:meu|minha|my|seu|sua|your) (?:{lexicon.PETS}|{lexicon.JOBS})
""")
_PRONOUN = Phrase(r"""
    d?el[ea]s?|he|she|his|her|him|their|(?:[oa]|the) (?!senhora? |sra? )\S+(?: one)? (?:, )?(?:tem|possui|have)
""")
_BEFORE_A_NAME = words("o a do da para does is for")
_NO_NAMES = words("sr sra senhor senhora i whatsapp email pix")


def names_a_person(sentence: Sentence) -> bool:
    return bool(sentence.find(MENTION))


def are_mentioned(text: str) -> bool:
    return names_a_person(Sentence(text, language_of(text) or "pt"))


def may_refer_to_another(sentence: Sentence) -> bool:
    """By a pronoun, a subject of its own or a name: "e a Laura, tem alergia?"."""
    return bool(sentence.find(_PRONOUN)) or any(
        sentence.word(at - 1) in _BEFORE_A_NAME or sentence.word(at).endswith("'s")
        for at in range(len(sentence))
        if sentence.written(at).partition("'")[0].istitle() and sentence.word(at) not in _NO_NAMES
    )
