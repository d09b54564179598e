"""One update: the model reads a batch outside any transaction, and then its notes and the boundary move in one."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from cerne.background.jobs import Job
from cerne.background.llm import MalformedError, StatusError
from cerne.background.loan import Loan
from cerne.background.models import BackgroundModel, Models
from cerne.case import file as files
from cerne.case import notes, schedule, turns
from cerne.case.file import CaseFile, Subject
from cerne.case.note import Draft
from cerne.case.reading import CONTEXT_TURNS, Reading, first_batch
from cerne.case.view import CaseViews
from cerne.log.episode import Episode
from cerne.lru import Lru
from cerne.text.language import language_of

MAX_LOANS = 10_000
MALFORMED_ATTEMPTS = 4
"""A batch that never gets an answer in the right form is then skipped, so that later turns are read."""
UNAUTHORISED = 401


class Updater:
    def __init__(self, models: Models, views: CaseViews, after: Callable[[CaseFile, Draft], None]) -> None:
        """`after` runs in each update's transaction, with what it changed."""
        self._models, self._views, self._after = models, views, after
        self._store, self._settings_of = models.store, models.tenants.of
        self.loans: Lru[str, Loan] = Lru(MAX_LOANS)
        """By case. A user's words go only where that user's own calls went."""
        self.urgent: set[str] = set()

    def model_for(self, file: CaseFile) -> BackgroundModel | None:
        subject, pace = file.subject, file.state.pace
        is_forbidden = self._settings_of(subject.tenant).case.enabled is False and not (
            pace == "eager" and self.loans.get(subject.id)
        )
        if pace == "off" or is_forbidden:
            return None
        return self._models.through(subject.tenant, self.loans.get(subject.id), is_urgent=subject.id in self.urgent)

    def run(self, job: Job) -> bool:
        """Returns whether another batch is due."""
        file = files.load(self._store, job.subject)
        if file is None or (model := self.model_for(file)) is None:
            return False
        state = file.state
        if state.pace == "lazy" and not state.batch_ends and state.last_added <= state.read:
            return False  # it was queued again while its batch was being read
        try:
            return self._update(file.subject, model, job.attempts)
        except StatusError as error:
            if error.status == UNAUTHORISED and self._take_rotated_key(file.subject):
                return True
            raise

    def _update(self, subject: Subject, model: BackgroundModel, attempts: int) -> bool:
        view = self._views.of(subject)
        with view.lock:
            seen, state, known = view.file, view.file.state, notes.in_order(view.notes.values())
            end = state.batch_ends[0] if state.batch_ends else state.last_turn
            start, stop = (bisect_right(view.turns, at, key=lambda turn: turn.turn) for at in (state.read, end))
            before = [turn for turn in view.turns[max(0, start - CONTEXT_TURNS) : start] if turn.text]
            due = [turn for turn in view.turns[start:stop] if turn.text]
            speakers = {turn.id: turn.speaker for turn in view.turns if turn.role == "user" and turn.speaker}
        batch = first_batch(due)
        draft = notes.draft_of(seen, known)
        if is_shared := len(set(speakers.values())) > 1:
            _file_under_speakers(draft, speakers)
        reading = Reading(model, draft, self._settings_of(subject.tenant).case.fields, is_shared)
        try:
            if batch:
                reading.read(before, batch)
        except MalformedError:
            if attempts < MALFORMED_ATTEMPTS:
                raise
            reading.skipped = len(batch) - len(reading.covered)
        return self._commit(seen, reading, batch, end if len(batch) == len(due) else batch[-1].turn)

    def _commit(self, seen: CaseFile, reading: Reading, batch: Sequence[Episode], end: int) -> bool:
        """Nothing is stored if the case was corrected or erased meanwhile: the batch is then read again."""
        with self._store.write() as connection:
            if (file := files.hold(connection, seen.subject.id)) is None:
                return False
            state = file.state
            if (file.generation, state.version, state.read) != (seen.generation, seen.state.version, seen.state.read):
                return True
            notes.commit(self._store, connection, file, reading.draft, reading.model.name, reading.notices)
            turns.mark_covered(connection, file, reading.covered)
            state.read, state.batch_ends = end, [later for later in state.batch_ends if later > end]
            if end == state.last_turn:
                schedule.close_batch(state, end)
            said = " ".join(turn.text[:200] for turn in batch if turn.role == "user")
            state.language = language_of(said) or state.language
            files.save(connection, file)
            self._after(file, reading.draft)
        return bool(state.batch_ends) or (not seen.state.batch_ends and end < seen.state.last_turn)

    def _take_rotated_key(self, subject: Subject) -> bool:
        """When its key is revoked, and the tenant's calls now go the very same way with another one."""
        own, newer = self.loans.get(subject.id), self._models.last_loan(subject.tenant)
        if self._settings_of(subject.tenant).model or not (own and newer and own.is_rotated_in(newer)):
            return False
        self.loans.put(subject.id, own.with_headers_of(newer))
        return True


def _file_under_speakers(draft: Draft, speakers: Mapping[str, str]) -> None:
    """What was noted while only one person had written is that person's, and not everyone's."""
    for note in [note for note in draft.current.values() if note.is_fact and not note.about]:
        if len(names := {speakers[id] for id in note.sources if id in speakers}) == 1:
            draft.amend(replace(note, about=names.pop(), is_speakers=True))
