"""Which of the passages and readings in view no longer hold."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from cerne.knowledge import offer_keys
from cerne.knowledge.chunks import Passage
from cerne.knowledge.governance import Version, short_hash, situation, unmet
from cerne.knowledge.retrieval import Candidate
from cerne.knowledge.snapshot import Snapshot, Standing
from cerne.lang.reasons import reason
from cerne.log.offers import Change, Question
from cerne.lru import Lru
from cerne.search.analyser import terms

REMOVED = "the document was removed"

_keyed: Lru[str, dict[str, Passage]] = Lru(20_000)  # a stored version's passages never change


def changes_in(snapshot: Snapshot | None, question: Question) -> list[Change]:
    keys = sorted(key for key in question.in_view if key.startswith(offer_keys.DOCUMENT))
    stale = list(_stale_readings(question))
    if snapshot is None:
        return [Change(key, REMOVED) for key in keys] + stale
    standing, here = snapshot.standing(question.now.timestamp()), situation(question.scope)
    return [change for key in keys if (change := _change(key, snapshot, standing, here))] + stale


def _stale_readings(question: Question) -> Iterator[Change]:
    for key in sorted(key for key in question.in_view if key.startswith(offer_keys.LIVE)):
        _, expires, source = offer_keys.live_parts(key)
        if question.now.timestamp() > expires:
            text = f"An earlier reading from {source} is out of date. Rely only on a newer one."
            yield Change(
                key,
                "the reading is stale",
                offer_keys.note(key, reason("live_source", name=source), text, reason("reading_stale")),
            )


def _change(key: str, snapshot: Snapshot, standing: Standing, here: Mapping[str, str]) -> Change | None:
    whole = ":".join(key.partition("~")[0].split(":")[:4])
    id = snapshot.ids_by_hash.get(key.split(":")[2], "")
    current = standing.current.get(id)
    if current and whole in _by_key(current):
        # A call that says nothing of a scope is no sign that it has changed.
        moved = [name for name in unmet(current.details.scope, here) if name in here]
        return (
            _ended(key, current, f"is for another {moved[0]}", reason("view_out_of_scope", name=moved[0]))
            if moved
            else None
        )
    for old in sorted(snapshot.by_id.get(id, ()), key=lambda each: -each.number):
        if passage := _by_key(old).get(whole):
            if current and not unmet(current.details.scope, here):
                return _replaced(key, old, passage, current)
            if standing.status[old] == "withdrawn" and not current:
                return Change(key, "the document was withdrawn")
            if standing.status[old] == "expired":
                return _ended(key, old, "has expired", reason("view_expired"))
            return _ended(key, old, "is no longer in force", reason("view_ended"))
    return Change(key, REMOVED)


def _by_key(version: Version) -> dict[str, Passage]:
    keyed = _keyed.get(version.key)
    if keyed is None:
        keyed = {offer_keys.passage_key(version, passage): passage for passage in version.passages}
        _keyed.put(version.key, keyed, len(keyed))
    return keyed


def _ended(key: str, version: Version, what: str, why: str) -> Change:
    text = f"The document {version.label}, quoted earlier, {what}. Do not rely on it."
    return Change(key, why, offer_keys.note(key, version.label, text, why))


def _replaced(key: str, old: Version, passage: Passage, current: Version) -> Change:
    why = reason("version_replaced", old=old.version, new=current.version)
    words, before = set(terms(passage.text)), set(old.passages)

    def likeness(other: Passage) -> float:
        theirs = set(terms(other.text))
        return len(words & theirs) / max(len(words | theirs), 1) + 0.5 * (other.heading == passage.heading)

    successor = max((each for each in current.passages if each not in before), key=likeness, default=None)
    if successor is None or (len(current.passages) > 1 and likeness(successor) < 0.15):
        text = f"The passage quoted earlier from {old.label} is not in version {current.version}. Do not rely on it."
        return Change(key, why, offer_keys.note(key, current.label, text, why))
    replaces = f"version {old.version}, quoted earlier, which no longer holds"
    offer = offer_keys.passage_offer(Candidate(current, successor), why, "required", replaces)
    return Change(key, why, replace(offer, key=f"{offer.key}~{short_hash(key)}"))
