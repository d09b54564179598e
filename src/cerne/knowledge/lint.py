"""Finding what would confuse a model: repeats, lapsed documents and rules that disagree."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from cerne.config.knowledge import IntentSettings
from cerne.knowledge.chunks import passages_of
from cerne.knowledge.drafts import Details
from cerne.knowledge.governance import Version, comparable
from cerne.knowledge.records import Finding, Status
from cerne.knowledge.retrieval import statements_of
from cerne.knowledge.statements import Statement, contradict
from cerne.search.analyser import terms
from cerne.speech import fold

PROMPT = "system prompt"
MIN_TERMS = 3
MAX_RIVALS = 100
"""How many statements each one is compared with, which keeps a base full of like sentences from taking forever."""


def lint(status: Mapping[Version, Status], intents: Mapping[str, IntentSettings], prompt: str = "") -> list[Finding]:
    current = sorted((each for each, state in status.items() if state == "in_force"), key=lambda each: each.id)
    expired = sorted((each for each, state in status.items() if state == "expired"), key=lambda each: each.id)
    findings = [
        Finding(kind="expired", documents=(each.id,), message=f"{each.label} has expired, and nothing replaces it.")
        for each in expired
    ]
    findings += _unknown_names(current, intents)
    if prompt.strip():
        current.insert(0, Version("", PROMPT, 1, "", Details(), None, None, 0, None, tuple(passages_of(prompt))))
    return [*findings, *_duplicates(current), *_tied_groups(current), *_contradictions(current)]


def _unknown_names(current: list[Version], intents: Mapping[str, IntentSettings]) -> Iterator[Finding]:
    known = {fold(each.details.collection) for each in current}
    for name, intent in intents.items():
        for collection in intent.collections or ():
            if fold(collection) not in known:
                message = f"The intent '{name}' searches the collection '{collection}', which has nothing in force."
                yield Finding(kind="setting", documents=(), message=message)
    declared = set(map(fold, intents))
    for each in current:
        for name in each.details.when.get("intent", ()):
            if fold(name) not in declared:
                message = f"{each.label} is sent at the intent '{name}', which is not declared."
                yield Finding(kind="setting", documents=(each.id,), message=message)


def _duplicates(current: list[Version]) -> Iterator[Finding]:
    """Paragraphs with the same words, whatever their order, case and endings."""
    holders: dict[object, list[tuple[Version, str]]] = defaultdict(list)
    for version in current:
        for passage in version.passages:
            whole = [f"{passage.heading} {passage.text}"] if version.details.row else passage.text.split("\n\n")
            for paragraph in passage.text.split("\n") if version.id == PROMPT else whole:
                if len(words := frozenset(terms(paragraph))) >= MIN_TERMS:
                    holders[words, "nao " in fold(paragraph) or "not " in fold(paragraph)].append((version, paragraph))
    reported = set()
    for (first, text), *others in holders.values():
        twins = [each.id for each, _ in others if _meet(first, each) and (each is not first or first.id == PROMPT)]
        ids = tuple(dict.fromkeys([first.id, *twins]))
        if twins and (ids not in reported or PROMPT in ids):
            reported.add(ids)
            who = f"{', '.join(ids[:5])} say the same" if len(ids) > 1 else f"The {PROMPT} repeats itself"
            yield Finding(kind="duplicate", documents=ids, message=f'{who}: "{" ".join(text.split())[:120]}"')


def _tied_groups(current: list[Version]) -> Iterator[Finding]:
    groups = defaultdict(list)
    for each in current:
        if each.details.conflict_group:
            groups[each.details.conflict_group, each.rank].append(each)
    for (name, _), members in groups.items():
        if tie := next((pair for pair in combinations(members[:MAX_RIVALS], 2) if _meet(*pair)), None):
            message = f"{tie[0].id} and {tie[1].id} tie in the conflict group '{name}'. Give one a higher priority."
            yield Finding(kind="contradiction", documents=(tie[0].id, tie[1].id), message=message)


def _contradictions(current: list[Version]) -> Iterator[Finding]:
    stated = [
        (version, each) for version in current for part in version.passages for each in statements_of(version, part)
    ]
    reported = set()
    for (one, first), (other, second) in _likely_pairs(stated):
        pair = frozenset([(one.id, first.sentence), (other.id, second.sentence)])
        if pair not in reported and _undecided(one, other, first, second) and contradict(first, second):
            reported.add(pair)
            message = f'{one.id} says "{first.sentence}" but {other.id} says "{second.sentence}"'
            yield Finding(kind="contradiction", documents=tuple(dict.fromkeys((one.id, other.id))), message=message)


def _likely_pairs(stated: list[tuple[Version, Statement]]) -> Iterable[tuple[tuple[Version, Statement], ...]]:
    """One subject must lie within the other, so it is enough to look where its rarest word is."""
    holders = defaultdict(list)
    for at, (_, statement) in enumerate(stated):
        for word in statement.subject:
            holders[word, bool(statement.figures)].append(at)
    sizes = Counter({key: len(positions) for key, positions in holders.items()})
    for at, (_, statement) in enumerate(stated):
        if statement.figures or statement.negated:
            rarest = min(((word, bool(statement.figures)) for word in sorted(statement.subject)), key=sizes.__getitem__)
            yield from (
                (stated[min(at, other)], stated[max(at, other)])
                for other in holders[rarest][:MAX_RIVALS]
                if other != at
            )


def _undecided(one: Version, other: Version, first: Statement, second: Statement) -> bool:
    """Neither priority nor scope settles it. Within a document, a more specific sentence is taken as an exception."""
    if one is other:
        return one.id == PROMPT or (first.subject, first.heading) == (second.subject, second.heading)
    return PROMPT in (one.id, other.id) or (one.rank == other.rank and _meet(one, other))


def _meet(one: Version, other: Version) -> bool:
    """Whether some call could get both."""
    mine, theirs = one.details.scope, other.details.scope
    return all(
        {comparable(name, value) for value in mine[name]} & {comparable(name, value) for value in theirs[name]}
        for name in mine.keys() & theirs.keys()
    )
