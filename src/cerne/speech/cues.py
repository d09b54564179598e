"""Words with which people take back what they said. They can end a fact, and never state one."""

import re

from cerne.speech import mood
from cerne.speech.others import PERSON
from cerne.speech.sentence import Phrase, Sentence, Span

SLIP = Phrase(r"""
    errei|me (?:enganei|confundi|equivoquei)|confundi|inverti|quis dizer|corrigindo|correcao
    [oa] (?:cert|corret)[oa] eh?
    (?:passei|digitei|escrevi|mandei|enviei|falei|informei|coloquei|dei|disse) (?:[^ ,]+ ){0,4}(?:errad|trocad)[oa]
    ^(?:\S+ , )?(?:(?:isso )?(?:esta|saiu|foi|ficou) )?errado|faltou (?:um|o) (?:digito|numero)|desisti(?= [,.!] | $)
    nao (?:sou|tenho) mais(?= [,.!] | $)|(?:nao era|was not an) (?:alergia|allergy)|not allergic after all
    typo|my (?:mistake|bad)|i meant|mistyped|misspel(?:led|t)|^correction|(?:scratch|ignore|forget) that(?= [,.!] | $)
    ^(?:\S+ , )?(?:that|it) (?:is|was) (?:wrong|incorrect)|^not anymore
    (?:i|^\S+) (?:gave|typed|sent|told|put|wrote|got) (?:[^ ,]+ ){0,4}wrong|^(?:\S+ , |\S+ )?wrong
""")
NOT_MINE = Phrase(rf"""
    (?:^|(?:ess[ea]|isso|aquel[ea]|passei|mandei|verdade) (?:\S+ ){{0,5}})(?:eh?|era) d[oa] (?:meu |minha )?{PERSON}
    passei [oa] d[oa] (?:meu|minha)|nao (?:eh?|era) (?:[oa] )?(?:meu|minha)(?= [,.!] | $)|not mine
    (?:that|it) (?:\S+ )?(?:is|was) (?:actually )?my {PERSON}'s|quem tem (?:\S+ ){{0,3}}eh?|nao sou eu|not me
""")
CHANGE = Phrase(r"""
    mud(?:ei|ou|amos|aram)|troc(?:ou|amos)|troquei|alterei|perdi|cancelei|vendi|agora (?:eh?|uso)|roubaram|clonaram
    desat(?:iv|ualiz)\w+|(?:eh?|era) (?:\S+ ){0,2}antig[oa]|nao (?:eh?|uso|tenho|existe|acesso|vale|funciona) mais
    apag(?:a|ar|ue)|exclu(?:a|i|ir)|remov(?:a|er?)|tirar?|esquec[ae]|ignor[ae]|desconsider[ae]|delete|forget|scrap
    changed|moved|switched|lost|sold|stolen|hacked|bounc(?:es|ed|ing)|outdated|is (?:my |an |the )?old|now it is
    no longer|not (?:use|have)(?= (?:\S+ ){1,3}anymore)|(?:tenho|estou com|estou de) (?:um )?\S+ novo
    (?:have|got) a new|(?:(?<!de )nov[oa]|new|instead)(?=.{0,80}(?:\d{3}|@))
""")
SECOND_THOUGHT = Phrase(r"""
    desculp[ae]|perdao|foi mal|op+s|opa|eita|na verdade|alias|digo|quer dizer|ou melhor|^nao|sorry|w?h?oops|actually
    i mean|wait|^no|should be|make that|(?:,|e|and) (?:nao|not) \S+(?= [.!] | $)|na real|(?<=\d )(?:nao|not) \d+
    ^\S+(?= $| , (?:com|with) )
""")
NOW = Phrase("agora|now")
DENIAL = Phrase("(?:nao (?:eh|e|era)|(?:it|that) (?:is|was) not)(?: [oa])?")
ENDING = Phrase("""
    morreu|faleceu|troquei|vendi|vendemos|larguei|deixei|terminei|me separei|parei|cancelei|desisti
    nao (?:(?:sou|tenho|uso|estou|moro|me cham[ae]) )?mais
    died|passed away|we lost|tirar?|swapped|traded|sold|quit|broke up|split up|cancell?ed|no longer|any ?more
""")
ADDITION = Phrase("tambem|outr[oa]|segundo|also|too|as well|another|second")
MOVED_HOUSE = Phrase("""
    me mudei|nos mudamos|(?:mudei|mudamos) de (?:casa|cidade|estado|apartamento|bairro)|nao moro mais
    (?:i|we)(?: have)?(?: just)? (?:moved|relocated)(?= (?:[,.!] |$|house |last |recently ))
""")
MOVED = Phrase("""
    (?:mudei|mudamos|a gente (?:se )?mudou)(?! (?:[oa]s?|de|meu|minha|tudo|isso) )
    (?:fui|fomos|a gente foi) embora para|(?:i|we)(?: have)?(?: just)? moved(?= (?:to|out|away|back) )
""")
SPELLING = re.compile(
    r"(?i)\b(?:com|sem|with) (?:dois |um |an? |two )?([b-df-np-z]|(?-i:[AEIOU]))\1?(?=$|[,.!]| n[oa] )|corretor"
)
A_YEAR = Phrase(r"(?:^|(?<=, )|eh? |is |meant )(?:de |em )?(?:19\d\d|20[01]\d)(?= (?:[,.!] |$))")


def meant(message: Sentence, cues: Phrase) -> Span | None:
    """The first cue that is not denied, supposed, asked or reported."""
    at = 0
    while cue := message.find(cues, at):
        before = range(max(message.clause(cue.start).start, cue.start - 2), cue.start)
        is_denied = any(map(message.is_negation, before)) and message.word(cue.start) not in ("anymore", "any")
        is_unsure = any(test(message, cue.start) for test in (mood.is_supposed, mood.is_asked, mood.is_reported))
        if not (is_denied or is_unsure):
            return cue
        at = cue.end
    return None
