"""Facts and instructions written on purpose, by the operator or through a tool."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from cerne.errors import InputError, NotFoundError
from cerne.memory import statements
from cerne.memory.jobs import Queue, Stage
from cerne.memory.owners import Owner
from cerne.memory.results import Authority, Fact
from cerne.memory.timeline import RANK, Origin, replay, same
from cerne.speech import Attribute, Claim, claims_in, mask_secrets
from cerne.text.folding import fold

MAX_CHARACTERS = 2000
NOTE = "note"
_LABELLED = re.compile(r"([^:\n]{1,40}):\s+(\S.*)", re.DOTALL)


def checked(text: str) -> str:
    if not isinstance(text, str) or not text.strip() or len(text) > MAX_CHARACTERS:
        raise InputError(f"A fact or an instruction is a text of 1 to {MAX_CHARACTERS:,} characters.")
    return mask_secrets(text.strip())


def understood(text: str, attribute: str | None, known: Sequence[Fact], team: Sequence[Attribute]) -> list[Claim]:
    """What the text states, as a user would say it or as "plan: Pro". Anything else is kept whole, as a note."""
    labels = {fold(name): each.name for each in team for name in (each.name, each.label or each.name)}
    for fact in known:
        if fact.kind == "fact" and fact.attribute != NOTE:
            labels |= dict.fromkeys([fold(fact.attribute), fold(_label(fact))], fact.attribute)
    if not attribute and (found := _LABELLED.fullmatch(text)) and fold(found[1]) in labels:
        return [_valued(labels[fold(found[1])], found[2], known, team)]
    if attribute:
        return [_valued(labels.get(fold(attribute), attribute), text, known, team)]
    claims = [claim for claim in claims_in(text, attributes=team) if not claim.inferred]
    quoted = sum(len(quote) for quote in {claim.quote for claim in claims})
    is_whole = quoted >= 0.8 * len(text) and any(claim.kind != "retraction" for claim in claims)
    return claims if is_whole else [*claims, Claim("fact", NOTE, text, text, text, single=False)]


def _label(fact: Fact) -> str:
    found = _LABELLED.fullmatch(fact.text)
    return found[1] if found else fact.attribute


def _valued(attribute: str, value: str, known: Sequence[Fact], team: Sequence[Attribute]) -> Claim:
    """An attribute is single-valued unless it is declared otherwise, or this user's statements show otherwise."""
    declared = next((each for each in team if each.name == attribute), None)
    earlier = next((fact for fact in known if fact.attribute == attribute), None)
    label = (declared and declared.label) or (_label(earlier) if earlier else attribute)
    single = declared.single if declared else earlier.single if earlier else attribute != NOTE
    return Claim("fact", attribute, value, f"{label}: {value}", f"{label}: {value}", single)


def edited(fact: Fact, text: str, team: Sequence[Attribute]) -> list[Claim]:
    """The claims that put `text` in a fact's place. It may be the bare value."""
    if fact.kind == "instruction" or fact.attribute == NOTE:
        new = Claim(fact.kind, fact.attribute, text, text, text, fact.single)
    else:
        stated = (claim for claim in understood(text, None, [fact], team) if claim.kind == "fact")
        bare = _valued(fact.attribute, text, [fact], team)
        new = next((claim for claim in stated if claim.attribute == fact.attribute), bare)
    if fact.single or same(new.value) == same(fact.value):
        return [new]
    return [Claim("retraction", fact.attribute, fact.value, "", "", single=False), new]


def find(known: Sequence[Fact], id: str) -> Fact:
    if fact := next((fact for fact in known if fact.id == id), None):
        return fact
    raise NotFoundError(f"This user's memory has no fact with the id '{id}'.")


def hold(connection: sa.Connection, owner: Owner, id: str, expected: str | None = None) -> Fact:
    """A fact that nobody else can change until the transaction ends. `expected` is its text, as seen when current."""
    owner.advance(connection)
    fact = find([version.fact() for version in replay(statements.load(connection, owner))], id)
    if expected is not None and (fact.status, fact.text) != ("current", expected):
        raise InputError("Nothing was saved: this fact has changed since it was read. Look at what holds now.")
    return fact


def withdraw(owner: Owner, fact: Fact, at: datetime) -> None:
    """With no more authority than it takes, so that the user can still state the same value later."""
    claim = Claim("retraction", fact.attribute, fact.value, "", "", single=False)
    authority: Authority = "operator" if fact.authority == "operator" else "user"
    with owner.store.write() as connection:
        ending = statements.written(claim, authority, fact.speaker, at.timestamp(), owner.advance(connection))
        statements.write(connection, owner, [ending], "operator")


def write(
    owner: Owner,
    queue: Queue | None,
    claims: Sequence[Claim],
    authority: Authority,
    at: datetime,
    speaker: str = "",
    origin: Origin = "manual",
) -> list[Fact]:
    """Store the claims at once. Returns the facts that they opened or confirmed. `queue` takes the embedding job."""
    if authority not in RANK:
        raise InputError(f"An authority is one of: {', '.join(RANK)}.")
    if authority == "inferred":  # a model can be talked into anything, so what it writes never becomes an order
        claims = [replace(each, kind="fact", attribute=NOTE, single=False) if each.kind == "instruction" else each
                  for each in claims]  # fmt: skip
    with owner.store.write() as connection:
        version = owner.advance(connection, len(claims))
        new = [
            replace(statements.written(claim, authority, speaker, at.timestamp(), position), origin=origin)
            for position, claim in enumerate(claims, version - len(claims) + 1)
        ]
        statements.write(connection, owner, new, authority)
        if queue:
            queue.add(connection, owner, Stage.EMBED, [(version, version)])
        versions = replay(statements.load(connection, owner))
    return [each.fact() for each in versions if any(statement in new for statement in each.statements)]
