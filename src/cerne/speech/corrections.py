"""A message that seems to correct a fact. The old value ends, even where the new one cannot be read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from cerne.lang.phrases import CORRECTIONS, FACTS, MOOD, Phrase
from cerne.speech import likeness, mood, others, values
from cerne.speech.attributes import Trait, label_of
from cerne.speech.claim import Claim
from cerne.speech.facts import resumed
from cerne.speech.patterns import FactPatterns
from cerne.speech.sentence import Sentence, Span
from cerne.text.folding import fold

Recent = Callable[[], list[list[Claim]]]
"""The claims in each of the user's last messages, the newest first. Reading them waits until they are needed."""

_LONGEST = 60
"""In words. A correction is brief, and a longer message mentions much that it does not correct."""
_SHORT = 10
_HOME = ("city", "address", "postal_code")
_SHUNNED = ("allergy", "intolerance", "avoids", "dislike", "condition")
"""To have stopped taking a medicine does not end the allergy to it."""


def corrections_in(
    sentences: list[Sentence], stated: list[Claim], patterns: FactPatterns, recent: Recent
) -> list[Claim]:
    """`stated` is what the sentences were understood to say. Those attributes need nothing more."""
    if sum(map(len, sentences)) > _LONGEST:
        return []
    settled = {claim.attribute for claim in stated if claim.kind != "instruction"}
    reader = _Reader(sentences, patterns, recent)
    found = [*reader.ended(), *(list(reader.replaced()) or ([] if settled else reader.taken_back()))]
    found += [*reader.left_behind(settled), *reader.called_off()]
    read = {claim.attribute for claim in found if claim.kind == "fact"}
    wanted = (claim for claim in dict.fromkeys(found) if claim.kind == "fact" or claim.attribute not in read)
    return [claim for claim in wanted if claim.attribute not in settled]


class _Reader:
    def __init__(self, sentences: list[Sentence], patterns: FactPatterns, recent: Recent) -> None:
        self._sentences = sentences
        text = " ".join(sentence.text for sentence in sentences)
        self._message = Sentence(text, sentences[0].language) if sentences[1:] else sentences[0]
        self._patterns = patterns
        self._recent = recent
        self._disowns = self._message.find(CORRECTIONS.not_mine)
        self._slip = self._cue(CORRECTIONS.slip) or self._disowns

    def ended(self) -> Iterator[Claim]:
        """A recent value that is denied ("não é dipirona") or is beside words that end it ("vendi o Onix")."""
        message = self._message
        if message.after(CORRECTIONS.not_that, 1):  # "Santos não, Guarujá"
            yield from self._doubts(old for old in self._held(1) if old.single and fold(old.value) == message.word(0))
        if cue := self._cue(CORRECTIONS.denial):
            denied = message.word(cue.end)
            yield from self._doubts(old for old in self._held() if denied in likeness.words_in(old.value))
        if cue := self._cue(CORRECTIONS.ending):
            clause = set(message.words[slice(*message.clause(cue.start))])
            mentioned = (old for old in self._held() if clause & likeness.words_in(old.value))
            yield from self._doubts(old for old in mentioned if old.attribute not in _SHUNNED)

    def called_off(self) -> Iterator[Claim]:
        """A bare "forget it" is about the message before, so an instruction given there does not stand."""
        message = self._message
        if self._cue(CORRECTIONS.call_off) and message.skip(CORRECTIONS.around_a_call_off, 0) == len(message):
            given = (claim for claims in self._recent()[:1] for claim in claims if claim.kind == "instruction")
            yield from (replace(claim, kind="retraction", quote="", text=message.text) for claim in given)

    def replaced(self) -> Iterator[Claim]:
        """An attribute that the message names as the user's, or of which it holds an unmistakable value."""
        message = self._message
        change = self._slip or self._cue(CORRECTIONS.change)
        cue = change or self._cue(CORRECTIONS.now)
        if not cue or message.find(FACTS.for_a_while) or self._is_of_another(cue) or (self._adds() and not self._slip):
            return
        clause = message.clause(cue.start)
        for trait in (*(self._named(clause) if change else ()), *self._shown(clause, cue, is_sure=bool(change))):
            is_readable = change and self._holds(trait) and (self._is_owned(trait) or self._was_given(trait.name))
            new = [found.claim for each in self._sentences for found in resumed(each, trait, 0)] if is_readable else []
            yield from new if new and not others.names_a_person(message) else [self._doubt(trait)]

    def taken_back(self) -> list[Claim]:
        """With no attribute named: a recent value that the message resembles or, after a slip, what was said last."""
        message, slip = self._message, self._slip
        if self._adds() or (self._is_of_another(slip) if slip else others.names_a_person(message)):
            return []
        held = self._held(2) if CORRECTIONS.spelling.any_case.search(message.text) else []
        if names := [old for old in held if old.attribute == "name"]:
            return self._doubts(names)
        held = self._held(2) if likeness.IDENTIFIER.search(message.text) else []
        if retyped := [old for old in held if old.single and likeness.retypes(message, old.value)]:
            return self._doubts(retyped)
        thinks_again = "*" in message.text or message.find(CORRECTIONS.second_thought)
        if not (slip or (thinks_again and len(message) <= 2 * _SHORT)):
            return []
        for claims in self._recent()[: None if slip else 2]:
            if alike := [old for old in claims if old.kind == "fact" and likeness.resembles(message, old.value)]:
                return self._doubts(alike)
        return self._last_said() if slip else []

    def _last_said(self) -> list[Claim]:
        """Only of a short sentence, since in a longer one the slip may as well have been in something else."""
        if self._message.find(CORRECTIONS.a_year):
            return [self._doubt(self._patterns.traits["birthday"])]
        last = [old for old in self._held(1) if len(old.quote.split()) <= _SHORT]
        is_of_a_number = likeness.has_digits(self._message.text)
        return self._doubts(old for old in last if likeness.has_digits(old.value) or not is_of_a_number)

    def left_behind(self, settled: set[str]) -> list[Claim]:
        """The old home. A bare "mudei" is of a home when it comes with a city, or soon after one."""
        if not self._cue(CORRECTIONS.moved_house):
            if not self._cue(CORRECTIONS.moved):
                return []
            if "city" not in settled and (settled or not any(map(self._was_given, _HOME))):
                return []
        has_a_street = self._holds(self._patterns.traits["address"])  # which may be in the same city
        return [self._doubt(self._patterns.traits[name]) for name in _HOME if name != "city" or not has_a_street]

    def _named(self, clause: Span) -> Iterator[Trait]:
        message = self._message
        for trait, noun in self._patterns.named_in(message):
            if message.after(CORRECTIONS.whose, noun.end) or message.find(CORRECTIONS.yours, 0, noun.start):
                continue
            is_just_given = self._slip and (message.find(CORRECTIONS.giving) or self._was_given(trait.name))
            is_owned = noun.start in range(*clause) and (is_just_given or self._is_owned(trait))
            if is_owned or self._holds(trait):
                yield trait

    def _shown(self, clause: Span, cue: Span, *, is_sure: bool) -> Iterator[Trait]:
        if self._message.find(CORRECTIONS.other_subject, clause.start, cue.start - 1):
            return
        is_the_users = is_sure and (self._slip or self._message.find(CORRECTIONS.speaker, *clause))
        for name in ("email", "address", "phone"):
            trait = self._patterns.traits[name]
            if self._holds(trait) and ((is_the_users and name != "phone") or self._was_given(name)):
                yield trait  # a run of digits may be an order's number, so a telephone needs more

    def _is_owned(self, trait: Trait) -> bool:
        nouns = (noun for each, noun in self._patterns.named_in(self._message) if each is trait)
        return any(self._message.find(CORRECTIONS.owned, 0, noun.start) for noun in nouns)

    def _cue(self, phrase: Phrase) -> Span | None:
        """The first that is not denied, supposed, asked or reported."""
        message, at = self._message, 0
        while cue := message.find(phrase, at):
            before = range(max(message.clause(cue.start).start, cue.start - 2), cue.start)
            needs_a_negation = message.word(cue.start) in CORRECTIONS.words.after_a_negation
            is_unsure = any(test(message, cue.start) for test in (mood.is_supposed, mood.is_asked, mood.is_reported))
            if not is_unsure and (needs_a_negation or not any(map(message.is_negation, before))):
                return cue
            at = cue.end
        return None

    def _adds(self) -> bool:
        return bool(self._message.find(CORRECTIONS.addition))

    def _is_of_another(self, cue: Span) -> bool:
        return bool(self._message.find(MOOD.mention, *self._message.clause(cue.start))) and not self._disowns

    def _holds(self, trait: Trait) -> bool:
        return trait.read in values.SHAPES and any(trait.read(self._message, at) for at in range(len(self._message)))

    def _held(self, messages: int | None = None) -> list[Claim]:
        return [claim for claims in self._recent()[:messages] for claim in claims if claim.kind == "fact"]

    def _was_given(self, attribute: str) -> bool:
        return any(claim.attribute == attribute for claim in self._held())

    def _doubts(self, meant: Iterable[Claim]) -> list[Claim]:
        traits = self._patterns.traits
        return [self._doubt(traits[old.attribute], old) for old in meant if old.attribute in traits]

    def _doubt(self, trait: Trait, old: Claim | None = None) -> Claim:
        """Of several values, such as allergies, only the one that was meant ends."""
        language = self._message.language
        label = old.text.partition(":")[0] if old else trait.label(language)
        value = old.value if old and not trait.single else ""
        text = f"{label}: {label_of('corrected', language)}"
        return Claim("retraction", trait.name, value, text, "", trait.single)
