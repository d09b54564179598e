"""What a replica does when a test asks. Each thread or process that runs these has an engine of its own."""

import threading
import time

from tests.store.chats import quiet_engine, take_turn

_mine = threading.local()


def load():
    """Import all that starting needs, so that replicas reach the store together."""
    import psycopg  # noqa: F401

    quiet_engine(":memory:").close()


def at(moment, function, *arguments, **options):
    time.sleep(max(moment - time.time(), 0))
    return function(*arguments, **options)


def start(location):
    _mine.engine = quiet_engine(location)
    return _mine.engine.store.keyed_hash("the same everywhere")


def turn(request, **options):
    return take_turn(_mine.engine, request, **options)


def flush():
    _mine.engine.flush()


def stop():
    _mine.engine.close()
