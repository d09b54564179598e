"""The job that gives a user's turns and notes their vectors."""

from typing import Any

import sqlalchemy as sa

from cerne.background.jobs import Job
from cerne.case import file as files
from cerne.case.note import Note, searched_text
from cerne.errors import UpstreamError
from cerne.lang.texts import say
from cerne.log.episode import LOOKUP
from cerne.search.embeddings import Embeddings
from cerne.store import Store
from cerne.store.records import restore
from cerne.store.tables import entries, notes

BATCH = 64


def embed(store: Store, embeddings: Embeddings, job: Job) -> bool:
    """Returns whether more is left. What the embedder has refused comes last, so that it holds up nothing else."""
    identity, seen = embeddings.identity, files.load(store, job.subject)
    if identity is None or seen is None:
        return False
    untried = _lacking(store, job.subject, lambda table: table.c.embedder.is_distinct_from(identity))
    rows = untried or _lacking(store, job.subject, lambda table: table.c.vector.is_(None))
    if not rows:
        return False
    from cerne.search.index import pack

    vectors = [pack(vector) for vector in embeddings.documents([text for _, _, text in rows])]
    with store.write() as connection:
        file = files.hold(connection, job.subject)
        if file is None or file.generation != seen.generation:  # text was erased meanwhile
            return file is not None
        for table, key in ((entries, entries.c.turn), (notes, notes.c.id)):
            own = [
                {"which": which, "vector": v} for (its, which, _), v in zip(rows, vectors, strict=True) if its is table
            ]
            this = table.update().where(table.c.case_id == job.subject, key == sa.bindparam("which"))
            if own:
                connection.execute(this.values(embedder=identity, revision=file.revision), own)
        files.save(connection, file)
    if (failed := vectors.count(None)) and (failed == len(rows) or len(rows) < BATCH):
        cause = embeddings.notice or say("It refused them.")
        raise UpstreamError(
            "The embedder gave no vector for {failed} of {n} texts. {cause}", failed=failed, n=len(rows), cause=cause
        )
    return len(rows) >= BATCH or job.attempts > 1


def _lacking(store: Store, case: str, lacks: Any) -> list[tuple[sa.Table, object, str]]:
    is_searched = (entries.c.case_id == case, entries.c.role != LOOKUP, entries.c.text != "")
    turns = sa.select(entries.c.turn, entries.c.text).where(*is_searched, lacks(entries)).limit(BATCH)
    current = sa.select(notes.c.id, notes.c.body).where(notes.c.case_id == case, notes.c.is_current, lacks(notes))
    with store.read() as connection:
        found: list[tuple[sa.Table, object, str]] = [(entries, *row) for row in connection.execute(turns)]
        written = connection.execute(current.limit(BATCH)).all()
    return found + [(notes, id, searched_text(restore(Note, body))) for id, body in written]
