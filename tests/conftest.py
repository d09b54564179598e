import os
import uuid

import pytest
import sqlalchemy as sa

from cerne.store import Store
from tests.fake_provider import FakeProvider

POSTGRES = os.environ.get("CERNE_TEST_POSTGRES")


@pytest.fixture
def postgres_url():
    """A new, empty database."""
    if not POSTGRES:
        pytest.skip("needs PostgreSQL: set CERNE_TEST_POSTGRES to a server's URL")
    name = f"cerne_{uuid.uuid4().hex}"
    url = sa.make_url(POSTGRES)
    admin = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    yield url.set(database=name).render_as_string(hide_password=False)
    with admin.connect() as connection:
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    admin.dispose()


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where an empty store can be made. A test that uses this runs on both databases."""
    return str(tmp_path / "cerne.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def store(location):
    store = Store(location)
    yield store
    store.close()


@pytest.fixture
def provider():
    """The strict fake provider, serving on a loopback socket."""
    with FakeProvider().serving() as provider:
        yield provider
