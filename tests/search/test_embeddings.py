import os
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest

from cerne.config import as_settings
from cerne.config.sections import SearchSettings
from cerne.errors import ConfigError
from cerne.search import embeddings as module
from cerne.search.embeddings import Embeddings
from cerne.search.index import unit
from tests.search.servers import running_endpoint, serving


@pytest.fixture
def endpoint():
    with running_endpoint() as endpoint:
        yield endpoint


def test_a_query_is_embedded_once_and_with_the_key(endpoint, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "k")
    embeddings = Embeddings(SearchSettings(**endpoint.settings, key_env="TEST_KEY"))
    assert embeddings.query("qto custa?") is embeddings.query("qto custa?")
    assert (endpoint.batches, endpoint.keys) == ([["quanto custa?"]], ["Bearer k"])


def test_documents_go_in_batches_and_one_refusal_spoils_no_other(endpoint):
    texts = [f"item {number}" for number in range(100)]
    embeddings = Embeddings(SearchSettings(**endpoint.settings))
    assert np.allclose(embeddings.documents(texts), [unit(endpoint.embed(text)) for text in texts])
    assert len(endpoint.batches) == 2
    endpoint.refused = "bad"
    assert [each is None for each in embeddings.documents(["one", "bad", "", "two"])] == [False, True, True, False]


def test_an_endpoint_that_refuses_every_text_is_not_asked_for_each(endpoint):
    endpoint.refused = ""
    embeddings = Embeddings(SearchSettings(**endpoint.settings))
    assert embeddings.documents([f"item {number}" for number in range(100)]) == [None] * 100
    assert len(endpoint.batches) == 2 and "status 400" in embeddings.notice


def test_a_failing_endpoint_is_reported_left_alone_and_tried_again(endpoint, monkeypatch):
    endpoint.status = 503
    embeddings = Embeddings(SearchSettings(**endpoint.settings))
    assert embeddings.query("a") is embeddings.query("b") is None
    assert "status 503" in embeddings.notice
    assert len(endpoint.batches) == 1
    endpoint.status, later = 200, module.time.monotonic() + module.RETRY_SECONDS
    monkeypatch.setattr(module.time, "monotonic", lambda: later)
    assert embeddings.query("a") is not None
    assert embeddings.notice is None


def test_an_answer_of_another_shape_is_reported():
    with serving(lambda *_: (200, {"data": "nope"})) as url:
        embeddings = Embeddings(SearchSettings(embedder="openai", url=url, model="m"))
        assert embeddings.documents(["a"]) == [None]
    assert "unexpected shape" in embeddings.notice


def test_an_endpoint_needs_its_url_and_model():
    with pytest.raises(ConfigError, match="needs a url and a model"):
        as_settings({"search": {"embedder": "openai"}})


def test_neither_a_query_nor_held_documents_download(tmp_path):
    embeddings = Embeddings(SearchSettings(cache=tmp_path / "models"))
    embeddings.hold_downloads()
    assert [embeddings.query("oi"), *embeddings.documents(["oi"])] == [None, None]
    assert "not been downloaded" in embeddings.notice
    assert not list(tmp_path.iterdir())


def test_a_download_that_waits_for_need_begins_with_the_first_documents(tmp_path, monkeypatch):
    embeddings, began = Embeddings(SearchSettings(cache=tmp_path / "models")), threading.Event()
    monkeypatch.setattr(embeddings, "warm", began.set)
    embeddings.hold_downloads(until_needed=True)
    embeddings.warm_soon()
    assert embeddings.query("oi") is None and not began.is_set()
    assert embeddings.documents(["oi"]) == [None] and began.wait(30)


def test_without_a_network_search_is_lexical_and_says_so(tmp_path):
    code = (
        "from cerne.search.embeddings import *; import sys;"
        "e = Embeddings(SearchSettings(cache=sys.argv[1])); print(e.documents(['a']), e.notice)"
    )
    with socket.socket() as deaf:  # bound but not listening, so it refuses connections
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        run = subprocess.run(
            [sys.executable, "-c", code, tmp_path], env=os.environ | hub, capture_output=True, text=True
        )
    assert run.stdout.startswith("[None] Search is by words alone: the model")
    assert "Retrying" not in run.stderr


def test_the_local_model_agrees_with_sentence_transformers():
    embeddings = Embeddings(SearchSettings())
    if not embeddings.warm():
        pytest.skip(embeddings.notice)
    texts = ["Qual é o prazo de troca?", "How long do I have to return a product?", "我住在北京"]
    padding = [f"pedido {number} " * number for number in range(1, 20)]
    first, second, third = embeddings.documents(texts + padding)[:3]
    assert [first @ second, first @ third, second @ third] == pytest.approx([0.488, 0.121, 0.0], abs=0.03)
    assert embeddings.query(texts[0]) @ first > 0.99
