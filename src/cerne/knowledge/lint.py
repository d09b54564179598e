"""Finding what would confuse a model: repeats, lapsed documents and rules that disagree."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations

from cerne.background.llm import ChatModel
from cerne.config.sections import IntentSettings
from cerne.knowledge.chunks import passages_of
from cerne.knowledge.contradictions import MAX_RIVALS, PROMPT, contradictions, meet
from cerne.knowledge.drafts import Details
from cerne.knowledge.governance import Version
from cerne.knowledge.records import Finding, LintReport, Status
from cerne.search.analyser import terms
from cerne.text.folding import fold

MIN_TERMS = 3


def lint(
    status: Mapping[Version, Status], intents: Mapping[str, IntentSettings], prompt: str, model: ChatModel | None
) -> LintReport:
    current = sorted((each for each, state in status.items() if state == "in_force"), key=lambda each: each.id)
    expired = sorted((each for each, state in status.items() if state == "expired"), key=lambda each: each.id)
    findings = [
        Finding(kind="expired", documents=(each.id,), message=f"{each.label} has expired, and nothing replaces it.")
        for each in expired
    ]
    findings += _unknown_names(current, intents)
    if prompt.strip():
        current.insert(0, Version("", PROMPT, 1, "", Details(), None, None, 0, None, tuple(passages_of(prompt))))
    found, checked = contradictions(current, model)
    return LintReport(findings=[*findings, *_duplicates(current), *_tied_groups(current), *found], checked=checked)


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
        twins = [each.id for each, _ in others if meet(first, each) and (each is not first or first.id == PROMPT)]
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
        if tie := next((pair for pair in combinations(members[:MAX_RIVALS], 2) if meet(*pair)), None):
            message = f"{tie[0].id} and {tie[1].id} tie in the conflict group '{name}'. Give one a higher priority."
            yield Finding(kind="contradiction", documents=(tie[0].id, tie[1].id), message=message)
