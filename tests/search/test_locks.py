"""A slow embedder holds up only the search that is waiting for it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cerne
from tests.search.servers import Endpoint, serving

SEARCHES = {
    "memory": lambda engine, text: engine.memory.recall(text, user="ana").text,
    "knowledge": lambda engine, text: engine.knowledge.search(text),
    "tools": lambda engine, text: engine.tools.search(text),
}


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_a_search_goes_on_while_another_waits_for_the_embedder(tmp_path, search):
    endpoint, armed, waiting, go_on = Endpoint(), threading.Event(), threading.Event(), threading.Event()

    def answer(request, body):
        if armed.is_set() and not waiting.is_set():
            waiting.set()
            go_on.wait()
        return endpoint(request, body)

    with serving(answer) as url, ThreadPoolExecutor(2) as pool:
        settings = {"search": {"embedder": "openai", "url": url, "model": "bag", "timeout": 600}}
        with cerne.Engine(tmp_path / "cerne.db", settings=settings) as engine:
            engine.knowledge.add("A refund takes five days.", id="refunds")
            engine.tools.add([{"name": "give_back", "description": "A refund takes five days."}])
            engine.memory.add([{"role": "user", "content": "My refund took five days."}], user="ana")
            engine.flush()
            armed.set()
            held = pool.submit(search, engine, "refund days")
            try:
                assert waiting.wait(60)
                engine.memory.add([{"role": "user", "content": "The second refund is late."}], user="ana")
                assert pool.submit(search, engine, "five days").result(60)
            finally:
                go_on.set()
            assert held.result()
