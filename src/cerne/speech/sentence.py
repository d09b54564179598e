"""A sentence as a row of plain words, so that one pattern reads "vc ñ" and "Você não", or "dont" and "do not"."""

import re
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from cerne.speech.letters import any_line, fold, words
from cerne.speech.talk import Language

_IN_SINGLE_QUOTES = r"(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}+['’](?!\w)"
QUOTED = rf'(?:"[^"\n]{{1,600}}+"|“[^“”\n]{{1,600}}+”|`[^`\n]{{1,300}}+`|{_IN_SINGLE_QUOTES})'
QUOTE = "<quote>"
"""The one word that stands for whatever is between quotation marks."""
PAUSES = words(", ; : - ( ) . ! ?")
_DANGLING = PAUSES - {")"} | words("e mas entao and but so then")
NEGATIONS = words("nao nunca nem jamais not never")

_LETTERS = r"[\w\u0300-\u036f]++"
_TOKEN = re.compile(
    rf"{QUOTED}|[pc]/(?!\w)|\[secret\]|{_LETTERS}(?:(?:[-'’./@+]|(?<=\d):(?=\d)|://){_LETTERS})*+|[^\w\s*]"
)


def _spellings(table: str) -> dict[str, list[str]]:
    entries = (entry.split("=") for entry in table.split(","))
    return {written: plain.split() for forms, plain in entries for written in forms.split()}


_EITHER_LANGUAGE = _spellings("""
    é eh=eh, vc=voce, vcs=voces, ñ naum=nao, pra=para, pq=porque, vdd=verdade, tb tbm tmb=tambem, agr=agora, hj=hoje,
    tô tou=estou,
    tá=esta, mt mto=muito, msg=mensagem, msgs=mensagens, cmg=comigo, qdo qnd=quando, qro=quero, kd=cade,
    niver=aniversario, pfv pfvr pf porfavor=por favor, zap wpp whats zapzap=whatsapp, cel=celular, tel=telefone,
    e-mail=email, e-mails=emails, nº n° nr nro núm=numero, chamo-me=me chamo, mudei-me=me mudei,
    lembre-se lembra-te=lembre, — –=-, …=., i'm im=i am, i've ive=i have, i'll=i will, i'd=i would, we're=we are,
    we've=we have, we'll=we will, we'd=we would, you're youre=you are, you'll=you will, it's its=it is,
    that's thats=that is, here's heres=here is, what's=what is, who's=who is,
    name's=name is, email's=email is, number's=number is,
    birthday's=birthday is, let's lets=let us, don't dont=do not, doesn't doesnt=does not, didn't didnt=did not,
    can't cant cannot=can not, won't wont=will not, isn't isnt=is not, aren't=are not, wasn't=was not,
    haven't havent=have not, shouldn't shouldnt=should not, mustn't=must not, wouldn't=would not, couldn't=could not,
    pls plz=please, favourite fav fave=favorite, wanna=want to, gonna=going to
""")
_SPELLINGS: dict[Language, dict[str, list[str]]] = {
    "pt": _EITHER_LANGUAGE | _spellings("to=estou, ta=esta, n=nao, q=que, p p/=para, pro=para o, c c/=com, mo=meu"),
    "en": _EITHER_LANGUAGE | _spellings("u=you, ur=your, whats=what is"),
}
ADVERBS = words("""
    agora hoje atualmente tambem ja ainda mesmo realmente recentemente finalmente muito super bem bastante oficialmente
    now also currently actually just recently still really finally very severely extremely highly deathly officially
    absolutely totally definitely already both
""")
_AFTER_NEGATION = words("mais longer")
_MAY_BE_LEFT_OUT = ADVERBS | NEGATIONS | _AFTER_NEGATION | words("eu do no")


class Span(NamedTuple):
    """Positions of words, the end excluded."""

    start: int
    end: int


class Phrase:
    """A pattern over whole words of a `Row`, compiled when it is first needed. Its lines are alternatives."""

    def __init__(self, source: str) -> None:
        self.source = any_line(source)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(rf"(?<![^ ])(?:{self.source})(?:(?<![^ ])| )")


class Row:
    """Words joined by spaces, with a space after the last, for patterns that match whole words."""

    def __init__(self, row: list[str]) -> None:
        self.words = row
        self.line = " ".join(row) + " "
        self.offsets = [0, *accumulate(len(word) + 1 for word in row)]

    def __len__(self) -> int:
        return len(self.words)

    def word(self, at: int) -> str:
        """Beyond either end there is a full stop."""
        return self.words[at] if 0 <= at < len(self.words) else "."

    def position(self, offset: int) -> int:
        return self.line.count(" ", 0, offset)

    def after(self, phrase: Phrase, at: int) -> int | None:
        """The position after a phrase that starts here, if one does."""
        match = phrase.regex.match(self.line, self.offsets[at]) if at <= len(self.words) else None
        return self.position(match.end()) if match else None

    def skip(self, phrase: Phrase, at: int) -> int:
        while (after := self.after(phrase, at)) and after > at:
            at = after
        return at

    def find(self, phrase: Phrase, start: int = 0, end: int | None = None) -> Span | None:
        last = len(self.words)
        match = phrase.regex.search(
            self.line, self.offsets[min(start, last)], self.offsets[last if end is None else min(end, last)]
        )
        return Span(self.position(match.start()), self.position(match.end())) if match else None


class Sentence(Row):
    def __init__(self, text: str, language: Language, heading: str = "", *, is_alone: bool = True) -> None:
        self.text = text
        self.language = language
        self.heading = fold(heading)
        self.is_alone = is_alone  # nearly all of its message
        self.places: list[tuple[int, int]] = []
        row: list[str] = []
        spellings = _SPELLINGS[language]
        for token in _TOKEN.finditer(text):
            for word in _plain(token[0], spellings):
                row.append(word)
                self.places.append(token.span())
        super().__init__(row)

    def written(self, start: int, end: int | None = None) -> str:
        """These words as the user wrote them. By default, one."""
        end = min(start + 1 if end is None else end, len(self))
        return self.text[self.places[start][0] : self.places[end - 1][1]] if 0 <= start < end else ""

    def trimmed(self, span: Span) -> str:
        """A stretch as it reads alone: on one line, with no emphasis marks and nothing dangling."""
        end = span.end
        while end > span.start + 1 and self.word(end - 1) in _DANGLING:
            end -= 1
        return " ".join(self.written(span.start, end).replace("**", "").split())

    def is_capitalised(self, at: int) -> bool:
        return self.written(at)[:1].isupper()

    def clause(self, at: int) -> Span:
        """The stretch between pauses around a word."""
        start = next((before + 1 for before in range(at - 1, -1, -1) if self.words[before] in PAUSES), 0)
        return Span(start, next((end for end in range(at, len(self)) if self.words[end] in PAUSES), len(self)))

    @cached_property
    def skeleton(self) -> tuple[Row, list[int]]:
        """The words that carry the statement, and where each stands in the sentence.

        "I don't actually live in" and "eu já não moro mais em" become "i live in" and "moro em".
        """
        kept, negated = [], False
        for at, word in enumerate(self.words):
            if word not in _MAY_BE_LEFT_OUT:
                kept.append(at)
                continue
            negation = self.is_negation(at)
            negated |= negation
            helper = word == "do" and self.word(at - 1) in ("i", "we", "actually", "really")
            if not (negation or helper or word in ADVERBS or word == "eu" or (negated and word in _AFTER_NEGATION)):
                kept.append(at)
        return Row([self.words[at] for at in kept]), kept

    def is_negation(self, at: int) -> bool:
        return self.word(at) in NEGATIONS or (self.word(at) == "no" and self.word(at + 1) == "longer")


def _plain(token: str, spellings: dict[str, list[str]]) -> list[str]:
    if token.isalpha() and token.isascii() and token != "Pro":  # the plan, not "para o"
        lower = token.lower()
        return spellings.get(lower) or [lower]
    if len(token) > 2 and token[0] in "\"“`'‘":
        return [QUOTE]
    lower = token.lower().replace("’", "'").replace("e\u0301", "é")
    if token != "Pro" and (spelled := spellings.get(lower)):
        return spelled
    if len(token) == 1 and ord(token) > 0x2500 and not token.isalnum():
        return [","]  # an emoji parts clauses
    return fold(lower).split()
