"""Tests sit the comparison's exam: their calls are replayed on its bench, and its checks or its judge score them."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from cerne.background.llm import ChatModel, dialect_of
from cerne.background.loan import Loan
from cerne.call.turn import Turn
from cerne.case import export, turns
from cerne.case.file import Subject
from cerne.config import Settings
from cerne.config.sections import ModelSettings
from cerne.diagnose.compare.bench import Bench, baselines
from cerne.diagnose.compare.exam import Exam, Sitting, Trial, key_of
from cerne.diagnose.compare.probes import Expectation, Probe
from cerne.diagnose.compare.result import Attempt
from cerne.diagnose.cost import Estimate
from cerne.diagnose.flags.frozen import FrozenCall, FrozenContext
from cerne.diagnose.transcript import RecordedCall, Transcript
from cerne.engine import Engine
from cerne.errors import InputError
from cerne.knowledge.documents import DocumentStore, version_of
from cerne.knowledge.governance import statuses
from cerne.store.tables import bases, chunks, documents, entries
from cerne.store.upkeep import batches
from cerne.text.redaction import ERASED
from cerne.text.wire import Json

_OPTIONS = {"scope": None, "serve_tools": False, "coding_client": False}
_UNASKED = ChatModel(Loan("", (), "chat"), 0)
"""Having a model changes what a call is sent. No case is updated here, so nothing asks this one."""


@dataclass(frozen=True, kw_only=True)
class Examiner:
    endpoint: Callable[[str], ModelSettings]
    """Where the model of a name is served."""
    model: str | None = None
    """By default, each test's own."""
    judge: str | None = None
    """By default, the same model judges the tests that have no exact check."""
    repeats: int = 3
    approve: Callable[[Estimate], None] = lambda estimate: None
    """Called before the first call to a model. It may raise to stop the run."""
    connect: Callable[[ModelSettings], ChatModel] = ChatModel.configured

    def exam(self, test: FrozenCall) -> Exam:
        checks = {name: getattr(test, name) for name in ("should", "must_say", "must_not_say", "tool")}
        model, expectation = self.model or test.model, Expectation.model_validate(checks)
        judge = self.endpoint(self.judge or model) if self.judge or not expectation.has_checks else None
        return Exam(
            model=self.endpoint(model),
            expectations=[expectation],
            judge=judge,
            repeats=self.repeats,
            connect=self.connect,
        )


@dataclass(frozen=True, kw_only=True)
class Changes:
    """What differs from today's live set-up. None of it reaches the store."""

    prompt: str | None = None
    budget: int | None = None
    documents: Sequence[Path] = ()
    as_of: datetime | None = None


@dataclass(frozen=True, slots=True)
class Rerun:
    id: str
    should: str
    flagged: str
    attempts: list[Attempt]

    @property
    def passes(self) -> int:
        return sum(not each.failures for each in self.attempts)


@dataclass(frozen=True, slots=True)
class Reruns:
    tests: list[Rerun]
    notices: list[str] = field(default_factory=list)


def run_tests(
    engine: Engine, tests: Sequence[FrozenCall], examiner: Examiner, changes: Changes | None = None
) -> Reruns:
    """Answer each test again, at its own time, with the engine's settings and the knowledge in force today."""
    changes, planned = changes or Changes(), []
    with FrozenBench(engine.settings, changes.budget) as bench:
        bench.stock(engine, changes)
        for test in tests:
            exam, history = examiner.exam(test), test.history
            history = history if changes.prompt is None else history.model_copy(update={"system": changes.prompt})
            probe = bench.admit(test, probe_of(test, history, exam))
            *_, step = bench.steps("digested", probe.transcript, exam.model.name, probe.position)
            planned.append((test, Sitting(exam, bench), trials_of(exam, probe, "digested", step.rounds[0].tokens)))
        examiner.approve(Estimate.total(sitting.estimate(trials) for _, sitting, trials in planned))
        done = [Rerun(t.id, t.should, t.reply, list(map(sitting.attempt, trials))) for t, sitting, trials in planned]
        return Reruns(done, bench.notices)


def probe_of(test: FrozenCall, context: FrozenContext, exam: Exam) -> Probe:
    transcript = context.transcript(test.id).addressed_to(exam.model.name, dialect_of(exam.model))
    if (exam.model.name, exam.dialect.name) == (test.model, test.dialect):
        transcript.whole.body.update(test.parameters)
    return Probe(transcript, len(transcript.messages), exam.expectations[0])


def trials_of(exam: Exam, probe: Probe, arm: str, size: int, name: str = "") -> list[Trial]:
    return [Trial(1, probe, arm, key_of(name, n), size) for n in range(exam.repeats)]


class FrozenBench(Bench):
    """Each replay is a new user's, who has the test's earlier turns, and gets its case where the real one ended."""

    def __init__(self, settings: Settings, budget: int | None = None) -> None:
        super().__init__(settings.model_copy(update={"tenants": {}}), budget, None, lambda *_: None)
        self._tests: dict[str, FrozenCall] = {}
        self._has_case: dict[str, bool] = {}

    def stock(self, source: Engine, changes: Changes) -> None:
        """A copy of the knowledge with the changes, in which what holds today also held at any test's time."""
        engine = self._engines["digested"]
        engine._worker.stop()
        owned = documents.c.tenant == source.tenant
        copied = (
            (bases, bases.select().where(bases.c.tenant == source.tenant)),
            (documents, documents.select().where(owned)),
            (chunks, chunks.select().join(documents).where(owned)),
        )
        with source.store.snapshot(), engine.store.write() as connection:
            for table, query in copied:
                renamed = {"tenant": engine.tenant} if "tenant" in table.c else {}
                for rows in batches(source.store, query):
                    connection.execute(table.insert(), [row._asdict() | renamed for row in rows])
        tried = self._try(engine, changes.documents) if changes.documents else []
        shelf, versions = DocumentStore(engine.store, engine.tenant), defaultdict(list)
        for row in sorted(shelf.rows(), key=lambda row: row.number):
            versions[row.id].append(version_of(row))
        at = changes.as_of.timestamp() if changes.as_of else time.time()
        with shelf.writing() as (connection, revision):
            for version, status in (each for own in versions.values() for each in statuses(own, at).items()):
                if status == "scheduled" and version.id in tried:
                    self.notices.append(f"{version.id} has a version that starts later. Pass --as-of to try that one.")
                if status != "in_force" or version.valid_from:
                    change = {"valid_from": None} if status == "in_force" else {"withdrawn_at": time.time()}
                    this = documents.update().where(documents.c.key == version.key)
                    connection.execute(this.values(revision=revision, **change))

    def _try(self, engine: Engine, paths: Sequence[Path]) -> list[str]:
        loaded = engine.knowledge.add_files(paths)
        if loaded.errors:
            raise InputError(loaded.errors[0])
        for what, ids in (("as new", loaded.added), ("in place of the live one", loaded.updated)):
            self.notices += [f"Tried {what}: {', '.join(ids[:20])}{'…' * (len(ids) > 20)}."] if ids else []
        return [*loaded.added, *loaded.updated]

    def admit(self, test: FrozenCall, probe: Probe) -> Probe:
        """With each call as the client would have sent it."""
        transcript, dialect = probe.transcript, probe.transcript.whole.dialect
        self._tests[transcript.name], logged = test, []
        cut = baselines(test.window or len(transcript.messages), None)[0].start(1)
        for call in transcript.calls():
            items = dialect.join([*transcript.whole.leading, *cut(transcript.messages[: call.position]).messages])
            at = test.at if call.position == probe.position else min(call.at or test.at, test.at)
            request = {**call.request, dialect.history_key: items}
            logged.append(replace(call, request=request, at=at, dialect=dialect.name))
        return replace(probe, transcript=replace(transcript, logged=logged))

    def _prepare(self, setup: str, transcript: Transcript, recorded: RecordedCall, body: Json, options: Json) -> Turn:
        test, user, engine = self._tests[transcript.name], options["session"], self._engines[setup]
        if user not in self._has_case:
            self._has_case[user] = False
            _restore(engine, user, _earlier(test))
        last = max((at for at, each in enumerate(test.history.messages) if each.is_covered), default=-1)
        if not self._has_case[user] and recorded.position > last:
            self._has_case[user] = True
            _restore(engine, user, {"notes": _notes(engine, user, test)})
            if last >= 0:
                _cover(engine, user)
        if recorded.position == len(transcript.messages):  # so that recall finds turns by their meaning
            engine._worker.drain(["embed"], sa.true())
        engine._models.stand_in = _UNASKED if test.options.get("has_model") else None
        own = {name: test.options.get(name, default) for name, default in _OPTIONS.items()}
        own |= {"user": user, "budget": self.budget or test.options.get("budget")}
        return super()._prepare(setup, transcript, recorded, body, options | own)


def _restore(engine: Engine, user: str, parts: Json) -> None:
    if any(parts.values()):
        export.restore(engine._services.keeper, engine.tenant, user, {"format": export.FORMAT, **parts})


def _earlier(test: FrozenCall) -> Json:
    spoken, done = list[Json](), list[Json]()
    for number, each in enumerate(test.earlier):
        turn = {"id": f"earlier-{number}", "session": "earlier", "role": each.type, "at": each.at or test.at}
        turn |= {"text": each.text, "is_covered": each.is_covered, "after": len(spoken)}
        (done if each.type == "tool" else spoken).append(turn)
    return {"episodes": spoken, "actions": done}


def _notes(engine: Engine, user: str, test: FrozenCall) -> list[Json]:
    """Each cites the turns of this replay that stand where its own did."""
    path = [entry for each in engine.log.conversations(user=user) for entry in engine.log.tree(each.id)[1]]
    ids = {f"message-{at}": entry.id for at, entry in enumerate(path)}
    left = [{key: value for key, value in note.items() if value != ERASED} for note in test.notes]
    return [
        {"entry": f"e{number}", "added_in": 1, "ended_in": 1 if "fate" in note else None}
        | note
        | {"sources": [ids.get(each, each) for each in note.get("sources", [])]}
        for number, note in enumerate(left, 1)
        if "value" in note
    ]


def _cover(engine: Engine, user: str) -> None:
    """The case stands in for every turn so far."""
    subject = Subject.of_user(engine.store, engine.tenant, user)
    with engine._services.keeper.changing(subject) as (connection, file):
        numbers = connection.scalars(sa.select(entries.c.turn).where(entries.c.case_id == subject.id)).all()
        turns.mark_covered(connection, file, numbers)
        file.state.read, file.state.batch_ends = file.state.last_turn, []
