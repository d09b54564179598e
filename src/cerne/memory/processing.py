"""What a job does. The slow part runs outside any transaction, and the result commits with the job's removal."""

import logging
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise
from typing import Any

import sqlalchemy as sa

from cerne.config import Settings
from cerne.errors import CerneError, StoreError, UpstreamError
from cerne.memory import episodes, extract, statements
from cerne.memory.episodes import Episode
from cerne.memory.extract import UnreadTurn
from cerne.memory.jobs import Batch, Queue, Span, Stage
from cerne.memory.owners import OvertakenError, Owner
from cerne.memory.timeline import Statement, Version, replay
from cerne.search.embeddings import Embeddings
from cerne.speech import LOOK_BACK, AskedAndSaid, Claim, revokes
from cerne.store.tables import memory as tables
from cerne.text.redaction import ERASED

LATER_TURNS = 200
"""How far an instruction that arrives late is checked against what the user said after it."""
_WINDOW = 2 * LOOK_BACK

log = logging.getLogger(__name__)


class Processor:
    def __init__(self, queue: Queue, embeddings: Embeddings, settings: Settings) -> None:
        self._queue = queue
        self._embeddings = embeddings
        self._attributes = extract.attributes_from(settings)

    def step(self, stages: Sequence[Stage] = tuple(Stage)) -> bool:
        """Run one batch. False when none is due."""
        batch = self._queue.take(stages)
        if batch is None:
            return False
        try:
            self._run(batch)
        except OvertakenError:
            self._queue.release(batch)
        except Exception as error:  # noqa: BLE001 - whatever it was, the job keeps it and is retried
            if batch.owner.store.closed:
                raise StoreError(f"The store {batch.owner.store.name} is closed.") from None
            cause = str(error) if isinstance(error, CerneError) else type(error).__name__  # others may quote the user
            log.warning("A memory job failed at %s, attempt %d: %s", batch.stage.name.lower(), batch.attempts, cause)
            self._queue.fail(batch, cause)
        return True

    def _run(self, batch: Batch) -> None:
        if batch.stage is Stage.EXTRACT:
            self._extract(batch)
        elif batch.stage is Stage.EMBED and (identity := self._embeddings.identity):
            self._embed(batch, identity)
        else:
            log.warning("A memory job was dropped, since these settings turn its stage off: %s", batch.stage.name)
            with batch.owner.store.write() as connection:
                self._queue.finish(connection, batch)

    def _extract(self, batch: Batch) -> None:
        owner = batch.owner
        with owner.store.read() as connection:
            generation = owner.generation(connection)
            read = {t.episode.id: t for span in sorted(batch.spans) for t in _turns(connection, owner, span)}
            known = statements.load(connection, owner) if read else []
        overruled = {each.source for each in known if (each.origin, each.kind) == ("model", "blank")}
        turns = [turn for id, turn in read.items() if id not in overruled]
        # A redacted turn no longer shows all that it once stated, so what came from it stays.
        whole = {turn.episode.id for turn in turns if ERASED not in turn.episode.text}
        earlier = {
            each.id for each in known if each.source in whole and each.origin == "rules" and each.kind != "blank"
        }
        others = [each for each in known if each.id not in earlier]
        new = statements.unless_erased(owner, self._statements(owner, turns), [turn.episode for turn in turns])
        new += _revocations(owner, turns, others, new)
        with owner.store.write() as connection:
            owner.advance(connection, generation=generation)
            statements.write(connection, owner, new, "rules", stale=earlier - {each.id for each in new})
            self._queue.finish(connection, batch)
            self._queue.add(connection, owner, Stage.EMBED, batch.spans if self._embeddings.identity else [])

    def _statements(self, owner: Owner, turns: list[UnreadTurn]) -> list[Statement]:
        return [
            statements.heard(owner, claim, turn.episode, "rules", order / extract.PLACES)
            for turn in turns
            for order, claim in enumerate(extract.by_rules(turn, self._attributes), 1)
        ]

    def _embed(self, batch: Batch, identity: str) -> None:
        from cerne.search.vectors import pack

        owner = batch.owner
        with owner.store.read() as connection:
            generation = owner.generation(connection)
            turns = _unembedded(connection, owner, tables.episodes, identity, episodes.among(batch.spans))
            facts = _unembedded(connection, owner, tables.statements, identity, tables.statements.c.text != "")
        vectors = [pack(vector) for vector in self._embeddings.documents([row.text for row in (*turns, *facts)])]
        # Every job tries the user's unembedded statements, so one that failed before is not this job's failure.
        counts = [True] * len(turns) + [row.embedder != identity for row in facts]
        failed = sum(vector is None for vector in compress(vectors, counts))
        with owner.store.write() as connection:
            version = owner.advance(connection, generation=generation)
            _set_vectors(connection, owner, tables.episodes, turns, vectors, embedder=identity, version=version)
            if facts:
                _set_vectors(connection, owner, tables.statements, facts, vectors[len(turns) :], embedder=identity)
                owner.statements_changed(connection)
            if not failed:
                self._queue.finish(connection, batch)
        if failed:
            cause = self._embeddings.notice or "It refused them."
            raise UpstreamError(f"The embedder gave no vector for {failed} of {len(vectors)} texts. {cause}")


def _turns(connection: sa.Connection, owner: Owner, span: Span) -> Iterator[UnreadTurn]:
    """The user's turns in a span, each with those before it, however the jobs were batched."""
    table = tables.episodes
    query = sa.select(*episodes.COLUMNS).where(table.c.owner == owner.id, table.c.number < span[0])
    before = [Episode(*row) for row in connection.execute(query.order_by(table.c.number.desc()).limit(_WINDOW))]
    said = [*reversed(before), *episodes.load(connection, owner, episodes.among([span]))]
    for at, episode in enumerate(said[len(before) :], len(before)):
        if episode.role == "user":
            window = [each for each in said[max(at - _WINDOW, 0) : at] if each.at <= episode.at]
            same_session = [each for each in said[max(at - 1, 0) : at] if each.session == episode.session]
            previous = same_session[0] if same_session else episodes.before(connection, owner, episode)
            yield UnreadTurn(episode, _question(previous, episode), tuple(_exchanges(window, episode.speaker)))


def _exchanges(said: Sequence[Episode], speaker: str) -> Iterator[AskedAndSaid]:
    for previous, episode in pairwise([None, *said]):
        if episode and episode.role == "user" and episode.speaker == speaker:
            yield _question(previous, episode), episode.text


def _question(previous: Episode | None, answer: Episode) -> str:
    return previous.text if previous and previous.role == "assistant" and previous.session == answer.session else ""


def _revocations(
    owner: Owner, turns: Sequence[UnreadTurn], known: list[Statement], new: list[Statement]
) -> list[Statement]:
    """A retraction for each turn that withdraws an instruction given before it, whichever was processed first."""
    found = []
    fresh = {statement.id for statement in new}
    for version in replay([*known, *new]):
        rule = version.statements[0]
        if rule.kind != "instruction":
            continue
        later = {turn.episode.id: turn.episode for turn in turns}
        if rule.id in fresh:
            later |= {episode.id: episode for episode in _said_after(owner, rule)}
        claim = Claim("retraction", rule.attribute, rule.value, "", "", single=False)
        found += [
            statements.heard(owner, claim, episode, "rules", 0)
            for episode in later.values()
            if _held_at(version, episode) and revokes(episode.text, rule.text)
        ]
    return found


def _said_after(owner: Owner, rule: Statement) -> list[Episode]:
    table = tables.episodes
    after = (table.c.at > rule.at) | ((table.c.at == rule.at) & (table.c.number > int(rule.position)))
    query = sa.select(*episodes.COLUMNS).where(table.c.owner == owner.id, table.c.role == "user", after)
    with owner.store.read() as connection:
        return [Episode(*row) for row in connection.execute(query.order_by(table.c.at).limit(LATER_TURNS))]


def _held_at(version: Version, episode: Episode) -> bool:
    start, end, when = version.statements[0], version.ended_by, (episode.at, episode.number)
    return (start.at, start.position) < when and (end is None or when < (end.at, int(end.position)))


def _unembedded(
    connection: sa.Connection, owner: Owner, table: sa.Table, identity: str, which: sa.ColumnElement[bool]
) -> Sequence[Any]:
    lacking = table.c.vector.is_(None) | (table.c.embedder != identity)
    text = table.c.text + " " + table.c.quote if "quote" in table.c else table.c.text
    query = sa.select(table.c.id, table.c.embedder, text.label("text")).where(table.c.owner == owner.id, which, lacking)
    return connection.execute(query).all()


def _set_vectors(
    connection: sa.Connection,
    owner: Owner,
    table: sa.Table,
    rows: Sequence[Any],
    vectors: Sequence[bytes | None],
    **shared: object,
) -> None:
    if rows:
        update = table.update().where(table.c.owner == owner.id, table.c.id == sa.bindparam("row")).values(**shared)
        connection.execute(update, [{"row": row.id, "vector": v} for row, v in zip(rows, vectors, strict=False)])
