"""The `cerne` command with short waits: python -m tests.faults.mortal ARGUMENTS

With DIE_AT="N:TEXT" it gets SIGKILL just after the Nth statement that starts with the text, before any commit.
"""

import itertools
import os
import signal

import sqlalchemy as sa

from cerne.background import jobs, worker
from cerne.doors.cli import main
from cerne.search import embeddings


def die_at(number, text):
    seen = itertools.count(1)

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def watch(connection, cursor, statement, *_):
        if statement.startswith(text) and next(seen) == int(number):
            os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    jobs.LEASE_SECONDS = 1
    jobs.FIRST_RETRY_SECONDS = worker.POLL_SECONDS = embeddings.RETRY_SECONDS = 0.2
    if point := os.environ.get("DIE_AT"):
        die_at(*point.split(":"))
    main()
