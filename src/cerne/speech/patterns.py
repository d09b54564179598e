"""Every way of stating an attribute, as one table of patterns: the attribute's own, and those that its nouns fill."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from cerne.errors import ConfigError
from cerne.lang import FALLBACK
from cerne.lang.phrases import FACTS, VALUES
from cerne.speech import values
from cerne.speech.attributes import Trait, built_in_traits
from cerne.speech.claim import Attribute
from cerne.speech.index import PatternIndex
from cerne.speech.sentence import Row, Sentence, Span
from cerne.speech.values import Reader

_KNOWN_BY_SHAPE = (values.email, values.phone, values.postal_code, values.document, values.code)


@dataclass(frozen=True)
class FactPattern:
    trait: Trait
    read: Reader | None
    """None where the words themselves say that no value holds."""
    ends: bool = False
    presupposes: bool = False
    """Whether it states its value even inside a question."""
    awaits: bool = False
    """Whether the value comes later: "I changed my e-mail. Now it's ..."."""


class FactPatterns:
    def __init__(self, traits: list[Trait]) -> None:
        self.traits = {trait.name: trait for trait in traits}
        self._nouns = PatternIndex((trait.nouns, trait) for trait in traits)
        self._statements = PatternIndex(entry for trait in traits for entry in _own_patterns(trait))
        self._questions = PatternIndex((trait.asked, trait) for trait in traits)
        self._rank = {name: rank for rank, name in enumerate(self.traits)}
        # What an attribute's nouns fill is built once a sentence has one of them.
        self._statements_of = cache(lambda name: PatternIndex(_noun_patterns(self.traits[name])))
        self._questions_of = cache(lambda name: PatternIndex(_noun_questions(self.traits[name])))

    def matches(self, skeleton: Row) -> list[tuple[FactPattern, re.Match[str]]]:
        """In the order of the sentence."""
        indexes = [self._statements, *map(self._statements_of, self._perhaps_named(skeleton))]
        candidates = [candidate for index in indexes for candidate in index.candidates(skeleton.words)]
        found = [(pattern, match) for phrase, pattern in candidates for match in phrase.in_row.finditer(skeleton.line)]
        return sorted(found, key=lambda pair: (pair[1].start(), self._rank[pair[0].trait.name]))

    def named_in(self, row: Row, within: Span | None = None) -> list[tuple[Trait, Span]]:
        """The single-valued attributes that are mentioned by their nouns."""
        candidates = [(phrase, trait) for phrase, trait in self._nouns.candidates(row.words) if trait.single]
        return [(trait, span) for phrase, trait in candidates if (span := row.find(phrase, *within or ()))]

    def asked_for(self, question: Row) -> list[Trait]:
        indexes = [self._questions, *map(self._questions_of, self._perhaps_named(question))]
        candidates = [candidate for index in indexes for candidate in index.candidates(question.words)]
        found = [(span, trait) for phrase, trait in candidates if (span := question.find(phrase))]
        return list({trait.name: trait for _, trait in sorted(found, key=lambda pair: pair[0].start)}.values())

    def _perhaps_named(self, row: Row) -> dict[str, Trait]:
        return {trait.name: trait for _, trait in self._nouns.candidates(row.words)}


@lru_cache(maxsize=16)
def patterns_for(attributes: tuple[Attribute, ...]) -> FactPatterns:
    """A team's attribute that has a built-in one's name adds to it."""
    traits = {trait.name: trait for trait in built_in_traits()}
    for attribute in attributes:
        traits[attribute.name] = _declared(attribute, traits.get(attribute.name))
    return FactPatterns(list(traits.values()))


def _own_patterns(trait: Trait) -> Iterator[tuple[str, FactPattern]]:
    yield trait.said, FactPattern(trait, trait.read)
    yield trait.changed, FactPattern(trait, trait.read, awaits=True)
    yield trait.denied, FactPattern(trait, None)
    yield from ((pattern, FactPattern(trait, read)) for read, pattern in trait.said_if.items())
    yield from ((pattern, FactPattern(trait, read, ends=True)) for read, pattern in trait.ended.items())


def _noun_patterns(trait: Trait) -> Iterator[tuple[str, FactPattern]]:
    noun = f"(?:(?:{FACTS.qualifier.source}) )?{trait.nouns}(?: (?:{FACTS.qualifier.source}))?"
    if trait.presupposed:
        yield noun, FactPattern(trait, trait.read, presupposes=True)
    else:
        yield FACTS.stated.source.replace("NOUN", noun), FactPattern(trait, trait.read)
        yield FACTS.to_be_replaced.source.replace("NOUN", noun), FactPattern(trait, trait.read, awaits=True)
        if trait.read in _KNOWN_BY_SHAPE:
            yield FACTS.in_use.source.replace("NOUN", noun), FactPattern(trait, trait.read)
            yield FACTS.in_passing.source.replace("NOUN", noun), FactPattern(trait, trait.read, presupposes=True)


def _noun_questions(trait: Trait) -> Iterator[tuple[str, Trait]]:
    yield (FACTS.asked_number if trait.presupposed else FACTS.asked).source.replace("NOUN", trait.nouns), trait


def _declared(attribute: Attribute, built_in: Trait | None) -> Trait:
    label = attribute.label or attribute.name.replace("_", " ")
    cues = [_skeleton_of(cue) for cue in attribute.cues or (label, attribute.name.replace("_", " "))]
    function_words, speaker = VALUES.words.function_words, FACTS.words.first_person_subject
    leads = [cue for cue in cues if len(cue) > 1 and (cue[-1] in function_words or cue[0] in speaker)]
    nouns = "|".join(" ".join(map(re.escape, cue)) for cue in cues if cue and cue not in leads)
    said = [" ".join(map(re.escape, cue)) for cue in leads]
    if nouns and attribute.pattern:
        said.append(FACTS.before_a_shape.source.replace("NOUN", f"(?:{nouns})"))
    elif nouns:
        said.append(FACTS.before_any_words.source.replace("NOUN", f"(?:{nouns})"))
    trait = built_in or Trait(attribute.name, values.words_of, own_label=label)
    if attribute.pattern:  # the pattern tells a value from anything else, so it replaces every reader
        said += trait.said_if.values()
        trait = replace(trait, read=_matching(attribute), said_if={})
    return replace(
        trait,
        own_label=attribute.label or trait.own_label,
        single=attribute.single,
        nouns=f"(?:{'|'.join(filter(None, (nouns, trait.nouns)))})" if nouns else trait.nouns,
        said="\n".join([*said, trait.said]),
    )


def _skeleton_of(cue: str) -> list[str]:
    row = Sentence(cue, FALLBACK).skeleton[0].words
    start = 1 if len(row) > 1 and FACTS.my.regex.fullmatch(row[0]) else 0
    return row[start : -1 if len(row) > start + 1 and row[-1] in FACTS.words.copula else None]


def _matching(attribute: Attribute) -> Reader:
    try:
        shape = re.compile(attribute.pattern or "", re.IGNORECASE)
    except re.error as error:
        raise ConfigError(f"The pattern of the attribute '{attribute.name}' is not valid: {error}.") from None

    def read(sentence: Sentence, at: int) -> Span | None:
        for start in range(at, min(sentence.skip(FACTS.before_a_value, at) + 1, len(sentence))):
            if (match := shape.match(sentence.text, sentence.places[start][0])) and match[0]:
                low, high = match.span(1 if shape.groups and match[1] else 0)
                inside = [place for place, (begins, ends) in enumerate(sentence.places) if begins < high and ends > low]
                if inside and sentence.places[inside[-1]][1] <= match.end():
                    return Span(inside[0], inside[-1] + 1)
        return None

    return read
