"""Signs that the conversation lost its course."""

from collections import defaultdict
from itertools import groupby, islice

from cerne.diagnose.doctor.checkup import AgentReply, Checkup, Findings
from cerne.lang.phrases import DOCTOR
from cerne.search.analyser import terms
from cerne.speech import asks_for_work
from cerne.text.folding import fold

ESTABLISHED = 3  # times that a reply was given before it counts as a pattern
LOOP = 4
_OPENING_LENGTH = 120
_SHORTEST_PATTERN = 4  # terms


def stages_mixed(checkup: Checkup) -> Findings:
    """The agent welcomes a user who is already being served, or goes back to selling after the sale."""
    visits, turns = checkup.visits, checkup.transcript.turns
    visit, began, closed, mixed = -1, 0, False, {}
    for reply in checkup.replies:
        if visits[reply.position] != visit:
            visit, began, closed = visits[reply.position], turns[reply.position], False
        said = fold(reply.text)
        if closed and reply.position == reply.asked_at + 1 and DOCTOR.reopens.whole.search(fold(reply.question)):
            closed = False
        restarts = turns[reply.position] >= began + 2 and _welcomes(reply)
        if restarts or (closed and DOCTOR.selling.whole.search(said)):
            mixed[reply.position] = reply.text
        closed = closed or bool(DOCTOR.closed.regex.search(said))
    if mixed:
        yield checkup.finding("stages_mixed", mixed, reply=next(iter(mixed.values())))


def _welcomes(reply: AgentReply) -> bool:
    """A welcome opens a reply. It is in order after a sale, or after a lone word that may be a greeting."""
    said = fold(reply.text)
    is_prompted = DOCTOR.closed.regex.search(said) or (len(reply.question.split()) < 2 and "?" not in reply.question)
    return DOCTOR.welcome.whole.search(said, 0, _OPENING_LENGTH) is not None and not is_prompted


def pattern_takeover(checkup: Checkup) -> Findings:
    """A reply that was given again and again is given to a message that has nothing to do with it."""
    prompts: defaultdict[frozenset[str], list[set[str]]] = defaultdict(list)
    topics: defaultdict[frozenset[str], set[str]] = defaultdict(set)
    taken = {}
    for reply in checkup.replies:
        pattern = frozenset(term for term in terms(reply.text) if term.isalpha())
        if len(pattern) < _SHORTEST_PATTERN or reply.message.calls or DOCTOR.courtesy.whole.search(fold(reply.text)):
            continue
        pattern = _closest(pattern, prompts)
        asked = set(terms(reply.question))
        related = sum(bool(earlier & pattern) for earlier in prompts[pattern][-50:])
        is_stray = len(asked) >= 2 and asked.isdisjoint(pattern | topics[pattern]) and asks_for_work(reply.question)
        if len(prompts[pattern]) >= ESTABLISHED and related and is_stray:
            taken[reply.position] = (reply, len(prompts[pattern]))
        else:
            prompts[pattern].append(asked)
            topics[pattern] |= asked
    if taken:
        reply, times = next(iter(taken.values()))
        yield checkup.finding("pattern_takeover", taken, reply=reply.text, question=reply.question, times=times)


def _closest(pattern: frozenset[str], known: dict[frozenset[str], list[set[str]]]) -> frozenset[str]:
    """A recent pattern that says nearly the same, or this one."""
    if pattern in known:
        return pattern
    recent = islice(reversed(known), 100)
    return next((each for each in recent if len(each & pattern) >= 0.7 * len(each | pattern)), pattern)


def tool_loop(checkup: Checkup) -> Findings:
    """The same call, with the same result, several times running in one turn."""

    def step(position: int) -> tuple[int, str, str, str]:
        call = checkup.answered[position]
        return checkup.transcript.turns[position], call.name, call.arguments, checkup.messages[position].text

    runs = [(key, list(run)) for key, run in groupby(checkup.answered, step)]
    loops = [
        (name, run)
        for (_, name, given, _), run in runs
        if len(run) >= LOOP and not DOCTOR.polls.any_case.search(name + given)
    ]
    if loops:
        name, longest = max(loops, key=lambda loop: len(loop[1]))
        yield checkup.finding("tool_loop", [place for _, run in loops for place in run], tool=name, times=len(longest))
