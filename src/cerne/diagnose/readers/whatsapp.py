"""Chats exported from WhatsApp, on Android and iOS."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby

from cerne.diagnose.phrases import cues
from cerne.diagnose.readers.times import STAMP, DateOrder, read_times
from cerne.diagnose.transcript import TimedMessage, Transcript
from cerne.dialects import CHAT
from cerne.errors import InputError
from cerne.speech import fold

_LEAD = 2  # cues by which one speaker must lead to be taken for the agent
_MARKS = "\u200e\u200f\u202a\u202c\u2068\u2069\ufeff"
_UNMARKED = str.maketrans("\u202f\xa0", "  ", _MARKS)
_START = re.compile(rf"[{_MARKS}\s]*+(?:\[({STAMP})\]|({STAMP})\s++[-–])\s++")
_SPEAKER = re.compile(r"([^:\n\"“]{1,80}):(?:\s|$)")
_NOTICE = re.compile(
    "end-to-end encrypt|criptografia de ponta|encriptadas ponto a ponto|business account|conta comercial|"
    "secure service from meta|servico seguro da meta|security code|codigo de seguranca|disappearing messages|"
    "mensagens temporarias|is a contact|e um contato|created (?:this )?group|criou (?:o|este) grupo"
)
_EDITED = re.compile(r"<(?:This message was edited|Mensagem editada)>")
_PORTUGUESE_PHONE = re.compile(
    "criptografia de ponta|encriptadas ponto|conta comercial|midia oculta|ocultad[oa]|arquivo anexado|mensagem apagada"
)
_BRAZILIAN_STAMP = re.compile(r"\d\d/\d\d/\d{4} \d\d:\d\d")  # English exports put a comma after the date
_AGENT_SAYS = cues(r"""
    posso (?:te |lhe )?ajudar, assistente virtual, bem[- ]vind[oa], protocolo, nossa (?:equipe|loja), a disposicao,
    (?:seu|sua) (?:pedido|plano|cpf|conta|compra|e-?mail|cadastro), can i (?:help|assist), virtual assistant,
    welcome to, your (?:order|plan|account|booking|e-?mail), our (?:team|store), anything else
""")
_CUSTOMER_SAYS = cues(r"""
    (?:meu|minha) (?:pedido|plano|cpf|conta|compra|senha), quero, queria, comprei, voces,
    my (?:order|plan|account|booking|password), i (?:want|bought|ordered), i'd like, do you (?:have|sell)
""")
_BUSINESS = cues(r"loja, suporte, atendimento, assistente, sac, bot, store, shop, support, assistant, ltda")


@dataclass
class _Bubble:
    line: int
    stamp: str
    speaker: str
    lines: list[str]

    @property
    def text(self) -> str:
        return _EDITED.sub("", "\n".join(self.lines)).translate(_UNMARKED).strip()


def is_export(text: str) -> bool:
    """A few lines of title may come first, when a chat was pasted into a document."""
    return any(_START.match(line) for line in text.lstrip()[:4000].split("\n")[:8])


def read(text: str, agent: str | None, dates: DateOrder | None) -> Transcript:
    bubbles = [bubble for bubble in _bubbles(text) if bubble.speaker and bubble.text]
    if not bubbles:
        raise InputError("the chat has no messages.")
    stamps, places = [bubble.stamp for bubble in bubbles], [f"line {bubble.line}" for bubble in bubbles]
    in_portuguese = _PORTUGUESE_PHONE.search(fold(text)) or _BRAZILIAN_STAMP.fullmatch(stamps[0])
    times = read_times(stamps, places, dates, "dmy" if in_portuguese else None)
    speakers = list(dict.fromkeys(bubble.speaker for bubble in bubbles))
    chosen = _named(agent, speakers) if agent else _likely_agent(bubbles, speakers)
    entries = []
    for is_agent, run in groupby(zip(bubbles, times, strict=True), lambda pair: pair[0].speaker == chosen):
        burst, moments = zip(*run, strict=True)
        named = len(speakers) > 2 and not is_agent
        said = "\n".join(f"{bubble.speaker}: {bubble.text}" if named else bubble.text for bubble in burst)
        # The wait for a reply runs from the user's last bubble to the agent's first.
        entries.append(
            TimedMessage(CHAT.assistant(said), moments[0]) if is_agent else TimedMessage(CHAT.user(said), moments[-1])
        )
    notices = [] if agent else [f"{chosen} was taken to be the agent. Pass --agent NAME if that is wrong."]
    return replace(Transcript.of_entries("", CHAT, entries), notices=notices)


def _bubbles(text: str) -> list[_Bubble]:
    bubbles: list[_Bubble] = []
    for number, line in enumerate(text.split("\n"), 1):
        if start := _START.match(line):
            rest = line[start.end() :]
            named = _SPEAKER.match(rest)
            said = rest[named.end() :] if named else ""
            # Android's own notices have no speaker. iOS gives them one, and a direction mark.
            is_notice = said.startswith("\u200e") and _NOTICE.search(fold(said))
            speaker = named[1].translate(_UNMARKED).strip("~ ") if named and not is_notice else ""
            bubbles.append(_Bubble(number, (start[1] or start[2]).translate(_UNMARKED), speaker, [said.rstrip()]))
        elif bubbles:
            bubbles[-1].lines.append(line.rstrip())
    return bubbles


def _named(agent: str, speakers: list[str]) -> str:
    wanted = fold(agent.strip())
    matches = [name for name in speakers if fold(name) == wanted] or [name for name in speakers if wanted in fold(name)]
    if len(matches) != 1:
        raise InputError(f"--agent {agent!r} must name one of its speakers: {_listed(speakers)}.")
    return matches[0]


def _likely_agent(bubbles: list[_Bubble], speakers: list[str]) -> str:
    cues = Counter({name: _LEAD * bool(_BUSINESS.search(fold(name))) for name in speakers})
    for bubble in bubbles:
        said = fold(bubble.text)
        cues[bubble.speaker] += bool(_AGENT_SAYS.search(said)) - bool(_CUSTOMER_SAYS.search(said))
    (leader, most), *others = cues.most_common(2)
    if not others or most - others[0][1] < _LEAD:
        raise InputError(f"it does not show who the agent is. Pass --agent with one of: {_listed(speakers)}.")
    return leader


def _listed(speakers: list[str]) -> str:
    return ", ".join(map(repr, speakers[:10]))
