"""What the model is offered for one message, and which earlier offers no longer hold.

Required documents come first, then live data, then the relevant passages. An offer's key holds all that is needed to
tell whether its text still stands, so nothing is kept for each conversation:
    knowledge:doc:ID:PASSAGE                hashes of the document's id and of the passage
    knowledge:live:TEXT:EXPIRES:SOURCE      a hash of the reading, and when it goes stale, in milliseconds
    knowledge:note:HASH                     a hash of the key that it calls off; a note is never corrected
A passage that comes as a correction, or again after it was called off, has a suffix from "~" on.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from cerne.knowledge.chunks import Passage
from cerne.knowledge.governance import Version, comparable, short_hash, situation, unmet
from cerne.knowledge.live import Reading
from cerne.knowledge.retrieval import REPORTED, Candidate, Retriever
from cerne.knowledge.snapshot import Snapshot, Standing
from cerne.lang.reasons import reason
from cerne.log.offers import Change, Need, Offer, Question, Rejection, Retrieval
from cerne.lru import Lru
from cerne.search.analyser import terms
from cerne.text import tokens
from cerne.text.blocks import block

DOCUMENT, LIVE, NOTE = "knowledge:doc:", "knowledge:live:", "knowledge:note:"
_CUT = "\n[the rest did not fit]"


def passage_key(version: Version, passage: Passage) -> str:
    """A passage that a new version leaves as it was keeps its key, and is not sent again."""
    return f"{DOCUMENT}{short_hash(version.id)}:{short_hash(passage.heading, passage.text)}"


def passage_offer(candidate: Candidate, why: str, need: Need = "conditional", replaces: str | None = None) -> Offer:
    version, passage = candidate.version, candidate.passage
    if version.is_rule:
        rank = {"priority": version.details.priority or None, "specific_to": ", ".join(version.details.scope)}
        text = block("rule", passage.text, name=version.id, when=version.details.condition, **rank, replaces=replaces)
        return Offer(passage_key(version, passage), "knowledge", text, version.label, why, need)
    text = block(
        "knowledge",
        passage.text,
        id=version.id,
        version=version.version,
        source=version.details.source,
        section=passage.heading,
        # By these the model can tell which of two passages prevails, where no conflict group has decided.
        priority=version.details.priority or None,
        specific_to=", ".join(version.details.scope),
        overrides=", ".join(sorted(candidate.overrides)),
        replaces=replaces,
    )
    return Offer(passage_key(version, passage), "knowledge", text, candidate.label, why, need, candidate.score)


def note_key(about: str) -> str:
    return NOTE + short_hash(about)


def standing_keys(in_view: Collection[str]) -> set[str]:
    """Those that were not called off, without their suffixes."""
    return {key.partition("~")[0] for key in in_view if note_key(key) not in in_view}


def offered_again(offer: Offer, in_view: Collection[str]) -> Offer:
    """Under a key of its own, if an earlier copy was called off."""
    key = offer.key
    while key in in_view:
        key += "~"
    return replace(offer, key=key)


def note(about: str, label: str, text: str, why: str) -> Offer:
    return Offer(note_key(about), "knowledge", block("knowledge", text), label, why, "required")


def live_offer(reading: Reading, now: datetime, intent: str, room: int) -> Offer:
    label, why = reason("live_source", name=reading.source), reason("intent_asks", name=intent)
    if reading.failure:
        text = f"Current data from {reading.source} is unavailable just now. Do not guess it."
        return replace(
            note(f"{reading.source} {now}", label, text, reason("live_unavailable", failure=reading.failure)),
            need="conditional",
        )

    def wrapped(text: str) -> str:
        return block("knowledge", text, source=reading.source, read_at=now.isoformat(timespec="seconds"))

    text = wrapped(reading.text)
    if tokens.count(text) > room and (start := tokens.truncate(reading.text, room - tokens.count(wrapped(_CUT)) - 4)):
        # Never in the middle of a figure.
        end = next((at for at in (start.rfind("\n"), start.rfind("},") + 1, start.rfind(" ")) if at > 0), 0)
        text, why = wrapped(start[:end] + _CUT), reason("cut_to_fit", reason=why)
    expires = round((now.timestamp() + reading.lifetime) * 1000)
    return Offer(f"{LIVE}{short_hash(reading.text)}:{expires}:{reading.source}", "knowledge", text, label, why, score=1)


def live_parts(key: str) -> tuple[str, float, str]:
    """The reading's hash, when it goes stale, and its source."""
    text, expires, source = key.removeprefix(LIVE).split(":", 2)
    return text, int(expires) / 1000, source


MARGIN = 0.18
"""How far behind the best passage's evidence another's may be."""


def verdicts(found: Sequence[Candidate], limit: int, follow_up: bool = False) -> Iterator[tuple[Candidate, bool, str]]:
    """Whether each of the relevant passages is taken, and why."""
    for place, each in enumerate(found[: limit + REPORTED]):
        if place >= limit:
            yield each, False, reason("only_best_passages", n=limit)
        elif each.evidence < found[0].evidence - MARGIN:
            yield each, False, reason("far_less_relevant")
        elif each.narrows:
            yield each, True, reason("narrower_rule", label=each.narrows)
        else:
            yield each, True, reason("relevant_follow_up" if follow_up else "relevant", score=each.score)


class Selection:
    """Fills `gathered` within the room, with nothing that the model can already see."""

    def __init__(self, question: Question, gathered: Retrieval, corrections: Sequence[Offer]) -> None:
        self._question = question
        self.gathered = gathered
        self.judged: list[tuple[Candidate, bool, str]] = []
        """Each passage that was weighed, whether it is offered, and why."""
        self._room = question.room
        self._seen = standing_keys(question.in_view) | {offer.key.partition("~")[0] for offer in corrections}
        self._taken: set[str] = set()
        self._visible = " ".join(question.visible_text.split())

    def add_unasked(self, retrieval: Retriever, small_talk: bool) -> None:
        """Required documents, and those whose `when` is met."""
        intent = self.gathered.intent
        here = {**retrieval.here, **({"intent": comparable("intent", intent)} if intent else {})}
        due = [
            Candidate(version, passage)
            for version in retrieval.standing.unasked
            if not unmet(version.details.scope, here) and not unmet(version.details.when, here)
            if version.details.need == "required" or not small_talk
            for passage in version.passages
        ]
        for each in retrieval.settle(due):
            details = each.version.details
            why = reason("sent_at", names=" and ".join(details.when)) if details.when else reason("document_required")
            self._add_passage(each, passage_offer(each, why, details.need))
        if self._room < 0:
            self.gathered.notices.append(reason("required_documents_exceed", n=-self._room))

    def add_readings(self, readings: Sequence[Reading]) -> None:
        now = self._question.now
        seen = [live_parts(key) for key in self._question.in_view if key.startswith(LIVE)]
        # Only a source's last reading counts: a value may change and change back.
        last = {
            source: text
            for text, expires, source in sorted(seen, key=lambda each: each[1])
            if now.timestamp() <= expires
        }
        for left, reading in zip(range(len(readings), 0, -1), readings, strict=True):
            label = reason("live_source", name=reading.source)
            if reading.failure:
                self.gathered.notices.append(reason("live_notice", name=reading.source, failure=reading.failure))
            if not (reading.text or reading.failure):
                self._reject(label, reason("returned_nothing"))
            elif last.get(reading.source) == short_hash(reading.text):
                self._reject(label, reason("same_reading_already"))
            else:
                self._add(live_offer(reading, now, str(self.gathered.intent), self._room // left))

    def add_relevant(self, found: Sequence[Candidate], limit: int, follow_up: bool) -> None:
        """A passage in view keeps its place in the ranking, so that asking again does not bring in the runners-up."""
        for each, is_taken, why in verdicts(found, limit, follow_up):
            if is_taken:
                self._add_passage(each, passage_offer(each, why))
            else:
                self._reject(each.label, why)
                self.judged.append((each, False, why))

    def add_looked_up(self, found: Sequence[Candidate]) -> None:
        for each in found:
            self._add_passage(each, passage_offer(each, reason("model_searched", score=each.score)))

    def _add_passage(self, candidate: Candidate, offer: Offer) -> None:
        text = " ".join(candidate.passage.text.split())
        if offer.key in self._taken:
            return
        offered = len(self.gathered.offers)
        if offer.key in self._seen:
            self._reject(offer.label, reason("already_in_view"))
        elif len(text) > 30 and text in self._visible:
            self._reject(offer.label, reason("prompt_already_says"))
        elif (same := f"{candidate.passage.heading}\n{text}") in self._taken:
            self._reject(offer.label, reason("another_passage_says"))
        else:
            self._taken.add(same)
            self._add(offered_again(offer, self._question.in_view))
        self._taken.add(offer.key)
        is_taken = len(self.gathered.offers) > offered
        self.judged.append((candidate, is_taken, offer.reason if is_taken else self.gathered.rejected[-1].reason))

    def _add(self, offer: Offer) -> None:
        size = tokens.count(offer.text)
        if size > self._room and offer.need != "required":
            self._reject(offer.label, reason("too_large", n=size, m=max(self._room, 0)))
        else:
            self._room -= size
            self.gathered.offers.append(offer)

    def _reject(self, label: str, why: str) -> None:
        self.gathered.rejected.append(Rejection("knowledge", label, why))


REMOVED = "the document was removed"

_keyed: Lru[str, dict[str, Passage]] = Lru(20_000)  # a stored version's passages never change


def changes_in(snapshot: Snapshot | None, question: Question) -> list[Change]:
    keys = sorted(key for key in question.in_view if key.startswith(DOCUMENT))
    stale = list(_stale_readings(question))
    if snapshot is None:
        return [Change(key, REMOVED) for key in keys] + stale
    standing, here = snapshot.standing(question.now.timestamp()), situation(question.scope)
    return [change for key in keys if (change := change_of(key, snapshot, standing, here))] + stale


def _stale_readings(question: Question) -> Iterator[Change]:
    for key in sorted(key for key in question.in_view if key.startswith(LIVE)):
        _, expires, source = live_parts(key)
        if question.now.timestamp() > expires:
            text = f"An earlier reading from {source} is out of date. Rely only on a newer one."
            yield Change(
                key,
                "the reading is stale",
                note(key, reason("live_source", name=source), text, reason("reading_stale")),
            )


def change_of(key: str, snapshot: Snapshot, standing: Standing, here: Mapping[str, str]) -> Change | None:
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
    if not (found := passage_of(key, snapshot)):
        return Change(key, REMOVED)
    old, passage = found
    if current and not unmet(current.details.scope, here):
        return _replaced(key, old, passage, current)
    if standing.status[old] == "withdrawn" and not current:
        return Change(key, "the document was withdrawn")
    if standing.status[old] == "expired":
        return _ended(key, old, "has expired", reason("view_expired"))
    return _ended(key, old, "is no longer in force", reason("view_ended"))


def passage_of(key: str, snapshot: Snapshot) -> tuple[Version, Passage] | None:
    """With the newest version that has it."""
    versions = snapshot.by_id.get(snapshot.ids_by_hash.get(key.split(":")[2], ""), ())
    whole = ":".join(key.partition("~")[0].split(":")[:4])
    held = ((each, _by_key(each).get(whole)) for each in sorted(versions, key=lambda each: -each.number))
    return next(((version, passage) for version, passage in held if passage), None)


def _by_key(version: Version) -> dict[str, Passage]:
    keyed = _keyed.get(version.key)
    if keyed is None:
        keyed = {passage_key(version, passage): passage for passage in version.passages}
        _keyed.put(version.key, keyed, len(keyed))
    return keyed


def _ended(key: str, version: Version, what: str, why: str) -> Change:
    text = f"The document {version.label}, quoted earlier, {what}. Do not rely on it."
    return Change(key, why, note(key, version.label, text, why))


def _replaced(key: str, old: Version, passage: Passage, current: Version) -> Change:
    why = reason("version_replaced", old=old.version, new=current.version)
    words, before = set(terms(passage.text)), set(old.passages)

    def likeness(other: Passage) -> float:
        theirs = set(terms(other.text))
        return len(words & theirs) / max(len(words | theirs), 1) + 0.5 * (other.heading == passage.heading)

    successor = max((each for each in current.passages if each not in before), key=likeness, default=None)
    if successor is None or (len(current.passages) > 1 and likeness(successor) < 0.15):
        text = f"The passage quoted earlier from {old.label} is not in version {current.version}. Do not rely on it."
        return Change(key, why, note(key, current.label, text, why))
    replaces = f"version {old.version}, quoted earlier, which no longer holds, except for what was agreed under it"
    offer = passage_offer(Candidate(current, successor), why, "required", replaces)
    return Change(key, why, replace(offer, key=f"{offer.key}~{short_hash(key)}"))
