"""Readers of values. Each is given the place where a value would start, and says which words it takes up, if any."""

import re
from collections.abc import Callable

from cerne.speech import lexicon
from cerne.speech.letters import any_of, words
from cerne.speech.lexicon import FUNCTION_WORDS, GIVEN_NAMES, NOT_EMPLOYERS, NOT_NAMES, NOT_PLACES
from cerne.speech.sentence import PAUSES, QUOTE, Phrase, Sentence, Span

Reader = Callable[[Sentence, int], Span | None]

_ARTICLE = Phrase("o|a|os|as|um|uma|the|an")
_TITLE = Phrase(r"(?:dra?|sra?|mrs?|ms|dona|seu)(?: \.)?")
_PARTICLES = words("de da do dos das del van von of &")
_ADJECTIVE = re.compile(r".{2,}(?:ed|ing|ous|ful|less|ble|ish|ese|ive|ient|ndo|ad[oa]|ly)|.*'s")
_GREETING = Phrase("oi+|oie|ola|opa|alo|^eh? ai|eai|eae|salve|^fala|bom dia|boa tarde|boa noite")
_AFTER_A_NAME = PAUSES | words(
    "and from here again speaking e de da do aqui falando mesmo tudo preciso quero queria gostaria"
)
_CITY, _COUNTRY, _TIER, _JOB = map(Phrase, (lexicon.CITIES, lexicon.COUNTRIES, lexicon.TIERS, lexicon.JOBS))
_STREET = any_of(r"rua, r \., av(?: \.)?, avenida, alameda, travessa, estrada, rodovia, praca, largo, quadra, sq[ns]")
_ROAD = any_of(
    "street, st, avenue, ave, road, rd, lane, ln, drive, dr, boulevard, blvd, way, court, place, terrace, square"
)
_ADDRESS_START = Phrase(rf"{_STREET} (?!de tras|sem )\S+|\d+[a-z]? (?:\S+ ){{1,3}}{_ROAD}")
_ADDRESS_PART = Phrase(r"\S*\d\S*|apto?|ap|apartamento|apartment|bloco|casa|bairro|centro|numero|suite|unit|flat|sala")
_AFTER_AN_ADDRESS = Phrase("""
    e|mas|and|but|agora|now|desde|since|porque|because|nao|not|anymore|last|ha|faz|cep|zip|these days|[!?;(]
""")
_CODE_LEAD = Phrase(r"""
    numero|number|num|n|no|nao(?= [.\d])|sao|are|id|code|codigo|de(?= numero)|eh?|foi|is|o|(?<=eh )a|[#:.°]
    (?:too |tambem |novo )?,(?= (?:(?:o )?(?:numero|number|codigo|#) |[oa] \d{4,}\S* (?:[,.!] |$)))
""")
_UNITS = words("reais dolares dollars unidades units itens items pecas dias days times vezes of more")
_NOT_A_CODE = re.compile(r"\d\d?/\d\d?(?:/\d+)?|\d+(?:st|nd|rd|th|h)|\d+-[a-z]{3,}|.*@.*")
_WHEN = words("yesterday today last earlier instead ontem hoje semana mes")
_LINKS = words("de do da of")
_ENDS_A_THING = PAUSES | words("""
    e ou mas nem porque entao tambem desde demais viu ne agora mais and or but so because too as since anymore though
    now either btw lol
""")


def one_of(pattern: str) -> Reader:
    choices = Phrase(pattern)

    def read(sentence: Sentence, at: int) -> Span | None:
        at = sentence.skip(_ARTICLE, at)
        end = sentence.after(choices, at)
        return Span(at, end) if end else None

    return read


def _is_content(word: str) -> bool:
    return word not in FUNCTION_WORDS and word[0].isalnum()


def _links(sentence: Sentence, at: int) -> bool:
    return sentence.word(at) in _PARTICLES or (sentence.word(at) == "." and len(sentence.word(at - 1)) <= 2)


def _proper(sentence: Sentence, at: int, longest: int = 5) -> Span | None:
    """A run of capitalised words or, in lower case, a short run of words that are not grammar."""
    capitals = sentence.is_capitalised(at) and not sentence.text.isupper()

    def fits(position: int) -> bool:
        word = sentence.word(position)
        if capitals:
            return sentence.is_capitalised(position) and word != "i" and (_is_content(word) or position > at)
        return _is_content(word) and not word[0].isdigit() and word not in ("falando", "speaking")

    end = at
    while fits(end) or (end > at and _links(sentence, end) and fits(end + 1)):
        end += 1
    return Span(at, end) if at < end <= at + longest + capitals else None


def name(sentence: Sentence, at: int) -> Span | None:
    """After words that can only lead to a name: "my name is"."""
    if sentence.word(at) == QUOTE:
        return Span(at, at + 1) if len(sentence.written(at)) < 30 else None
    at = sentence.skip(_TITLE, sentence.skip(_ARTICLE, at) if sentence.language == "pt" else at)
    span, first = _proper(sentence, at), sentence.word(at)
    if not span or first in NOT_NAMES or not first.replace("-", "").replace("'", "").isalpha() or first.endswith("'s"):
        return None
    return span if first in GIVEN_NAMES or sentence.is_capitalised(at) or not _ADJECTIVE.fullmatch(first) else None


def likely_name(sentence: Sentence, at: int) -> Span | None:
    """After words that lead to much else: "I'm", "aqui é o"."""
    span = name(sentence, at)
    if not span or sentence.word(span.end - 1).endswith("'s") or sentence.word(span.start) == QUOTE:
        return None
    first = sentence.word(span.start)
    if first in GIVEN_NAMES:
        is_from = sentence.word(span.start + 1) in _PARTICLES and not sentence.is_capitalised(span.start)
        return Span(span.start, span.start + 1) if is_from else span  # "sou a ana da padaria"
    if (
        _ADJECTIVE.fullmatch(first)
        or sentence.find(_JOB, *span)
        or first in NOT_PLACES
        or sentence.after(_CITY, span.start)
    ):
        return None
    if not all(_is_content(word) or word in _PARTICLES for word in sentence.words[span.start : span.end]):
        return None
    greeted = sentence.word(at) in ("o", "a") and sentence.find(_GREETING, 0, at)
    if not sentence.is_capitalised(span.start):
        span = Span(span.start, span.start + 1)
    return (
        span
        if (greeted or sentence.written(span.start).istitle()) and sentence.word(span.end) in _AFTER_A_NAME
        else None
    )


def country(sentence: Sentence, at: int) -> Span | None:
    at = sentence.skip(_ARTICLE, at)
    end = sentence.after(_COUNTRY, at)
    is_a_city = sentence.word(at - 1) == "em" and sentence.word(at) == "franca"  # the country takes "na"
    return Span(at, end) if end and not is_a_city else None


def place(sentence: Sentence, at: int) -> Span | None:
    start = sentence.skip(_ARTICLE, at)
    span, known = _proper(sentence, start, 4), sentence.after(_CITY, start)
    is_a_kind_of_place = sentence.word(start) in NOT_PLACES and (known or 0) < start + 2  # unlike "Vila Velha"
    if country(sentence, at) or address(sentence, start) or is_a_kind_of_place:
        return None
    if known and not (span and sentence.is_capitalised(start) and span.end > known):
        return Span(start, known)
    has_article = start > at or (sentence.language == "pt" and sentence.word(at - 1) in ("no", "na"))
    is_common_noun = not sentence.is_capitalised(start) and (has_article or not sentence.text[1:].islower())
    return None if is_common_noun or sentence.word(start).endswith("'s") else span


def likely_place(sentence: Sentence, at: int) -> Span | None:
    """After "moved to", which also leads to a plan, a database or the next step."""
    span = place(sentence, at)
    if not span or sentence.after(_CITY, span.start):
        return span
    is_product = (
        sentence.find(_TIER, *span) or sentence.word(span.end)[0].isdigit() or sentence.word(span.end) == "plan"
    )
    return span if span.start == at and _looks_proper(sentence, span) and not is_product else None


def _looks_proper(sentence: Sentence, span: Span) -> bool:
    """Capitalised or, in Portuguese chat, bare: a common noun would have an article, and a verb its ending."""
    if sentence.language == "pt" and sentence.text[1:].islower():
        return not sentence.word(span.start).endswith(("ar", "er", "ir")) and sentence.word(span.start - 1) == "para"
    return sentence.written(span.start).istitle()


def company(sentence: Sentence, at: int) -> Span | None:
    start = sentence.skip(_ARTICLE, at)
    span, capitalised = _proper(sentence, start, 3), sentence.is_capitalised(start)
    if not span or ((known := sentence.after(_CITY, start)) and known >= span.end) or country(sentence, start):
        return None
    if not capitalised and (start > at or sentence.word(start) in NOT_EMPLOYERS):
        return None
    return span


def named_company(sentence: Sentence, at: int) -> Span | None:
    span = company(sentence, at)
    return span if span and sentence.is_capitalised(span.start) and not sentence.find(_TIER, *span) else None


def address(sentence: Sentence, at: int) -> Span | None:
    at = sentence.skip(_ARTICLE, at)
    if not (end := sentence.after(_ADDRESS_START, at)):
        return None
    stop = sentence.find(_AFTER_AN_ADDRESS, end)
    limit = min(stop.start if stop else len(sentence), at + 30)
    end = min(sentence.clause(end - 1).end, limit)
    while end + 1 < limit and (sentence.after(_ADDRESS_PART, end + 1) or place(sentence, end + 1)):
        end = min(max(sentence.clause(end + 1).end, end + 2), limit)
    return Span(at, end)


def shaped(pattern: str) -> Reader:
    """A value known by its characters, such as a telephone number, however many words they make."""
    shape = re.compile(rf"(?:{pattern})(?![\w@]|[-./]\w)")

    def read(sentence: Sentence, at: int) -> Span | None:
        match = shape.match(sentence.text, sentence.places[at][0]) if at < len(sentence) else None
        return Span(at, sum(start < match.end() for start, _ in sentence.places)) if match else None

    return read


def code(sentence: Sentence, at: int) -> Span | None:
    """The number of an order, a ticket or an account."""
    is_set_off = sentence.word(at) in (",", "(") and sentence.word(at + 2) in PAUSES and len(sentence.word(at + 1)) > 4
    at = sentence.skip(_CODE_LEAD, at + is_set_off)
    word, written = sentence.word(at), sentence.written(at)
    digits = sum(map(str.isdigit, word))
    is_locator = len(word) == 6 and written.isupper() and not sentence.text.isupper()
    is_code = digits >= 3 or (len(word) >= 5 and digits > 0) or is_locator
    is_amount = sentence.word(at + 1) in _UNITS or _NOT_A_CODE.fullmatch(word)
    return Span(at, at + 1) if is_code and not is_amount else None


def thing(sentence: Sentence, at: int) -> Span | None:
    """A short noun phrase that ends its clause, or an item of a list: "frutos do mar"."""
    if sentence.language == "pt":
        at = sentence.skip(_ARTICLE, at)
    end = at
    while _is_content(sentence.word(end)) or (end > at and sentence.word(end) in _LINKS):
        end += 1
    is_whole = sentence.word(end) in _ENDS_A_THING and sentence.word(end - 1) not in _LINKS
    return Span(at, end) if at < end <= at + 4 and is_whole else None


def words_of(sentence: Sentence, at: int) -> Span | None:
    """A name or a few plain words, whatever follows them."""
    at = sentence.skip(_ARTICLE, at)
    if sentence.word(at) == QUOTE or any(map(str.isdigit, sentence.word(at))):
        return Span(at, at + 1)
    return _proper(sentence, at, 4)


def job(sentence: Sentence, at: int) -> Span | None:
    """A known profession with what qualifies it: "senior data engineer", "analista de sistemas"."""
    span = words_of(sentence, at)
    known = sentence.find(_JOB, *span) if span else None
    if not span or not known or sentence.word(span.end - 1).endswith("'s"):
        return None
    if sentence.language == "pt":
        return span if known.start == span.start else None
    return span if sentence.find(_JOB, span.end - 1, span.end) else None


def plan(sentence: Sentence, at: int) -> Span | None:
    """As in "o plano Ouro" or "the Gold plan". A meal plan and a "plano de saúde" have no name."""
    start = sentence.skip(_ARTICLE, at)
    if sentence.word(start) in ("plano", "pacote", "assinatura"):
        span = plan_name(sentence, start + 1)
        return span if span and sentence.word(at) not in ("um", "uma") else tier(sentence, start + 1)
    for end in (start + 1, start + 2):
        if sentence.word(end) in ("plan", "tier", "subscription") and _is_content(sentence.word(start)):
            is_named = sentence.word(at) != "a" and (sentence.is_capitalised(start) or sentence.after(_TIER, start))
            return Span(start, end) if is_named else None
    return None


def plan_name(sentence: Sentence, at: int) -> Span | None:
    start = sentence.skip(_ARTICLE, at)
    start += sentence.word(start) == "plano"
    span = _proper(sentence, start, 2) if sentence.is_capitalised(start) else None
    if span and sentence.word(span.end - 1) == "plan":
        span = Span(start, span.end - 1)
    if span and sentence.word(span.end).isdigit() and not _is_content(sentence.word(span.end + 1)):
        span = Span(start, span.end + 1)  # "Fibra 500"
    end = sentence.skip(_TIER, start)
    return span if span and len(sentence.written(*span)) > 1 else Span(start, end) if end > start else None


def tier(sentence: Sentence, at: int) -> Span | None:
    """A plan without the word: "upgraded to Premium"."""
    at = sentence.skip(_ARTICLE, at)
    end = sentence.skip(_TIER, at)
    is_whole = not _is_content(sentence.word(end)) or sentence.word(end) in _WHEN
    return Span(at, end) if end > at and is_whole else None


def either(*readers: Reader) -> Reader:
    return lambda sentence, at: next(filter(None, (read(sentence, at) for read in readers)), None)


email = shaped(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
phone = shaped(r"(?!\d{3}\.\d{3}\.\d{3}-|\d{5}-\d{3}\b|\d{4}-\d\d-\d\d)\+?\(?\d(?:[ ().-]{0,2}\d){6,14}")
postal_code = shaped(r"\d{2}\.?\d{3}-?\d{3}|\d{5}(?:-\d{4})?|\d{4}-\d{3}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z][A-Z\d]")
document = shaped(r"[A-Za-z]{0,2}\d[\d./-]{4,18}[\dXx]")
SHAPES = (email, phone, postal_code, address)
"""The readers whose values are known by their looks alone."""
_DAY = r"(?:\d\d?(?:st|nd|rd|th|o)?|primeiro)"
date = one_of(
    rf"(?:{_DAY} (?:de |of )?{lexicon.MONTHS}|{lexicon.MONTHS} (?:the )?{_DAY})(?: (?:de |, )?\d{{4}})?"
    r"|\d\d?[/.-]\d\d?(?:[/.-]\d{2,4})?|\d{4}-\d\d-\d\d"
)
