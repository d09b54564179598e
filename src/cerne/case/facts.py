"""Long-term memory's share of an update. Where the model has read a turn, its reading replaces that of the rules."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import sqlalchemy as sa

from cerne.case.state import CaseTurn
from cerne.memory import episodes, statements
from cerne.memory.extract import MAX_CLAIMS, PLACES
from cerne.memory.owners import Owner
from cerne.memory.results import Fact
from cerne.memory.timeline import Statement, replay, same
from cerne.speech import Attribute, Claim, mask_secrets, own_words
from cerne.store.tables import memory as tables
from cerne.text.folding import fold
from cerne.text.redaction import ERASED
from cerne.text.sentences import sentences

MAX_FIELD, MAX_KNOWN, MAX_PROPOSALS = 500, 60, 200
LAST_PARTS = 3  # a value may be typed over this many messages, and then one more
_WORD = re.compile(r"\w+")
_USUAL = {"name": True, "city": True, "address": True, "email": True, "phone": True, "plan": True, "allergy": False}
_OVERRULED = Claim("fact", "", "", "", "", single=False)


@dataclass(frozen=True, slots=True)
class Known:
    """What memory held before the turns in hand."""

    facts: Sequence[Fact] = ()
    team: Sequence[Attribute] = ()

    @classmethod
    def before(cls, owner: Owner, unread: set[str], team: Sequence[Attribute]) -> "Known":
        with owner.store.read() as connection:
            said = [each for each in statements.load(connection, owner) if each.source not in unread]
        return cls([version.fact() for version in replay(said) if version.status == "current"][-MAX_KNOWN:], team)

    @property
    def single(self) -> dict[str, bool]:
        return _USUAL | {f.attribute: f.single for f in self.facts} | {each.name: each.single for each in self.team}

    def shown(self) -> dict[str, list[str]]:
        """Every attribute in use, with its values."""
        return {name: [fact.value for fact in self.facts if fact.attribute == name] for name in sorted(self.single)}


def claims_of(proposals: list[Any], turns: Sequence[CaseTurn], read: int, known: Known) -> dict[str, list[Claim]]:
    """By the id of each new turn of the user's. Whatever cannot be traced to their own words is dropped."""
    found: dict[str, list[Claim]] = {}
    wanted = [each for each in proposals[:MAX_PROPOSALS] if isinstance(each, dict)]
    for before, turn in pairwise([None, *turns]):
        if turn and turn.role == "user" and turn.number > read:
            asked = before.text if before and before.role == "assistant" and "?" in before.text else ""
            earlier = [each.text for each in turns if each.role == "user" and each.number < turn.number]
            own = (each for each in wanted if each.get("turn") == turn.number)
            claims = (_checked(each, turn, asked, earlier, known) for each in own)
            found[turn.id] = list(filter(None, claims))[:MAX_CLAIMS]
    return found


def write(
    connection: sa.Connection, owner: Owner, claims: dict[str, list[Claim]], whole: set[str], team: Sequence[Attribute]
) -> int:
    """`whole` names the turns of which the model saw every word. Returns the version to embed, or 0."""
    version, said = owner.advance(connection), episodes.load(connection, owner, tables.episodes.c.id.in_(claims))
    new = [
        statements.heard(owner, claim, episode, "model", order / PLACES)
        for episode in said
        for order, claim in enumerate(claims[episode.id], MAX_CLAIMS + 1)
    ]
    new = statements.unless_erased(owner, new, said)
    declared, ids = {each.name for each in team}, {each.id for each in new}

    def is_overruled(each: Statement) -> bool:
        is_guess = each.origin == "rules" and each.kind in ("fact", "instruction") and each.attribute not in declared
        return is_guess and each.source in whole and each.id not in ids

    stale = [each for each in statements.load(connection, owner) if is_overruled(each)]
    # A blank from the model tells a later rebuild that the rules have no say in this turn.
    marked = (episode for episode in said if any(each.source == episode.id for each in stale))
    new += [replace(statements.heard(owner, _OVERRULED, each, "model", 0), kind="blank") for each in marked]
    return version if statements.write(connection, owner, new, "model", stale=[each.id for each in stale]) else 0


def _checked(proposal: dict[str, Any], turn: CaseTurn, asked: str, earlier: list[str], known: Known) -> Claim | None:
    kind, value = proposal.get("kind", "fact"), _field(proposal, "value")
    name = "_".join(fold(_field(proposal, "attribute")).split())[:40] or ("rule" if kind == "instruction" else "")
    if kind not in ("fact", "instruction", "retraction") or not (name and value):
        return None
    if ERASED in value or mask_secrets(value) != value or not (said := own_words(turn.text).strip()):
        return None
    quote = next((each for each in (*sentences(said), said) if same(value) in same(each)), None)
    is_ended = kind == "retraction" and any((f.attribute, same(f.value)) == (name, same(value)) for f in known.facts)
    values = (fact.value for fact in known.facts if fact.attribute == name)
    parts = chain(map(own_words, [" \n".join(earlier[-LAST_PARTS:]), *earlier]), values)
    is_implied = kind == "fact" and (same(value) in same(asked) or _is_joined(value, said, parts))
    if quote is None and not (is_ended or is_implied):
        return None
    label = " ".join(_field(proposal, "label").split()[:4])[:40] or name
    text = value if kind == "instruction" else f"{label}: {value}"  # beyond a label, the model's wording is never kept
    single = name != "rule" and known.single.get(name, proposal.get("single") is True)
    return Claim(kind, name, value, text, (quote or said)[: 2 * MAX_FIELD], single)


def _is_joined(value: str, said: str, earlier: Iterable[str]) -> bool:
    """As "Rua Ipê 210" is from "Rua Ipê 120" and "no, it is 210": some word is new, and none is the model's."""
    wanted, now = _words(value), _words(said)
    return bool(wanted & now) and any(wanted <= now | _words(text) for text in earlier)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(fold(text)))


def _field(proposal: dict[str, Any], key: str) -> str:
    value = proposal.get(key)
    return " ".join(str(value).split()) if isinstance(value, str | int) and len(str(value)) <= MAX_FIELD else ""
