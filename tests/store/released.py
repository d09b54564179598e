"""The stores that past releases wrote, each named after its format, and put in place as those releases left them."""

import gzip
import json
from contextlib import closing

import sqlalchemy as sa

from cerne.store.database import backend_for
from cerne.store.postgres import restart_numbering
from cerne.store.tables import Vector
from tests.store.make_fixture import FIXTURES

FORMATS = sorted(path.stem for path in FIXTURES.glob("*.json"))


def recorded(format, what):
    """What that release's own API "returned" for the store, or its "exports" of each user."""
    return json.loads(gzip.decompress((FIXTURES / f"{format}.{what}.json.gz").read_bytes()))


def unpack(format, file):
    file.write_bytes(gzip.decompress((FIXTURES / f"{format}.db.gz").read_bytes()))
    return file


def put(format, location, folder):
    """`restore` would upgrade it in SQLite first, and so never run the migrations on PostgreSQL."""
    if "://" not in location:
        unpack(format, folder / "cerne.db")
        return
    source = sa.create_engine(f"sqlite:///{unpack(format, folder / 'old.db')}", poolclass=sa.NullPool)
    backend = backend_for(location, as_is=False)
    with closing(backend), backend.engine.connect() as target, source.connect() as old:
        target.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
        for table in portable_tables(old):
            table.create(target)
            if rows := [row._asdict() for row in old.execute(table.select())]:
                target.execute(table.insert(), rows)
            if table.autoincrement_column is not None:
                restart_numbering(target, table)
        target.commit()


def portable_tables(sqlite):
    """As the release declared them. SQLite keeps a vector as bytes, and a row's own number as a plain integer."""
    tables = sa.MetaData()
    tables.reflect(sqlite)
    for table in tables.sorted_tables:
        for column in table.c:
            column.type = Vector() if column.name == "vector" else column.type.as_generic()
        if table.autoincrement_column is not None:
            table.autoincrement_column.type = sa.BigInteger()
    return tables.sorted_tables
