"""Whether the user means a stretch of a sentence, rather than asks it, supposes it or reports another's words."""

from cerne.speech.letters import words
from cerne.speech.sentence import PAUSES, Phrase, Sentence

_INTERROGATIVE = Phrase("""
    qual|quais|quando|quanto|quantos|onde|cade|quem|o que|por que|como(?= (?:faco|eu faco|posso|funciona|fica|eh?) )
    sera|voces?|tem como|da para|podem?|poderia|posso|consegue|what|which|when|where|who|why|how|any
    (?:can|could|would|will|do|does|did|is|are|am|should|may|have) (?:you|i|we|it|there|that|this|my|the)
    tudo (?:bem|bom|certo|joia)(?= \\?)
""")
_UNMARKED_QUESTION = Phrase("""
    sera que|^(?:do|am|did|should|can|could) (?:i|we)|^(?:is|was) my|^(?:qual|quais|what|which|why|where|onde)
""")
_SEEKS_CONFIRMATION = Phrase(r", (?:ne|certo|correto|nao eh?|right|correct|is not it) \?")
_REASON = Phrase("porque|pois|ja que|visto que|sendo que|since|because|given that|considering|as")

_CONDITION = Phrase("""
    if|unless|whether|in case|when|once|until|before|maybe|perhaps|hope|hopefully|wish|doubt|not sure|not think|not say
    not true|dream(?:t|ed)?|(?<!-)se(?! chama| mudou| mudaram)|(?<!no )(?<!meu )caso|quando|talvez|quem sabe|quase
    almost|nearly|tomara|quem dera|duvido|sonhei|nao (?:acho|disse|falei|eh? verdade)
""")
_HEDGE = Phrase("think|guess|suspect|probably|acho|acredito|suspeito|provavelmente")
MAKE_BELIEVE = Phrase("""
    suppose|supposing|(?<!can )(?<!i )imagine|pretend|assume|assuming|hypothetically|let us say|^say|what if|role-?play
    act as|in (?:the|this|my) (?:story|game|novel|dream)|suponha|supondo|vamos supor|digamos|imagin[ae] (?:que|se)
    finja|finge|faz de conta|faca de conta|hipoteticamente|^e se|no (?:jogo|meu sonho)
""")
_OTHERS_WORDS = Phrase(r"""
    (?<!i )(?<!already )(?:said|told(?: me)?|wrote)|says|saying|thinks|claims|(?:you|they|people) (?:think|say)
    tells me|shows|states|reads|(?<!eu )(?<!ja )(?<!como )(?<!te )(?<!^)disse|diz|dizem|dizendo|disseram|falou|falaram
    (?:pediu para|mandou) (?:avisar|dizer|falar)|asked me to (?:say|tell)
    escreveu|acha|acham|pensa|consta|mostra que|translate|tradu[zc][ai]?r?|how do you say
    (?:write|escreva|crie|create) (?:an?|uma?) (?:\S+ )?(?:story|poem|song|sentence|historia|poema|frase|conto)
    como (?:se )?(?:fala|escreve)|(?:certo|correto) (?:escrever|dizer|falar)|corri[jg][ae] para mim|licao|homework
    copiei|encaminh(?:o|ei|ando)|fa(?:z|ca) uma? (?:texto|frase|redacao)|(?:text|message|email) from
    (?:the|a) (?:sentence|phrase|frase)|my character|meu personagem|(?:the|their|his|her) (?:motto|slogan)
""")
_CONTRAST = Phrase("but|mas|porem|so que|actually|na verdade|, (?:e eu|and i)")
JOKE = Phrase("""
    (?:just |only )kidding|^kidding|jk|(?:^|(?<=, )|eh )brincadeira|estou brincando|so que nao(?= [.!]| $)|sqn
""")
_LAUGH = Phrase("k{2,}|(?:rs)+|(?:h[aeu]){2,}h?|lol|lmao")
_OTHER_SUBJECTS = words("he she they you it who that my our the his her their")


def question_start(sentence: Sentence) -> int:
    """Where the asking begins, or the length. "Meu pedido é o 48213, já saiu?" states something first."""
    if "?" not in sentence.words:
        unmarked = sentence.find(_UNMARKED_QUESTION)
        return unmarked.start if unmarked and "," not in sentence.words else len(sentence)
    if confirmation := sentence.find(_SEEKS_CONFIRMATION):
        return sentence.clause(confirmation.start).start
    last_clause = sentence.clause(sentence.words.index("?")).start
    asking = sentence.find(_INTERROGATIVE)
    if not asking or (asking.start > last_clause > 0 and asking.start - last_clause < 3):
        return last_clause
    return asking.start


def is_asked(sentence: Sentence, at: int) -> bool:
    start = question_start(sentence)
    if at < start:
        return False
    reason = sentence.find(_REASON, max(at - 3, start + 1), at)
    return not (reason or (at > start and sentence.word(at - 1) in PAUSES and sentence.word(at) in ("i", "sou")))


def is_supposed(sentence: Sentence, at: int) -> bool:
    return bool(sentence.find(_CONDITION, sentence.clause(at).start, at) or sentence.find(MAKE_BELIEVE, 0, at))


def laughs(sentence: Sentence) -> bool:
    return bool(sentence.find(_LAUGH)) or any(face in sentence.text for face in "😂🤣🙄😜")


def is_hedged(sentence: Sentence, at: int) -> bool:
    return bool(sentence.find(_HEDGE, sentence.clause(at).start, at))


def is_reported(sentence: Sentence, at: int) -> bool:
    report = sentence.find(_OTHERS_WORDS, 0, at)
    return bool(report and not sentence.find(_CONTRAST, report.end, at))


def continues_about_speaker(sentence: Sentence, at: int) -> bool:
    """Whether a verb with no subject of its own ("... and live in Denver") belongs to "I"."""
    for before in range(at - 1, -1, -1):
        word = sentence.word(before)
        if word in ("i", "we") or (word, sentence.word(before + 1)) == ("my", "name"):
            return True
        if word in _OTHER_SUBJECTS:
            return False
    return False
