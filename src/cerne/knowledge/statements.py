"""Sentences that state a figure, or allow or forbid something, and when two of them cannot both hold."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cerne.knowledge.chunks import Passage
from cerne.search.analyser import terms
from cerne.speech import fold

MAX_SENTENCE = 600

_UNITS = {
    ("hours", 1 / 60): "min minuto minutos minute minutes",
    ("hours", 1): "hora horas hour hours",
    ("hours", 24): "dia dias day days",
    ("hours", 168): "semana semanas week weeks",
    ("hours", 720): "mes meses month months",
    ("hours", 8640): "ano anos year years",
    ("percent", 1): "% percent porcento",
    ("reais", 1): "r$ reais",
    ("dollars", 1): "$ us$ dolares dollars",
    ("euros", 1): "€ euros",
    ("pounds", 1): "£",
    ("times", 1): "x vezes parcelas times instalments installments",
    ("kilos", 1): "kg quilos kilos",
}
_UNIT = {name: unit for unit, names in _UNITS.items() for name in names.split()}
_SPELLED = (
    "dois=2 duas=2 tres=3 quatro=4 cinco=5 seis=6 sete=7 dez=10 doze=12 quinze=15 vinte=20 trinta=30 sessenta=60 "
    "noventa=90 two=2 three=3 four=4 five=5 six=6 seven=7 ten=10 twelve=12 fourteen=14 fifteen=15 thirty=30 "
    "sixty=60 ninety=90"
)
_NUMBER_WORDS = dict(pair.split("=") for pair in _SPELLED.split())
_NUMBER = rf"(?<![\w.,])(?:\d{{1,12}}(?:[.,]\d{{1,3}}){{0,4}}|{'|'.join(_NUMBER_WORDS)})"
_AFTER = "|".join(re.escape(name) for name in sorted(_UNIT, key=len, reverse=True))
_FIGURE = re.compile(
    rf"(?P<sign>r\$|us\$|[$€£]) ?(?P<amount>{_NUMBER})"
    rf"|(?:(?P<low>{_NUMBER}) ?(?:a|to|-|–) ?)?(?P<number>{_NUMBER})(?: \([a-z ]{{3,30}}\))?[ -]?"
    rf"(?:business |working |calendar )?(?P<unit>{_AFTER})(?![a-z])"
)
_SENTENCE = re.compile(r"(?:[^.!?;\n]|[.](?=\w))++[.!?;]?")
_NEGATION = re.compile(r"\b(?:nao|nunca|jamais|not|never|cannot|\w+n['’]t)\b")
_LETTER = re.compile(r"(?<=\w )[AEO]\b")  # "plano A" is no article
_CONDITION = re.compile(r"\b(?:sem|se|quando|apos|exceto|without|if|when|after|unless|except)\b")
# Words that any rule may have, and that say nothing about which rule it is.
_GENERIC = frozenset(
    terms(
        "prazo prazos política regra cliente clientes produto produtos item compra compras pedido qualquer todo todos "
        "após dentro partir corridos úteis máximo aceitamos aceita aceito feito feita fazer realizar solicitar valor "
        "custa preço recebimento contados data direito permitido oferecemos agora "
        "policy rule customer customers product purchase order all every after within window period deadline accept "
        "accepted allowed made make request price cost costs up date offer now receipt sempre always"
    )
)


@dataclass(frozen=True, slots=True)
class Statement:
    sentence: str
    subject: frozenset[str]
    """The words that say what it is about."""
    figures: frozenset[tuple[str, float]]
    negated: bool
    heading: frozenset[str]


def statements_in(passage: Passage, scope: Iterable[str] = ()) -> list[Statement]:
    """The words of the document's own `scope` do not make a rule another rule: "no WhatsApp, troque em 7 dias"."""
    ignored = _GENERIC.union(*map(terms, scope))
    heading = frozenset(terms(passage.heading.rpartition(" > ")[2])) - ignored
    heading = frozenset(word for word in heading if not word.isdigit())
    found = []
    for sentence in map(str.strip, _SENTENCE.findall(passage.text)):
        if len(sentence) > MAX_SENTENCE or sentence.endswith("?"):
            continue
        plain = fold(sentence)
        figures = frozenset(figure for match in _FIGURE.finditer(plain) for figure in _figures(match))
        words = frozenset(terms(_NEGATION.sub(" ", _FIGURE.sub(" ", plain)))) - ignored
        words |= {letter.lower() for letter in _LETTER.findall(sentence)}
        subject = words | heading if len(words) < 2 else words
        if subject and (figures or not _CONDITION.search(plain)):
            found.append(Statement(sentence, subject, figures, bool(_NEGATION.search(plain)), heading))
    return found


def contradict(one: Statement, other: Statement) -> bool:
    """They are about the same thing, and either their figures differ or just one of them is negated."""
    if one.heading & other.heading and one.heading - other.heading and other.heading - one.heading:
        return False  # "Plano Básico" and "Plano Premium"
    if not (one.figures or other.figures):
        return one.negated != other.negated and one.subject == other.subject
    smaller, larger = sorted((one.subject, other.subject), key=len)
    if not smaller <= larger or len(larger) > 2 * len(smaller) + 1:
        return False
    for unit in {unit for unit, _ in one.figures} & {unit for unit, _ in other.figures}:
        mine, theirs = ({value for name, value in each.figures if name == unit} for each in (one, other))
        if not (mine <= theirs or theirs <= mine):
            return True
    return False


def _figures(match: re.Match[str]) -> list[tuple[str, float]]:
    unit, factor = _UNIT[match["sign"] or match["unit"]]
    numbers = filter(None, (match["amount"], match["low"], match["number"]))
    values = [round(_value(number) * factor, 4) for number in numbers]
    return [(unit, 8640 if (unit, value) == ("hours", 365 * 24) else value) for value in values]


def _value(number: str) -> float:
    """A separator before exactly three digits groups thousands, in either language."""
    whole, *groups = re.split("[.,]", _NUMBER_WORDS.get(number, number))
    decimals = groups.pop() if groups and len(groups[-1]) != 3 else "0"
    return float(f"{whole}{''.join(groups)}.{decimals}")
