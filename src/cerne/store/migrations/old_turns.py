"""The turns of one case of format 0006: their order, and which of them its model had read. Pure."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Place:
    """Where a message stands in the log."""

    row: int
    id: str
    conversation: str
    number: int
    parent: int | None
    at: float
    session: str | None


@dataclass(slots=True)
class Turn:
    id: str
    session: str
    stored_at: float
    episode: int | None = None
    """The number of the episode that has the rest of its columns."""
    columns: Json = field(default_factory=dict)
    """The rest of its columns, if it has no episode."""
    is_read: bool = False
    is_covered: bool = False


@dataclass(frozen=True, slots=True)
class OldCase:
    """Empty for a user who had memory, but no case."""

    progress: Json = field(default_factory=dict)
    versions: Sequence[Json] = ()
    held: Sequence[Json] = ()
    """The turns that waited to be read, and the last few that were."""

    @property
    def unread(self) -> set[str]:
        return {turn["id"] for turn in self.held if turn["number"] > self.progress.get("read", 0)}

    @property
    def last_read(self) -> set[str]:
        return {id for _, id in self.progress.get("read_to", {}).values()}

    @property
    def surely_read(self) -> set[str]:
        """It kept no list of what it had read. These are the turns that it names."""
        entries = (entry for version in self.versions for entry in version["entries"])
        cited = {id for entry in entries if entry["by"] == "model" for id in entry["sources"]}
        held = {turn["id"] for turn in self.held}
        return cited.union(self.last_read, held, self.progress.get("doubted", ())) - self.unread


def held_turn(held: Json, place: Place | None, now: float) -> Turn:
    """One that only the case had. Memory kept every action, so a tool's line here is a lookup."""
    at = datetime.fromisoformat(held["at"]) if held["at"] else None
    offset = at.utcoffset() if at else None
    columns = {
        "role": "lookup" if held["role"] == "tool" else held["role"],
        "speaker": held["speaker"],
        "text": held["text"],
        "at": at.timestamp() if at else place.at if place else now,
        "utc_offset": None if offset is None else int(offset.total_seconds()),
    }
    return Turn(held["id"], (place and place.session) or "", now, columns=columns)


def with_unread(episodes: Sequence[Turn], case: OldCase, places: Mapping[str, Place], now: float) -> list[Turn]:
    """The episodes in their order. An unread turn that has none goes after the turn that it followed in the case."""
    order = {turn.id: (float(at), 0) for at, turn in enumerate(episodes)}
    turns, unread = list(episodes), case.unread
    after = next((order[held["id"]][0] - 0.5 for held in case.held if held["id"] in order), math.inf)
    for held in case.held:
        if held["id"] in order:
            after = order[held["id"]][0]
        elif held["id"] in unread:
            order[held["id"]] = after, held["number"]
            turns.append(held_turn(held, places.get(held["id"]), now))
    return sorted(turns, key=lambda turn: order[turn.id])


def mark_read(turns: Sequence[Turn], case: OldCase, places: Mapping[str, Place]) -> None:
    """A case was fed each conversation from its start, and each added history whole, and it read them in order.

    A turn on an abandoned branch may have been missed. Nothing waits for it, but no note stands in for it.
    """
    sure, last_read, unread = case.surely_read, case.last_read, case.unread
    on_paths, doubted = _paths_to(sure, places), set(case.progress.get("doubted", ()))
    has_entries = bool(case.versions and case.versions[-1]["entries"])
    reached: set[Hashable] = set()
    for turn in reversed(turns):
        place = places.get(turn.id)
        stream, session = place.conversation if place else turn.stored_at, ("session", turn.session)
        if turn.id in sure:
            reached.add(stream)
        if turn.id in last_read and turn.session and not place:  # its conversation has expired
            reached.add(session)
        turn.is_read = turn.id not in unread and (stream in reached or (not place and session in reached))
        was_shown = turn.is_read and (not place or turn.id in on_paths)
        turn.is_covered = was_shown and has_entries and turn.id not in doubted


def _paths_to(ids: set[str], places: Mapping[str, Place]) -> set[str]:
    by_number = {(place.conversation, place.number): place for place in places.values()}
    found: set[str] = set()
    for id in ids:
        place = places.get(id)
        while place and place.id not in found:
            found.add(place.id)
            place = None if place.parent is None else by_number.get((place.conversation, place.parent))
    return found
