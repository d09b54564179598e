"""Readers of values. Each is given the place where a value would start, and says which words it takes up, if any."""

import re
from collections.abc import Callable

from cerne.lang.phrases import ATTRIBUTES, VALUES, Phrase
from cerne.speech.sentence import PAUSES, QUOTE, Sentence, Span

Reader = Callable[[Sentence, int], Span | None]


def one_of(name: str) -> Reader:
    """A value that matches this pattern of attributes.toml."""
    return lambda sentence, at: _listed(sentence, at, getattr(ATTRIBUTES, name))


def _listed(sentence: Sentence, at: int, choices: Phrase) -> Span | None:
    at = sentence.skip(VALUES.article, at)
    return Span(at, end) if (end := sentence.after(choices, at)) else None


def _past_article(sentence: Sentence, at: int) -> int:
    return sentence.skip(VALUES.article, at) if sentence.grammar.articles_before_names else at


def _is_content(word: str) -> bool:
    return word not in VALUES.words.function_words and word[0].isalnum()


def _links(sentence: Sentence, at: int) -> bool:
    return sentence.word(at) in VALUES.words.particles or (sentence.word(at) == "." and len(sentence.word(at - 1)) <= 2)


def _proper(sentence: Sentence, at: int, longest: int = 5) -> Span | None:
    """A run of capitalised words or, in lower case, a short run of words that are not grammar."""
    capitals = sentence.is_capitalised(at) and not sentence.text.isupper()

    def fits(position: int) -> bool:
        word = sentence.word(position)
        if capitals:
            is_marked = sentence.is_capitalised(position) and word not in VALUES.words.always_capital
            return is_marked and (_is_content(word) or position > at)
        return _is_content(word) and not word[0].isdigit() and word not in VALUES.words.speaking

    end = at
    while fits(end) or (end > at and _links(sentence, end) and fits(end + 1)):
        end += 1
    return Span(at, end) if at < end <= at + longest + capitals else None


def name(sentence: Sentence, at: int) -> Span | None:
    """After words that can only lead to a name: "my name is"."""
    if sentence.word(at) == QUOTE:
        return Span(at, at + 1) if len(sentence.written(at)) < 30 else None
    at = sentence.skip(VALUES.title, _past_article(sentence, at))
    first = sentence.word(at)
    if first in VALUES.words.not_names or not first.replace("-", "").replace("'", "").isalpha() or first.endswith("'s"):
        return None
    is_sure = first in VALUES.words.given_names or sentence.is_capitalised(at)
    return _proper(sentence, at) if is_sure or not VALUES.adjective.regex.fullmatch(first) else None


def likely_name(sentence: Sentence, at: int) -> Span | None:
    """After words that lead to much else: "I'm", "aqui é o"."""
    span = name(sentence, at)
    if not span or sentence.word(span.end - 1).endswith("'s") or sentence.word(span.start) == QUOTE:
        return None
    first = sentence.word(span.start)
    if first in VALUES.words.given_names:
        is_from = sentence.word(span.start + 1) in VALUES.words.particles and not sentence.is_capitalised(span.start)
        return Span(span.start, span.start + 1) if is_from else span  # "sou a ana da padaria"
    is_a_place = first in VALUES.words.not_places or sentence.after(VALUES.cities, span.start)
    if is_a_place or VALUES.adjective.regex.fullmatch(first) or sentence.find(VALUES.jobs, *span):
        return None
    is_plain = all(_is_content(word) or word in VALUES.words.particles for word in sentence.words[slice(*span)])
    is_set_apart = sentence.written(span.start).istitle() and sentence.word(span.end) in VALUES.words.after_a_name
    return span if is_plain and is_set_apart else None


def country(sentence: Sentence, at: int) -> Span | None:
    return _listed(sentence, at, VALUES.countries)


def place(sentence: Sentence, at: int) -> Span | None:
    start = sentence.skip(VALUES.article, at)
    span, known = _proper(sentence, start, 4), sentence.after(VALUES.cities, start)
    is_a_kind = sentence.word(start) in VALUES.words.not_places and (known or 0) < start + 2  # unlike "Vila Velha"
    if country(sentence, at) or address(sentence, start) or is_a_kind:
        return None
    if known and not (span and sentence.is_capitalised(start) and span.end > known):
        return Span(start, known)
    has_article = start > at or sentence.word(at - 1) in VALUES.words.holds_an_article
    is_common_noun = not sentence.is_capitalised(start) and (has_article or not sentence.text[1:].islower())
    return None if is_common_noun or sentence.word(start).endswith("'s") else span


def likely_place(sentence: Sentence, at: int) -> Span | None:
    """After "moved to", which also leads to a plan, a database or the next step."""
    span = place(sentence, at)
    if not span or sentence.after(VALUES.cities, span.start):
        return span
    following = sentence.word(span.end)
    is_product = sentence.find(VALUES.tiers, *span) or following[0].isdigit() or following in VALUES.words.plan_after
    return span if span.start == at and sentence.written(at).istitle() and not is_product else None


def company(sentence: Sentence, at: int) -> Span | None:
    start = sentence.skip(VALUES.article, at)
    span, capitalised = _proper(sentence, start, 3), sentence.is_capitalised(start)
    if not span or ((known := sentence.after(VALUES.cities, start)) and known >= span.end) or country(sentence, start):
        return None
    if not capitalised and (start > at or sentence.word(start) in VALUES.words.not_employers):
        return None
    return span


def named_company(sentence: Sentence, at: int) -> Span | None:
    span = company(sentence, at)
    return span if span and sentence.is_capitalised(span.start) and not sentence.find(VALUES.tiers, *span) else None


def address(sentence: Sentence, at: int) -> Span | None:
    at = sentence.skip(VALUES.article, at)
    if not (end := sentence.after(VALUES.address_start, at)):
        return None
    stop = sentence.find(VALUES.after_an_address, end)
    limit = min(stop.start if stop else len(sentence), at + 30)
    end = min(sentence.clause(end - 1).end, limit)
    while end + 1 < limit and (sentence.after(VALUES.address_part, end + 1) or place(sentence, end + 1)):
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
    at = sentence.skip(VALUES.code_lead, at + is_set_off)
    word, written = sentence.word(at), sentence.written(at)
    digits = sum(map(str.isdigit, word))
    is_locator = len(word) == 6 and written.isupper() and not sentence.text.isupper()
    is_code = digits >= 3 or (len(word) >= 5 and digits > 0) or is_locator
    is_amount = sentence.word(at + 1) in VALUES.words.units or VALUES.not_a_code.regex.fullmatch(word)
    return Span(at, at + 1) if is_code and not is_amount else None


def thing(sentence: Sentence, at: int) -> Span | None:
    """A short noun phrase that ends its clause, or an item of a list: "frutos do mar"."""
    end = at = _past_article(sentence, at)
    while _is_content(sentence.word(end)) or (end > at and sentence.word(end) in VALUES.words.links):
        end += 1
    is_whole = sentence.word(end) in VALUES.words.ends_a_thing and sentence.word(end - 1) not in VALUES.words.links
    return Span(at, end) if at < end <= at + 4 and is_whole else None


def words_of(sentence: Sentence, at: int) -> Span | None:
    """A name or a few plain words, whatever follows them."""
    at = sentence.skip(VALUES.article, at)
    if sentence.word(at) == QUOTE or any(map(str.isdigit, sentence.word(at))):
        return Span(at, at + 1)
    return _proper(sentence, at, 4)


def job(sentence: Sentence, at: int) -> Span | None:
    """A known profession with what qualifies it: "senior data engineer", "analista de sistemas"."""
    span = words_of(sentence, at)
    known = sentence.find(VALUES.jobs, *span) if span else None
    if not span or not known or sentence.word(span.end - 1).endswith("'s"):
        return None
    if sentence.grammar.noun_first:
        return span if known.start == span.start else None
    return span if sentence.find(VALUES.jobs, span.end - 1, span.end) else None


def plan(sentence: Sentence, at: int) -> Span | None:
    """As in "o plano Ouro" or "the Gold plan". A meal plan and a "plano de saúde" have no name."""
    start = sentence.skip(VALUES.article, at)
    if sentence.word(start) in VALUES.words.plan_before:
        span = plan_name(sentence, start + 1)
        return span if span and sentence.word(at) not in VALUES.words.indefinite else tier(sentence, start + 1)
    for end in (start + 1, start + 2):
        if sentence.word(end) in VALUES.words.plan_after and _is_content(sentence.word(start)):
            is_named = sentence.is_capitalised(start) or sentence.after(VALUES.tiers, start)
            return Span(start, end) if is_named and sentence.word(at) not in VALUES.words.indefinite else None
    return None


def plan_name(sentence: Sentence, at: int) -> Span | None:
    start = sentence.skip(VALUES.article, at)
    start += sentence.word(start) in VALUES.words.plan_before
    span = _proper(sentence, start, 2) if sentence.is_capitalised(start) else None
    if span and sentence.word(span.end - 1) in VALUES.words.plan_after:
        span = Span(start, span.end - 1)
    if span and sentence.word(span.end).isdigit() and not _is_content(sentence.word(span.end + 1)):
        span = Span(start, span.end + 1)  # "Fibra 500"
    end = sentence.skip(VALUES.tiers, start)
    return span if span and len(sentence.written(*span)) > 1 else Span(start, end) if end > start else None


def tier(sentence: Sentence, at: int) -> Span | None:
    """A plan without the word: "upgraded to Premium"."""
    at = sentence.skip(VALUES.article, at)
    end = sentence.skip(VALUES.tiers, at)
    is_whole = not _is_content(sentence.word(end)) or sentence.word(end) in VALUES.words.when
    return Span(at, end) if end > at and is_whole else None


def date(sentence: Sentence, at: int) -> Span | None:
    return _listed(sentence, at, VALUES.date)


def either(*readers: Reader) -> Reader:
    return lambda sentence, at: next(filter(None, (read(sentence, at) for read in readers)), None)


origin = either(likely_place, country)
plan_or_tier = either(plan, tier)
allergen = either(thing, words_of)
email = shaped(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
phone = shaped(r"(?!\d{3}\.\d{3}\.\d{3}-|\d{5}-\d{3}\b|\d{4}-\d\d-\d\d)\+?\(?\d(?:[ ().-]{0,2}\d){6,14}")
postal_code = shaped(r"\d{2}\.?\d{3}-?\d{3}|\d{5}(?:-\d{4})?|\d{4}-\d{3}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z][A-Z\d]")
document = shaped(r"[A-Za-z]{0,2}\d[\d./-]{4,18}[\dXx]")
SHAPES = (email, phone, postal_code, address)
"""The readers whose values are known by their looks alone."""
