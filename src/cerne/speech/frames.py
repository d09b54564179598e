"""Every way of stating an attribute, as one table of patterns: the attribute's own, and those that its nouns fill."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from cerne.errors import ConfigError
from cerne.speech import values
from cerne.speech.claim import Attribute
from cerne.speech.letters import any_of
from cerne.speech.lexicon import FUNCTION_WORDS
from cerne.speech.sentence import Phrase, Row, Sentence, Span
from cerne.speech.sieve import Sieve
from cerne.speech.traits import TRAITS, Trait
from cerne.speech.values import Reader

_MY = "(?:meu|minha|meus|minhas|nosso|nossa|my|our)"
_NEW = "(?:novo|nova|atual|certo|certa|correto|correta|new|current|correct|right|updated|real|actual)"
_KIND = any_of(f"""
    {_NEW}, pessoal, principal, comercial, d[eo] trabalho, (?:de|para) contato, de cadastro, preferid[oa], completo,
    personal, main, primary, preferred, best, work
""")
_IS = any_of("eh?, sao, is, are, should be, :, =, (?:mudou|passou) para, passou a ser, (?:has )?changed to")
_CHANGED = any_of("troquei, mudei, alterei, atualizei, changed, updated, switched")
_CHANGE = any_of("(?:atualiz|alter|mud|troc|corrig)(?:a|e|ar|ir), troque, corrija, update, change, set, correct")
_TAKE_DOWN = any_of("anot[ae](?: ai)?, segue, salv[ae], cadastr[ae], use, usa, here is, save, note, es[st]e eh? o")

# "NOUN" stands for the attribute's nouns, with any word that qualifies them.
_STATED = rf"""
    {_MY} NOUN(?: ,)? {_IS}(?: (?:esse|este|essa|esta|o seguinte|this) :| :| no dia| dia| em| on)?
    (?:{_CHANGED}|{_CHANGE}) (?:de |[oa] )?(?:{_MY} )?NOUN (?:(?:de|d[oa]|from) (?:\S+ ){{1,4}})?(?:para|to)
    {_TAKE_DOWN} (?:[oa] )?(?:{_MY} NOUN|NOUN {_NEW}|{_NEW} NOUN)(?: [:,-])?
    (?:^|(?<=[.,;] ))NOUN :|(?:correcao|corrigindo|correction)(?: [,:])? (?:o|a|the) NOUN {_IS}
    (?:^|(?<=, )|(?:o|a|the) )(?:{_NEW} NOUN|NOUN {_NEW}) {_IS}
"""
_IN_USE = """
    (?:uso|estou usando|passei a usar|i use|i am using) (?:o |the |ess[ea] |this )?NOUN(?: :)?
    (?:use|usa) (?:this|es[st]e) NOUN(?: instead| aqui)? :
"""
_IN_PASSING = rf"{_MY} NOUN(?: [,(-])?"
_TO_BE_REPLACED = rf"""
    {_CHANGED} (?:de |[oa] )?(?:{_MY} )?NOUN|(?:{_CHANGE}|errei|misspelled|mistyped) (?:[oa] )?(?:{_MY} )?NOUN
    {_MY} NOUN (?:mudou|era|antigo|(?:has )?changed|was|used to be|(?:esta|estava|is) (?:errad[oa]|wrong))
    (?:got|have|tenho|estou com|estou de) (?:a |uma? )?(?:{_NEW} NOUN|NOUN {_NEW})
    {_MY} NOUN eh? outr[oa]
    (?:passei a usar|uso|estou usando|estou com|criei|i use|i am using) (?:outr[oa]|another|a different) NOUN
    (?:my old|wrong) NOUN|NOUN (?:errad[oa]|antig[oa]|anterior)
"""
_ASKED = r"""
    (?:seu|sua|your|teu|tua|melhor|best) (?:\S+ )?NOUN(?! d[oa] )
    (?:qual|(?:inform|confirm|pass)[ae]r?|and|e)(?: eh?)?(?: [oa]| the)? NOUN(?= (?:[?,.:] |$|e |and |para |por ))
"""
_ASKED_NUMBER = r"""
    (?:numero|codigo) d[oae] (?:seu |sua )?NOUN|NOUN (?:number|id|code)|(?:qual|which)(?: eh?)?(?: o)? NOUN
"""
_BEFORE_A_VALUE = Phrase("o|a|the|an|um|uma|#|numero|number|plano")
_KNOWN_BY_SHAPE = (values.email, values.phone, values.postal_code, values.document, values.code)


@dataclass(frozen=True)
class Frame:
    trait: Trait
    read: Reader | None
    """None where the words themselves say that no value holds."""
    ends: bool = False
    presupposes: bool = False
    """Whether it states its value even inside a question."""
    awaits: bool = False
    """Whether the value comes later: "I changed my e-mail. Now it's ..."."""


class Frames:
    def __init__(self, traits: list[Trait]) -> None:
        self.traits = {trait.name: trait for trait in traits}
        personal = (trait for trait in traits if trait.nouns and trait.single)
        self._nouns = Sieve((any_of(trait.nouns), trait) for trait in personal)
        self._statements = Sieve(entry for trait in traits for entry in _frames_of(trait))
        self._questions = Sieve((asked, trait) for trait in traits if (asked := _questions_about(trait)))

    def matches(self, skeleton: Row) -> list[tuple[Frame, re.Match[str]]]:
        """In the order of the sentence."""
        candidates = self._statements.candidates(skeleton.words)
        found = [(frame, match) for phrase, frame in candidates for match in phrase.regex.finditer(skeleton.line)]
        return sorted(found, key=lambda pair: pair[1].start())

    def named_in(self, row: Row, within: Span | None = None) -> list[tuple[Trait, Span]]:
        """The single-valued attributes that are mentioned by their nouns."""
        candidates = self._nouns.candidates(row.words)
        return [(trait, span) for phrase, trait in candidates if (span := row.find(phrase, *within or ()))]

    def asked_for(self, question: Row) -> list[Trait]:
        candidates = self._questions.candidates(question.words)
        found = [(span, trait) for phrase, trait in candidates if (span := question.find(phrase))]
        return list({trait.name: trait for _, trait in sorted(found, key=lambda pair: pair[0].start)}.values())


@lru_cache(maxsize=16)
def frames_for(attributes: tuple[Attribute, ...]) -> Frames:
    """A team's attribute that has a built-in one's name adds to it."""
    traits = {trait.name: trait for trait in TRAITS}
    for attribute in attributes:
        traits[attribute.name] = _declared(attribute, traits.get(attribute.name))
    return Frames(list(traits.values()))


def _frames_of(trait: Trait) -> Iterator[tuple[str, Frame]]:
    noun = f"(?:{_KIND} )?{any_of(trait.nouns)}(?: {_KIND})?"
    yield trait.said, Frame(trait, trait.read)
    yield trait.changed, Frame(trait, trait.read, awaits=True)
    yield trait.denied, Frame(trait, None)
    yield from ((pattern, Frame(trait, read)) for read, pattern in trait.said_if.items())
    yield from ((pattern, Frame(trait, read, ends=True)) for read, pattern in trait.ended.items())
    if trait.presupposed:
        yield noun, Frame(trait, trait.read, presupposes=True)
    elif trait.nouns:
        yield _STATED.replace("NOUN", noun), Frame(trait, trait.read)
        yield _TO_BE_REPLACED.replace("NOUN", noun), Frame(trait, trait.read, awaits=True)
        if trait.read in _KNOWN_BY_SHAPE:
            yield _IN_USE.replace("NOUN", noun), Frame(trait, trait.read)
            yield _IN_PASSING.replace("NOUN", noun), Frame(trait, trait.read, presupposes=True)


def _questions_about(trait: Trait) -> str:
    by_noun = (_ASKED_NUMBER if trait.presupposed else _ASKED).replace("NOUN", any_of(trait.nouns))
    return (by_noun if trait.nouns else "") + trait.asked


def _declared(attribute: Attribute, built_in: Trait | None) -> Trait:
    label = attribute.label or attribute.name.replace("_", " ")
    cues = [_skeleton_of(cue) for cue in attribute.cues or (label, attribute.name.replace("_", " "))]
    leads = [cue for cue in cues if len(cue) > 1 and (cue[-1] in FUNCTION_WORDS or cue[0] == "i")]
    nouns = ", ".join(" ".join(map(re.escape, cue)) for cue in cues if cue and cue not in leads)
    said = [" ".join(map(re.escape, cue)) for cue in leads]
    if nouns and attribute.pattern:
        said.append(rf"(?<!his )(?<!her )(?<!seu )(?<!sua )(?<!your ){any_of(nouns)}(?: {_IS})?")
    elif nouns:
        said.append(rf"^(?:[oa]|the) {any_of(nouns)} {_IS}")
    trait = built_in or Trait(attribute.name, (label, label), values.words_of)
    if attribute.pattern:  # the pattern tells a value from anything else, so it replaces every reader
        said += trait.said_if.values()
        trait = replace(trait, read=_matching(attribute), said_if={})
    return replace(
        trait,
        labels=(label, label) if attribute.label else trait.labels,
        single=attribute.single,
        nouns=", ".join(filter(None, (nouns, trait.nouns))),
        said="\n".join([*said, trait.said]),
    )


def _skeleton_of(cue: str) -> list[str]:
    row = Sentence(cue, "en").skeleton[0].words
    start = 1 if len(row) > 1 and re.fullmatch(_MY, row[0]) else 0
    return row[start : -1 if len(row) > start + 1 and row[-1] in ("eh", "is", ":") else None]


def _matching(attribute: Attribute) -> Reader:
    try:
        shape = re.compile(attribute.pattern or "", re.IGNORECASE)
    except re.error as error:
        raise ConfigError(f"The pattern of the attribute '{attribute.name}' is not valid: {error}.") from None

    def read(sentence: Sentence, at: int) -> Span | None:
        for start in range(at, min(sentence.skip(_BEFORE_A_VALUE, at) + 1, len(sentence))):
            if (match := shape.match(sentence.text, sentence.places[start][0])) and match[0]:
                low, high = match.span(1 if shape.groups and match[1] else 0)
                inside = [place for place, (begins, ends) in enumerate(sentence.places) if begins < high and ends > low]
                if inside and sentence.places[inside[-1]][1] <= match.end():
                    return Span(inside[0], inside[-1] + 1)
        return None

    return read
