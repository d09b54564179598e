from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from cerne.background.models import Models
from cerne.background.worker import Worker
from cerne.config import as_settings
from cerne.config.sections import SearchSettings
from cerne.config.tenants import Tenants
from cerne.knowledge import Knowledge
from cerne.knowledge.bases import Bases
from cerne.log.offers import Question
from cerne.search.embeddings import Embeddings
from cerne.store import Store
from tests.search.servers import running_endpoint

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)


def question(text="", *, seen=(), **fields):
    return Question(text, **{"now": NOW, "room": 2000, "in_view": frozenset(offer.key for offer in seen), **fields})


def ids(hits):
    return [hit.id for hit in hits]


@pytest.fixture
def opened():
    """Opens a Knowledge: on a new SQLite store and without embeddings, unless told otherwise."""
    closing = []

    def open_one(store=None, *, search=None, tenant="default", **knowledge):
        settings = as_settings({"search": {"embedder": "none"} if search is None else search, "knowledge": knowledge})
        if store is None:
            closing.append(store := Store(":memory:"))
        closing.append(embeddings := Embeddings(settings.search))
        worker = Worker(store, tenants := Tenants(settings, tenant))
        closing.append(SimpleNamespace(close=worker.stop))
        return Knowledge(store, embeddings, settings, tenant, Bases(embeddings, Models(store, tenants), worker))

    yield open_one
    for each in reversed(closing):
        each.close()


@pytest.fixture
def knowledge(opened):
    return opened()


@pytest.fixture
def endpoint():
    with running_endpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def local():
    """The settings of the default embedder, once it is at hand."""
    embeddings = Embeddings(SearchSettings())
    if not embeddings.warm():
        pytest.skip(embeddings.notice)
    return {}
