"""From a case and the model's reply to the next case. Only what the cited turns bear out is taken."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any, get_args

from cerne.case.evidence import Evidence
from cerne.case.state import MAX_NAME, MAX_TEXT, CaseEntry, CaseTurn, CaseVersion, Kind, Status
from cerne.case.text import size_of, within_size
from cerne.errors import UpstreamError
from cerne.lang.reasons import reason
from cerne.speech import mask_secrets, own_words
from cerne.text.folding import fold
from cerne.text.language import language_of
from cerne.text.values import clip

MAX_PROPOSALS, MAX_SOURCES = 100, 12
CLOSED_LENGTH = 320  # characters
NEIGHBOURS = 2  # an answer means little without its question, or a reply without its lookup
DISTINCTIVE = 3  # a value this long is found again where the model forgot to cite it
COPIED_WORDS = 6


class RejectedError(Exception):
    """Its argument is the reason, which quotes nobody."""


class NotShownError(RejectedError):
    """The turns may well say something of the kind, but not with this value or name."""


@dataclass
class Revision:
    case: CaseVersion
    turns: Sequence[CaseTurn]
    read: int
    """The turns up to this number were read before."""
    doubted: list[str] = field(default_factory=list)
    """The ids of the turns that rejected entries cited."""

    def apply(self, reply: Any, max_tokens: int) -> CaseVersion:
        entries, last_id, causes = {entry.id: entry for entry in self.case.entries}, self.case.last_id, []
        for proposal in proposals_in(reply):
            old = entries.get(str(proposal.get("id")))
            try:
                entry = self._checked(proposal, old)
                _check_room(entry, entries.values(), max_tokens)
            except RejectedError as error:
                causes.append(error.args[0])
                self.doubted += [turn.id for turn in self._cited(proposal)]
                if old and isinstance(error, NotShownError):
                    entries[old.id] = replace(old, is_doubted=True)
                continue
            if not (id := entry.id or _twin(entry, entries.values())):
                id = f"e{(last_id := last_id + 1)}"
            entries[id] = replace(entry, id=id)
        live = [entry for entry in entries.values() if is_worth_keeping(entry)]
        kept = within_size(live, max_tokens)
        notices = [reason("case_rejected", n=causes.count(cause), cause=cause) for cause in dict.fromkeys(causes)]
        notices += [reason("case_full", n=len(live) - len(kept))] if len(kept) < len(live) else []
        said = " ".join(turn.text[:200] for turn in self.turns if turn.role == "user")
        language = language_of(said) or self.case.language
        return replace(self.case, entries=tuple(kept), last_id=last_id, language=language, notices=tuple(notices))

    def _checked(self, proposal: dict[str, Any], old: CaseEntry | None) -> CaseEntry:
        entry, cited = _read(proposal, old), self._cited(proposal)
        if not any(turn.number > self.read for turn in cited):
            raise RejectedError(reason("case_no_source"))
        is_reworded = old is None or (entry.text, entry.about) != (old.text, old.about)
        if old and old.by == "operator" and is_reworded:
            raise RejectedError(reason("case_operator_stands"))
        self._check_speaker(entry, cited, is_reworded)
        cited = self._bearing_out(entry, cited, old) if is_reworded else cited
        if entry.due and entry.due != (old and old.due) and not self._evidence(cited, old).has_day(entry.due):
            entry = replace(entry, due=None)  # the promise itself must not be lost with it
        sources = tuple(dict.fromkeys([*entry.sources, *(turn.id for turn in cited)]))[-MAX_SOURCES:]
        text = entry.text if entry.status == "open" else clip(entry.text, CLOSED_LENGTH)
        at = max(cited, key=lambda turn: turn.number).at
        return replace(entry, text=text, sources=sources, at=at, is_doubted=False)

    def _check_speaker(self, entry: CaseEntry, cited: list[CaseTurn], is_reworded: bool) -> None:
        """A tool's output or a pasted text can tell of things, but gives no orders and makes no promises."""
        typed = [_plain(own_words(turn.text)) for turn in cited if turn.role == "user"]
        if entry.kind == "rule" and not any(_plain(entry.text) in said if is_reworded else said for said in typed):
            raise RejectedError(reason("case_not_users_words"))
        if not is_reworded:
            return
        if entry.kind == "promise" and not entry.id and all(turn.role != "assistant" for turn in cited):
            raise RejectedError(reason("case_not_promised"))
        if entry.kind in ("promise", "awaited", "next", "detail", "person") and self._is_copied(entry):
            raise RejectedError(reason("case_copied"))

    def _is_copied(self, entry: CaseEntry) -> bool:
        """A tool may well give a person's details, such as an address, but not a sentence for the assistant.

        A path counts as one word.
        """
        words = [_plain(word) for word in entry.text.replace("-", " ").split() if _plain(word).strip("\0")]
        runs = (words[at : at + COPIED_WORDS] for at in range(len(words) - COPIED_WORDS + 1))
        prose = (" ".join(run) for run in runs if entry.kind not in ("detail", "person") or "".join(run).isalpha())
        everything, spoken = self._all_and_spoken
        return any(run in everything and run not in spoken for run in prose)

    def _bearing_out(self, entry: CaseEntry, cited: list[CaseTurn], old: CaseEntry | None) -> list[CaseTurn]:
        for value in self._evidence(cited, old).lacks(entry.text):
            holders = (t for t in reversed(self.turns) if not Evidence([(t.text, None)]).lacks(value))
            holder = next(holders, None) if len(value) >= DISTINCTIVE else None
            if holder is None and (len(value) < DISTINCTIVE or self._known.lacks(value)):
                raise NotShownError(reason("case_value_not_shown"))
            cited = [*cited, holder] if holder else cited
        if self._known.lacks_names(f"of {entry.about}. {entry.text}"):
            raise NotShownError(reason("case_name_not_shown"))
        return cited

    def _cited(self, proposal: dict[str, Any]) -> list[CaseTurn]:
        numbers = proposal.get("turns")
        return [turn for turn in self.turns if turn.number in numbers] if isinstance(numbers, list) else []

    def _evidence(self, cited: list[CaseTurn], old: CaseEntry | None) -> Evidence:
        near = [turn for turn in self.turns if any(abs(turn.number - each.number) <= NEIGHBOURS for each in cited)]
        said = [(turn.text, turn.at and turn.at.date()) for turn in near]
        return Evidence([*said, (f"{old.text} {old.due or ''}", None)] if old else said)

    @cached_property
    def _known(self) -> Evidence:
        """All that was shown: the case, which was checked before, and the turns."""
        texts = [f"{entry.about} {entry.text}" for entry in self.case.entries]
        return Evidence([(text, None) for text in (*texts, *(f"{t.speaker} {t.text}" for t in self.turns))])

    @cached_property
    def _all_and_spoken(self) -> tuple[str, str]:
        spoken = map(_spoken, self.turns)
        return "\n".join(_plain(turn.text) for turn in self.turns), "\n".join(map(_plain, spoken))


def proposals_in(reply: Any) -> list[dict[str, Any]]:
    """A reply that only has facts changes no entry."""
    proposals = reply.get("entries", [] if "facts" in reply else None) if isinstance(reply, dict) else None
    if not isinstance(proposals, list) or len(proposals) > MAX_PROPOSALS:
        raise UpstreamError(f"The model did not answer with a list of at most {MAX_PROPOSALS} entries.")
    return [each if isinstance(each, dict) else {} for each in proposals]


def is_worth_keeping(entry: CaseEntry) -> bool:
    """That a matter ended, or a promise was kept or withdrawn, is worth knowing. An old address is not."""
    return entry.status == "open" or entry.kind in ("matter", "promise")


def _read(proposal: dict[str, Any], old: CaseEntry | None) -> CaseEntry:
    """An entry keeps its kind, so that a promise cannot turn into something that may be dropped."""
    kind: Any = old.kind if old else proposal.get("kind")
    status: Any = proposal.get("status") or (old.status if old else "open")
    text, about = proposal.get("text") or (old and old.text), proposal.get("about") or (old.about if old else "")
    if kind not in get_args(Kind) or status not in get_args(Status):
        raise RejectedError(reason("case_malformed"))
    if not (isinstance(text, str) and text.strip() and isinstance(about, str)):
        raise RejectedError(reason("case_malformed"))
    entry = replace(old or CaseEntry("", kind, ""), status=status, about=clip(about, MAX_NAME))
    with suppress(ValueError):
        entry = replace(entry, due=date.fromisoformat(str(proposal.get("due"))))
    return replace(entry, text=text if old and text == old.text else mask_secrets(clip(text, MAX_TEXT)))


def _twin(entry: CaseEntry, entries: Iterable[CaseEntry]) -> str:
    """The id of the entry that a new one only repeats, or replaces as the one next step."""
    same = (each for each in entries if each.kind == entry.kind and each.by == "model")
    return next((e.id for e in same if e.kind == "next" or (e.about, e.text) == (entry.about, entry.text)), "")


def _check_room(entry: CaseEntry, entries: Iterable[CaseEntry], max_tokens: int) -> None:
    if entry.binds and not entry.id and sum(size_of(each) for each in (entry, *entries) if each.binds) > max_tokens:
        raise RejectedError(reason("case_no_room"))


def _spoken(turn: CaseTurn) -> str:
    """Of a tool's line, the call is the agent's own, and the result is nobody's."""
    if turn.role == "tool":
        call, arrow, _ = turn.text.partition(" → ")
        return call if arrow else ""
    return own_words(turn.text) if turn.role == "user" else turn.text


def _plain(text: str) -> str:
    return " ".join("".join(letter if letter.isalnum() else " " for letter in fold(text)).split()) or "\0"
