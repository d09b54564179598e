"""Choosing what to recall: whole exchanges, each thing once, within a budget that counts the rendered text."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date

from cerne.case.recall import exchanges, lines
from cerne.case.recall.exchanges import LONG_REPLY, exchange_of, is_brief_reply, next_booking
from cerne.case.recall.lines import Line, Style
from cerne.case.recall.past import Past
from cerne.case.recall.query import read
from cerne.log.episode import TOOL, Episode
from cerne.search.analyser import terms
from cerne.search.embeddings import Embeddings
from cerne.speech import is_small_talk
from cerne.text import tokens
from cerne.text.sentences import sentences
from cerne.text.values import is_code

MAX_QUERY = 2000
FLOOR = 0.6
"""Once some turn has passed the threshold, the others need this share of it."""
OPENING = 0.5
"""Of the threshold, early in a conversation: whoever comes back often alludes to a matter without naming it."""
BESIDE_VIEW = 1.1
"""Nothing comes back unless some turn is clearly more relevant than the best of those in view."""
NOTES_SHARE, BEST_TURN_SHARE, TURN_SHARE = 0.3, 0.7, 0.25
"""Of the budget. A longer turn is cut to its most relevant sentences."""
NEVER_CUT = 120
SOURCED_NOTES, SOURCES = 3, 3
COMPANION_TOKENS = 60
"""For a turn that only comes along with a relevant one."""
_BLOCK_TOKENS, _HEADING_TOKENS, _SHORTEST_LINE, _MISSES = 12, 8, 12, 5
_INTRO_TOKENS, _GAP_TOKENS = 30, 2
_SHORT_CHARACTERS, _FEWEST_CANDIDATES = 60, 64


@dataclass(frozen=True, slots=True)
class Seen:
    """What the model can already see."""

    turns: Collection[int] = ()
    notes: Collection[str] = ()
    text: str = ""
    is_opening: bool = False
    """Whether the conversation has only just begun, so that the model knows next to nothing."""
    lacks_replies: bool = False
    """Whether `text` has the user's words without the agent's replies, which is then what recall is for."""
    is_returning: bool = False
    """Whether the query is a subject that the user returns to, so that all of it matters, however much is in view."""


@dataclass(frozen=True, slots=True)
class Choice:
    lines: list[Line]
    """The notes and then the turns, each with the best first."""
    text: str
    tokens: int


class Search:
    """One query against a user's memory, or against one conversation. With no embeddings it goes by words alone."""

    def __init__(self, past: Past, embeddings: Embeddings | None, query: str, style: Style, seen: Seen) -> None:
        self._past, self._style, self._seen = past, style, seen
        self._reading = read(query[:MAX_QUERY], style.now.date(), past.ranker().speakers)
        # The message as it came is the text that knowledge and tools embed too, so one vector serves all three.
        text = self._reading.words if self._reading.is_named else query
        with past.released():
            vector = embeddings.query(text) if embeddings else None
        self._ranker = past.ranker()
        if seen.lacks_replies:
            self._ranked = self._ranker.rank_replies(self._reading, vector, seen.turns)
        else:
            self._ranked = self._ranker.rank(self._reading, vector, seen.turns, wide=seen.is_opening)
        self.relevance = max([self._ranked.best_turn, *(relevance for _, relevance in self._ranked.notes[:1])])
        self.notices = [*filter(None, [embeddings.notice if embeddings and vector is None else None]), *past.notices]

    def choose(self, threshold: float, budget: int) -> Choice:
        room = budget - _BLOCK_TOKENS
        needed = threshold * (OPENING if self._seen.is_opening else 1)
        in_view = 0 if self._seen.is_returning else BESIDE_VIEW * self._ranked.best_hidden
        has_turns = self._ranked.best_turn >= max(needed, in_view)
        notes: list[Line] = []
        for line in self._notes(threshold):
            size = tokens.count(f"{line.text}\n")
            if size <= (room - (1 - NOTES_SHARE) * budget if notes and has_turns else room):
                notes.append(line)
                room -= size
        groups, room = [[line] for line in notes], room - _INTRO_TOKENS
        prefers_case = self._style.is_beside_case and not self._asks_for_old_words()
        if sourced := list(self._sources(max(FLOOR * threshold, in_view), room)) if prefers_case else []:
            groups += sourced
        elif has_turns:  # the case may have left it out
            groups += self._exchanges(0 if self._seen.lacks_replies else FLOOR * needed, room, budget)
        while True:  # the sum of the parts is an estimate
            chosen = [line for group in groups for line in group]
            text = self.render(chosen)
            if (size := tokens.count(text)) <= budget:
                return Choice(chosen, text, size)
            groups.pop()

    def render(self, chosen: list[Line]) -> str:
        return lines.render(self._past, chosen, self._style, marks_gaps=not self._seen.lacks_replies)

    def _asks_for_old_words(self) -> bool:
        """Beside the case, an old quote is the last resort, unless the query is about the past or names a code."""
        return self._reading.is_about_past or any(map(is_code, self._reading.terms))

    def _notes(self, threshold: float) -> Iterator[Line]:
        for note, relevance in self._ranked.notes:
            if relevance >= threshold and note.id not in self._seen.notes and note.holds_on(self._style.now.date()):
                yield lines.note_line(note, self._style, relevance)

    def _sources(self, threshold: float, room: int) -> Iterator[list[Line]]:
        """The last words behind the entries that the query is about. An entry is terse, and the wording may matter."""
        positions, seen = self._past.positions, set(self._seen.turns)
        for note, relevance in self._ranked.notes[:SOURCED_NOTES]:
            if relevance < threshold:
                return
            newest = sorted(positions[id] for id in note.sources if id in positions)[-SOURCES:]
            group = [self._line(at, NEVER_CUT, relevance) for at in newest if at not in seen and self._holds(at)]
            seen.update(newest)
            if group and (room := room - sum(tokens.count(line.text) + _HEADING_TOKENS for line in group)) >= 0:
                yield group

    def _holds(self, position: int) -> bool:
        return not any(old.is_fact for old in self._past.outdated_in(self._past.episodes[position]))

    def _exchanges(self, floor: float, room: int, budget: int) -> Iterator[list[Line]]:
        taken: set[int] = set()
        days: set[date] = set()
        misses = 0
        for position, exchange, relevance, remark in self._hits(floor, budget):
            if room < _SHORTEST_LINE or misses > _MISSES:
                return
            if position in taken:
                continue
            limit = max(int(budget * (TURN_SHARE if taken else BEST_TURN_SHARE)), NEVER_CUT)
            whole = self._line(position, limit, relevance, remark) if taken else None
            if whole and tokens.count(f"{whole.text}\n") > room:  # so its companions need not be searched for
                misses += 1
                continue
            companions = (at for at in self._companions(exchange) if at != position and at not in taken)
            others = {at: self._line(at, COMPANION_TOKENS, 0) for at in companions}
            dated = {self._past.episodes[at].day for at in (position, *others)} - days
            size = sum(tokens.count(f"{line.text}\n") for line in others.values()) + _HEADING_TOKENS * len(dated)
            line = whole or self._line(position, min(limit, room - size - _SHORTEST_LINE), relevance, remark)
            if (size := size + tokens.count(f"{line.text}\n") + _GAP_TOKENS * (not self._seen.lacks_replies)) > room:
                misses += 1
                continue
            room -= size
            days |= dated
            taken.update(others, [position])
            yield [line, *others.values()]

    def _hits(self, floor: float, budget: int) -> Iterator[tuple[int, list[int], float, str]]:
        """The best first. Of turns that say the same, the newest, with a remark on the others."""
        considered = self._ranked.turns[: max(budget // _SHORTEST_LINE, _FEWEST_CANDIDATES)]
        found = {position: relevance for position, relevance in considered if relevance >= floor}
        folded: set[int] = set()
        for position, group in self._ranker.repeats.grouped(list(found)):
            turn = max(group, key=lambda each: (each.at, each.turn))
            at = self._past.positions[turn.id]
            exchange = exchange_of(self._past, at)
            if (
                self._adds_nothing(turn)
                or self._is_quoted(turn)
                or self._is_obsolete(exchange)
                or not folded.isdisjoint(exchange)
            ):
                continue
            yield at, exchange, found[position], exchanges.remark(group, turn, self._style.wording)
            folded.update(self._past.positions[each.id] for each in group if each is not turn)

    def _is_obsolete(self, exchange: list[int]) -> bool:
        """A value that no longer holds is not offered on the off chance: the query must be about the past."""
        is_unasked = (self._seen.is_opening or self._style.is_beside_case) and not self._reading.is_about_past
        return is_unasked and any(self._past.outdated_in(self._past.episodes[at]) for at in exchange)

    def _is_quoted(self, turn: Episode) -> bool:
        is_kept = self._seen.lacks_replies and turn.role != "assistant"
        return is_kept and turn.text[:_SHORT_CHARACTERS] in self._seen.text

    def _companions(self, exchange: list[int]) -> list[int]:
        """What the agent said or did may have been withdrawn, so it never comes without later turns on the matter.

        Where the user's words are quoted, so are their later ones and the actions, so a reply needs only its date.
        """
        turns = self._past.episodes
        if any(self._is_quoted(turns[at]) for at in exchange):
            return []
        later = [at for at in next_booking(self._past, exchange) if at not in self._seen.turns]
        if any(is_brief_reply(turns[at]) for at in exchange):
            said = {turns[at].text for at in exchange}
            sequels = self._ranker.sequels(exchange, self._seen.turns)
            later += [at for at in sequels if len(turns[at].text) <= LONG_REPLY and turns[at].text not in said]
        return list(dict.fromkeys((*exchange, *later)))

    def _adds_nothing(self, turn: Episode) -> bool:
        if len(turn.text) < _SHORT_CHARACTERS and is_small_talk(turn.text):
            return True
        return turn.role != "user" and len(turn.text.split(maxsplit=3)) > 3 and turn.text in self._seen.text

    def _particular(self, reply: str) -> str:
        """Without its stock sentences, unless the query asks about them or they are all that it has."""
        said, is_stock = sentences(reply), self._ranker.repeats.is_stock
        kept = [each for each in said if not is_stock(each) or not self._reading.terms.isdisjoint(terms(each))]
        return " ".join(kept) if 0 < len(kept) < len(said) else reply

    def _line(self, position: int, limit: int, relevance: float, remark: str = "") -> Line:
        turn = self._past.episodes[position]
        text = self._particular(turn.text) if turn.role == "assistant" else turn.text
        if turn.role != TOOL and len(text) > limit > 0 and tokens.count(text) > limit:
            text = lines.excerpt(text, self._reading.terms, limit)
        return lines.turn_line(self._past, turn, text, self._style, relevance, remark)
