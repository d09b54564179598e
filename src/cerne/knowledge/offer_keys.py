"""What the model reads, and the keys by which it is recognised later.

A key holds all that is needed to tell whether its text still stands, so nothing is kept for each conversation:
    knowledge:doc:ID:PASSAGE                hashes of the document's id and of the passage
    knowledge:live:TEXT:EXPIRES:SOURCE      a hash of the reading, and when it goes stale, in milliseconds
    knowledge:note:HASH                     a hash of the key that it calls off; a note is never corrected
A passage that comes as a correction, or again after it was called off, has a suffix from "~" on.
"""

from dataclasses import replace
from datetime import datetime

from cerne.knowledge.chunks import Passage
from cerne.knowledge.governance import Version, short_hash
from cerne.knowledge.live import Reading
from cerne.knowledge.retrieval import Candidate
from cerne.lang.reasons import reason
from cerne.log.offers import Need, Offer
from cerne.text import tokens
from cerne.text.blocks import block

DOCUMENT, LIVE, NOTE = "knowledge:doc:", "knowledge:live:", "knowledge:note:"
_CUT = "\n[the rest did not fit]"


def passage_key(version: Version, passage: Passage) -> str:
    """A passage that a new version leaves as it was keeps its key, and is not sent again."""
    return f"{DOCUMENT}{short_hash(version.id)}:{short_hash(passage.heading, passage.text)}"


def passage_offer(candidate: Candidate, why: str, need: Need = "conditional", replaces: str | None = None) -> Offer:
    version, passage = candidate.version, candidate.passage
    text = block(
        "knowledge",
        passage.text,
        id=version.id,
        version=version.version,
        source=version.details.source,
        section=passage.heading,
        # By these the model can tell which of two passages prevails, where no conflict group has decided.
        priority=version.details.priority or None,
        specific_to=", ".join(f"this {name}" for name in version.details.scope),
        overrides=", ".join(sorted(candidate.overrides)),
        replaces=replaces,
        relevance="uncertain" if candidate.is_doubtful else None,
    )
    return Offer(passage_key(version, passage), "knowledge", text, candidate.label, why, need, candidate.score)


def note_key(about: str) -> str:
    return NOTE + short_hash(about)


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
