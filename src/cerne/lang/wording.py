"""What Cerne itself says to the model, in the conversation's language."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache

from cerne.lang import FALLBACK, file_of

HOUR, DAY = 3600, 86_400


@dataclass(frozen=True, slots=True)
class Wording:
    # The digest
    intro: str
    reach: str
    intro_after_case: str
    replies_left_out: str
    today: str
    meanwhile: str
    earlier: str
    stopped: str
    brief: str
    task: str
    then: str
    plan: str
    test_run: str
    failing: str
    files: str
    files_deleted: str
    files_read: str
    files_found: str
    dialogue: str
    # Recall
    recalled: str
    remembered: str
    results: str
    case_prevails: str
    changed_since: str
    ended: str
    instead: str
    said_often: str
    also_with: str
    # Marks on a quoted line
    replaced: str
    outdated: str
    file_changed: str
    last_test: str
    before_request: str
    before_edits: str
    # Notes on a message in view
    newer: str
    repeated: str
    written_since: str
    restored: str
    pause: str
    hours: str
    days: str
    # Words
    roles: dict[str, str]
    weekdays: tuple[str, ...]

    def day(self, moment: datetime) -> str:
        """The weekday is what makes sense of a "see you on Tuesday"."""
        return f"{self.weekdays[moment.weekday()]} {moment:%Y-%m-%d}"

    def stamp(self, moment: datetime) -> str:
        return f"{self.day(moment)} {moment:%H:%M}"

    def after(self, seconds: float, now: datetime) -> str:
        unit, size = (self.days, DAY) if seconds >= 2 * DAY else (self.hours, HOUR)
        return self.pause.format(time=unit.format(count=round(seconds / size)), now=self.stamp(now))


@cache
def wording_for(language: str | None) -> Wording:
    """English, where the language has no folder or lacks a string."""
    fallback, own = file_of(FALLBACK, "prompt"), file_of(language or FALLBACK, "prompt")
    strings = fallback | own | {"roles": fallback["roles"] | own.get("roles", {})}
    strings["weekdays"] = tuple(strings["weekdays"])
    return Wording(**strings)
