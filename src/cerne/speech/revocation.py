"""Whether a later message withdraws a standing instruction. When in doubt, the instruction stands."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from cerne.speech import mood
from cerne.speech.extract import own_sentences
from cerne.speech.instructions import FILLER, instructions_in
from cerne.speech.letters import fold, words
from cerne.speech.lexicon import FUNCTION_WORDS
from cerne.speech.reach import topic_of
from cerne.speech.rules import FROM_NOW_ON, HERE
from cerne.speech.sentence import PAUSES, QUOTE, Phrase, Sentence, Span
from cerne.speech.talk import language_of
from cerne.speech.verbs import ENGLISH_VERBS, INFINITIVES

_PERMITS = Phrase(r"""
    you (?:can|may)(?! not)|you are (?:now )?(?:allowed|free|welcome|ok|clear) to|feel free to|go ahead and
    it is (?:now )?(?:ok|okay|fine|alright|safe) (?:now )?(?:to|if you)|(?:ok|fine) to|i do not mind(?: if you)?
    (?:voces? )?(?:ja |agora )?podem?(?: sim)?(?: voltar a)?(?! parar| deixar de)|(?:esta )?liberad[oa](?: para)?
    volte a
    fique a vontade para|(?:tudo bem|nao tem problema|sem problema)(?: se)?(?= (?:me |\w+r ))|autorizo
""")
_PERMITTED = Phrase(r"(?:is|are) (?:now )?(?:ok|okay|fine|allowed)|(?:esta|estao) liberad[oa]s?")
_RELEASES = Phrase("""
    (?:there is )?no (?:more )?need (?:to|for)|you (?:do not|no longer) (?:have|need) to|you can (?:stop|skip)
    (?:voces? )?nao precisam?(?: mais)?(?: de)?|(?:podem? (?:parar|deixar)|par[ae]) (?:de|com)|nao quero mais
    stop(?= the)
    nao eh? mais (?:necessario|preciso)
    (?:i|we) (?:do not|no longer) (?:need|use|prefer)|nao (?:usamos|prefiro) mais
""")
_WITHDRAWS = Phrase(r"""
    (?:forget|ignore|disregard|scratch|drop|cancel|never mind|i take back)(?: about)? (?:what i (?:said|told you))
    (?:forget|ignore|disregard|scratch|drop)(?: about)? (?:the|that|my) (?:\S+ ){0,3}(?:rule|instruction|thing)
    scrap(?= the)
    (?:esquec[ae]|ignor[ae]|desconsider[ae]|retiro) o que (?:eu )?(?:disse|falei|pedi)
    (?:esquec[ae]|ignor[ae]|desconsider[ae]|cancel[ae]) (?:(?:a|aquela|essa) (?:regra|instrucao|historia)|aquilo)
""")
_WITHDRAWS_ALL = Phrase("""
    (?:forget|ignore|disregard|drop) (?:all )?(?:of )?my (?:previous |earlier )?(?:rules|instructions|preferences)
    (?:esquec[ae]|ignor[ae]|desconsider[ae]) (?:todas )?(?:as )?minhas (?:regras|instrucoes|preferencias)
""")
_JUST_ONCE = Phrase("""
    this (?:time|once|one time)|for once|(?:so )?d?es[st]a vez|so (?:hoje|agora)|excepcionalmente|just today|only
    if(?! you (?:want|need|like))|unless|once|when|after|se(?! (?:quiser|precisar))|quando|depois|tomorrow|amanha
""")
_GOES_ON = Phrase("ja|que|sim|eu|estou|agora|i|anymore")
"""Chat has no comma before the reason: "pode ligar sim já saí do plantão"."""
_GIVES_A_NAME = Phrase(r"call me (?!now |again |back |any|on |at |if |when|from |[,.!] )\w+|me chamar de")
_ANY_TIME = Phrase(r"""
    agora (?:podem? |estou livre )(?:\S+ ){0,4}qualquer hora\w*
    podem? (?:me )?(?:ligar|chamar) (?:\S+ ){0,2}qualquer hora\w*
    (?:you can )?(?:call|text|message|ring) me (?:at )?any ?time
""")
_HOURS = Phrase(r"(?:depois|antes|apos) (?:d?as? )?\d\S*|(?:after|before) \d\S*|de manha|a (?:tarde|noite)|mornings?")
_FORBIDS = Phrase("""
    nunca|jamais|nao|never|not|^no|(?<=, )no|stop|quit|avoid|evitem?|parem?|para de|chega|sem|nada de|proibido|leave
""")
_BREAK = Phrase(r"[,;]|but|mas|(?:and|e)(?= (?:never|always|do not|nunca|sempre|nao) )")
_SCOPE = Phrase(f"""
    {FROM_NOW_ON}|{HERE}|for now|por enquanto
    (?:if|se|because|porque|without|unless|before|after|antes|depois) .*
""")
_EMPTY = (
    FUNCTION_WORDS
    | PAUSES
    | words("""
    use using usar send sending mandar enviar make fazer dar receber receive get prefer prefiro rather stop avoid
    evitar pare parar jamais longer rule regra instruction said disse falei forget ignore esquece esqueca okay fine
    allowed liberado directly direto diretamente novo voltar normalmente quiser precisar vontade go ahead keep coisa
    thing alone leave
""")
)
_SAME = {
    word: group.split()[0]
    for group in (
        "call calls calling phone ring ligar ligacao ligacoes telefonar telefone telefonema",
        "edit touch modify change alter update mexer tocar alterar modificar editar mudar",
        "commit commits committing commitar comitar",
        "delete remove drop apagar deletar remover excluir",
        "run execute rodar executar",
        "answer reply respond answers replies responses responder resposta respostas",
    )
    for word in group.split()
}


class Demand(NamedTuple):
    forbids: bool
    subject: frozenset[str]
    verb: str | None


class Change(NamedTuple):
    """What a message takes back."""

    lifts: tuple[Demand, ...]
    """Each of these ends a rule that demands the same."""
    withdraws: tuple[frozenset[str], ...]
    """Each ends any rule that mentions it. An empty one ends them all."""
    chooses: tuple[tuple[str, str], ...]
    frees_the_hours: bool


def revokes(text: str, instruction: str) -> bool:
    """Whether this later message withdraws or contradicts that standing instruction."""
    change = _change_in(text) if len(text) > 2_000 else _remembered_change_in(text)
    if not any(change):
        return False
    rule = Sentence(instruction[:2_000], language_of(instruction) or "pt")
    demands, topic = list(_demands(rule)), topic_of(rule, Span(0, len(rule)))
    mentioned = frozenset().union(*(demand.subject for demand in demands))
    return (
        any(_is_same(lifted, demand) for lifted in change.lifts for demand in demands)
        or (change.frees_the_hours and bool(rule.find(_HOURS)))
        or any(not subject or subject & mentioned for subject in change.withdraws)
        or any(topic and topic[0] == other and _stem(choice) not in mentioned for other, choice in change.chooses)
    )


def _change_in(text: str) -> Change:
    lifts: list[Demand] = []
    withdraws: list[frozenset[str]] = []
    chooses: list[tuple[str, str]] = []
    frees_the_hours = False
    for sentence in own_sentences(text):
        frees_the_hours |= bool((any_time := sentence.find(_ANY_TIME)) and _is_said(sentence, any_time.start))
        lifts += _lifted(sentence)
        withdraws += _withdrawn(sentence)
        for claim in instructions_in(sentence, []):
            rule = Sentence(claim.text, sentence.language)
            if not claim.inferred and not rule.find(_JUST_ONCE if not claim.lasting else _WITHDRAWS_ALL):
                lifts += (
                    demand._replace(forbids=not demand.forbids)
                    for demand in _demands(rule)
                    if demand.verb or claim.lasting or rule.word(0) == "stop"
                )
                chooses += filter(None, [topic_of(rule, Span(0, len(rule))) if claim.single else None])
    return Change(tuple(lifts), tuple(withdraws), tuple(chooses), frees_the_hours)


_remembered_change_in = lru_cache(maxsize=8)(_change_in)
"""A message is tested against each standing instruction in turn."""


def _is_said(sentence: Sentence, at: int) -> bool:
    opens_clause = sentence.skip(FILLER, sentence.clause(at).start) >= at or sentence.word(at - 1) in (
        "but",
        "mas",
        "so",
        "and",
        "e",
    )
    return opens_clause and at < mood.question_start(sentence) and not mood.is_reported(sentence, at)


def _lifted(sentence: Sentence) -> Iterator[Demand]:
    for pattern, forbids in ((_PERMITS, True), (_RELEASES, False)):
        lead = sentence.find(pattern)
        if (
            lead
            and _is_said(sentence, lead.start)
            and not sentence.find(_JUST_ONCE)
            and not sentence.find(_GIVES_A_NAME)
        ):
            end = sentence.clause(lead.end).end
            reason = sentence.find(_GOES_ON, lead.end + 1, end)
            yield _demand(sentence, Span(lead.end, reason.start if reason else end), forbids=forbids)
    if (verdict := sentence.find(_PERMITTED)) and "?" not in sentence.words and not sentence.find(_JUST_ONCE):
        yield _demand(sentence, Span(sentence.clause(verdict.start).start, verdict.start), forbids=True)


def _withdrawn(sentence: Sentence) -> Iterator[frozenset[str]]:
    if (lead := sentence.find(_WITHDRAWS_ALL)) and _is_said(sentence, lead.start):
        yield frozenset()
    elif (lead := sentence.find(_WITHDRAWS)) and _is_said(sentence, lead.start):
        yield from filter(
            None, [_demand(sentence, Span(lead.start + 1, sentence.clause(lead.start).end), forbids=True).subject]
        )


def _demands(rule: Sentence) -> Iterator[Demand]:
    """A rule such as "nunca me ligue, só WhatsApp" forbids one thing and requires another."""
    start = 0
    while start < len(rule):
        pause = rule.find(_BREAK, start)
        span = Span(start, pause.start if pause else len(rule))
        yield _demand(rule, span, forbids=bool(rule.find(_FORBIDS, span.start, min(span.start + 6, span.end))))
        start = span.end + 1


def _demand(sentence: Sentence, span: Span, *, forbids: bool) -> Demand:
    left_out: set[int] = set()
    at = span.start
    while scope := sentence.find(_SCOPE, at, span.end):
        left_out.update(range(*scope))
        at = scope.end
    written = (
        fold(sentence.written(at))[1:-1].split() if sentence.word(at) == QUOTE else [sentence.word(at)]
        for at in range(*span)
        if at not in left_out
    )
    plain = [INFINITIVES.get(word, word.partition("@")[0] or word) for group in written for word in group]
    kept = [word for word in plain if word not in _EMPTY]
    is_verb = bool(kept) and (kept[0] in ENGLISH_VERBS or kept[0] in INFINITIVES.values())
    return Demand(forbids, frozenset(map(_stem, kept)), _stem(kept[0]) if is_verb else None)


def _stem(word: str) -> str:
    bare = word.removesuffix("ing") if len(word) > 5 else word
    word = (
        _SAME.get(word)
        or _SAME.get(bare)
        or _SAME.get(bare + "e")
        or _SAME.get(bare[:-1] if bare != word else "")
        or bare
    )
    return word.removesuffix("s").removesuffix("e")


def _is_same(lifted: Demand, demand: Demand) -> bool:
    """The rule "never push to main" is lifted by "you can push", but not by "you can push to my fork"."""
    if lifted.forbids != demand.forbids or not (lifted.subject and demand.subject):
        return False
    if lifted.verb and lifted.verb not in demand.subject:
        return False
    if lifted.subject == {"edit"} != demand.subject:
        return False  # "pode mudar" answers a question about something else
    return lifted.subject <= demand.subject or (
        lifted.forbids and demand.subject <= lifted.subject and len(lifted.subject - demand.subject) < 2
    )
