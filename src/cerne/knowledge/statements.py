"""Sentences that state a figure, or allow or forbid something, and when two of them cannot both hold."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from cerne.knowledge.chunks import Passage
from cerne.search.analyser import terms
from cerne.text.folding import fold

MAX_SENTENCE = 600
MAX_NAME = 100

_UNITS = {
    ("hours", 1 / 60): "min minuto minutos minute minutes",
    ("hours", 1): "h hs hr hrs hora horas hour hours",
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
    rf"(?P<sign>r\$|us\$|[$€£]) ?(?P<amount>{_NUMBER})(?: (?P<scale>mil|milhao|milhoes|thousand|million)\b)?"
    rf"|(?:(?P<low>{_NUMBER}) ?(?:a|to|-|–) ?)?(?P<number>{_NUMBER})(?: \([a-z ]{{3,30}}\))?[ -]?"
    rf"(?:business |working |calendar )?(?P<unit>{_AFTER})(?![a-z])"
)
# In "das 8h às 18h" and "14h30", the hours are times of day. They stay in the subject, and are no figures.
_CLOCK = re.compile(r"(?:(?<=\bas )|(?<=\bdas ))(\d\d?) ?h(?:s|oras?)?\b|\b(\d\d?)h(?=\d\d| as )")
_NOTICE = re.compile(r"\b(?:antecedencia|antes|previo|notice|in advance|before|ahead|prior)\b")
_UNSAID = re.compile(r"(?:https?://|www\.)\S*[^\s.,;)]|~~[^~\n]*~~")  # addresses, and what was struck out
_PARAGRAPH = re.compile(r"\n\n(?![-*•]|\w{1,4}[.)] |[IVX]+ [-–] )")  # a list belongs with what leads into it
_PROPERTY = re.compile(r"\w[\w ]{0,30}: ")
_ITEM = re.compile(r"\s*(?:[-*•|]|\w{1,4}[.)] |[IVX]+ [-–] )")
_SENTENCE = re.compile(r"(?:~~[^~\n]{1,600}~~|[^.!?;\n]|[.?](?=\w))++[.!?;]?")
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
        "accepted allowed made make request price cost costs up date offer now receipt sempre always "
        "deve devem precisa preciso necessário possível mínimo mínima menos avisar aviso avise pedimos favor "
        "must should need required least minimum please give"
    )
)
_CALLING_OFF = frozenset(terms("cancelar cancelamento desmarcar remarcar remarcação cancel cancellation reschedule"))
# Titles and labels that say what kind of text it is, and nothing of its subject.
_KINDS = frozenset(
    terms(
        "faq faqs perguntas frequentes respostas dúvidas comuns ajuda central informações gerais geral manual guia "
        "termos condições regulamento frequently asked questions answers common help center general information "
        "guide terms conditions importante atenção observação observações resumo important note notes summary"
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
    clause: frozenset[str] = frozenset()
    """The part of the subject that comes before the figure, or with it between commas."""
    paragraph: str = ""
    """The paragraph, list or table that holds it."""

    @property
    def asks_notice(self) -> bool:
        """Its figure is a time before something, as in "24 horas de antecedência"."""
        return bool(self.figures and _NOTICE.search(fold(self.sentence)))


def statements_in(passage: Passage, scope: Iterable[str] = ()) -> list[Statement]:
    """The words of the document's own `scope` do not make a rule another rule: "no WhatsApp, troque em 7 dias"."""
    ignored = _GENERIC.union(*map(terms, scope))
    heading = frozenset(terms(passage.heading.rpartition(" > ")[2])) - ignored - _KINDS
    heading = frozenset(word for word in heading if not word.isdigit())
    found = []
    for paragraph, lead, sentence in _sentences(passage.text):
        plain = _CLOCK.sub(r"\1\2 ", fold(_UNSAID.sub(" ", sentence)))
        figures = frozenset(figure for match in _FIGURE.finditer(plain) for figure in _figures(match))
        if not figures and (sentence.endswith(":") or _CONDITION.search(plain)):
            continue  # half a statement, or one with a condition that words alone cannot weigh
        words = (_words(plain) | (_words(fold(lead)) - _KINDS)) - ignored
        words |= {letter.lower() for letter in _LETTER.findall(sentence)}
        if subject := words | heading if len(words) < 2 else words:
            clause = subject - (_words(_after_the_figures(plain)) - heading) or subject
            found.append(
                Statement(sentence, subject, figures, bool(_NEGATION.search(plain)), heading, clause, paragraph)
            )
    return found


def contradict(one: Statement, other: Statement) -> bool:
    """They are about the same thing, and either their figures differ or just one of them is negated."""
    if are_siblings(one, other):
        return False
    if not (one.figures or other.figures):
        return one.negated != other.negated and one.subject == other.subject
    return _is_within(one.subject, other.subject) and bool(differing_units(one, other))


def seem_to_contradict(one: Statement, other: Statement) -> bool:
    """Enough for a person to look, though not for a sentence to be left out."""
    if contradict(one, other):
        return True
    if are_siblings(one, other) or not (units := differing_units(one, other)):
        return False
    if units == {"hours"} and one.asks_notice and other.asks_notice:
        # Notice is so specific a figure that an action in common will do.
        shared, fewest = one.subject & other.subject, min(len(one.subject), len(other.subject))
        return 2 * len(shared) > fewest or bool(shared & _CALLING_OFF)
    return _is_within(one.clause, other.clause)


def are_siblings(one: Statement, other: Statement) -> bool:
    """Under headings such as "Plano Básico" and "Plano Premium"."""
    return bool(one.heading & other.heading and one.heading - other.heading and other.heading - one.heading)


def differing_units(one: Statement, other: Statement) -> set[str]:
    found = set()
    for unit in {unit for unit, _ in one.figures} & {unit for unit, _ in other.figures}:
        mine, theirs = ({value for name, value in each.figures if name == unit} for each in (one, other))
        if not (mine <= theirs or theirs <= mine):
            found.add(unit)
    return found


def _is_within(one: frozenset[str], other: frozenset[str]) -> bool:
    smaller, larger = sorted((one, other), key=len)
    return smaller <= larger and len(larger) <= 2 * len(smaller) + 1


def _sentences(text: str) -> Iterator[tuple[str, str, str]]:
    """Each after its paragraph and what it belongs to: the words that lead into its list, or its item's name."""
    for paragraph in _PARAGRAPH.split(text):
        lead, name = "", None
        for line in paragraph.split("\n"):
            lead = lead if _ITEM.match(line) else ""
            for sentence in map(str.strip, _SENTENCE.findall(line)):
                if len(sentence) <= MAX_SENTENCE and not sentence.endswith("?"):
                    yield paragraph, lead or (name if name and _PROPERTY.match(sentence) else ""), sentence
                    lead = sentence if sentence.endswith(":") else lead
                if name is None:
                    name = "" if len(sentence) > MAX_NAME or sentence.endswith((".", "!", "?")) else sentence


def subject_words(text: str) -> set[str]:
    """Those that say which rule it is, without figures and periods of notice."""
    return {word for word in _words(fold(text)) if word.isalpha()} - _GENERIC - _KINDS


def _words(plain: str) -> frozenset[str]:
    return frozenset(terms(_NOTICE.sub(" ", _NEGATION.sub(" ", _FIGURE.sub(" ", plain)))))


def _after_the_figures(plain: str) -> str:
    """What follows them past a comma, as "com a nota fiscal" does, is a proviso and not the subject."""
    end = max((match.end() for match in _FIGURE.finditer(plain)), default=len(plain))
    return plain[end:].partition(", ")[2]


def _figures(match: re.Match[str]) -> list[tuple[str, float]]:
    unit, factor = _UNIT[match["sign"] or match["unit"]]
    if match["scale"]:
        factor *= 1000 if match["scale"] in ("mil", "thousand") else 1_000_000
    numbers = filter(None, (match["amount"], match["low"], match["number"]))
    values = [round(_value(number) * factor, 4) for number in numbers]
    return [(unit, 8640 if (unit, value) == ("hours", 365 * 24) else value) for value in values]


def _value(number: str) -> float:
    """A separator before exactly three digits groups thousands, in either language."""
    whole, *groups = re.split("[.,]", _NUMBER_WORDS.get(number, number))
    decimals = groups.pop() if groups and len(groups[-1]) != 3 else "0"
    return float(f"{whole}{''.join(groups)}.{decimals}")
