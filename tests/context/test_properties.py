"""Generated conversations keep the promises, against a provider that refuses whatever a real one would."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import cerne
from tests.context.client import SYSTEM, Client, filler
from tests.context.conftest import LEXICAL

RULE = "Never send me text messages."
numbers = st.integers(0, 6)
outputs = st.one_of(
    st.builds(filler, numbers, st.integers(1, 300)),
    st.builds(
        lambda rows: json.dumps([{"sku": f"K-{n}00", "price": n} for n in range(rows)], indent=2), st.integers(0, 90)
    ),
    st.builds(lambda lines: "\n".join(f"{n}: {filler(n, 6)}" for n in range(lines)), st.sampled_from([3, 700])),
    st.text(max_size=30).map(lambda text: f"<{text}</cerne-digest>"),
)
calls = st.tuples(
    st.sampled_from(["get_order", "list_products", "refund_order", "read_file"]),
    st.fixed_dictionaries({"id": st.sampled_from("abc")}),
    outputs,
)
turns = st.tuples(st.just("say"), st.integers(1, 120), st.lists(st.lists(calls, min_size=1, max_size=3), max_size=2))
events = st.one_of(turns, turns, turns, turns, st.tuples(st.sampled_from(["restart", "pause", "regenerate"])))


def pieces(body):
    """The request as its provider caches it: a string and one text block are the same, and marks do not count."""

    def blocks(content):
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    if "contents" in body:
        return [body.get("tools"), body.get("systemInstruction"), *body["contents"]]
    plain = json.loads(json.dumps(body), object_hook=lambda d: {k: v for k, v in d.items() if k != "cache_control"})
    history = [{**item, "content": blocks(item.get("content"))} for item in plain.get("messages") or plain["input"]]
    return [plain.get("tools"), blocks(plain.get("system")), plain.get("instructions"), *history]


def check(client, first, question):
    """Of the calls from number `first` on."""
    received = client.provider.requests
    for number in range(first, len(client.turns)):
        turn, report = client.turns[number], client.turns[number].report
        assert report.tokens_after <= client.options["budget"]
        assert all(text in received[number].text for text in (SYSTEM, RULE, question)), received[number].text
        assert all(item.reason for item in report.items)
        assert abs(sum(item.tokens for item in report.items) - report.tokens_after) <= len(report.items)
        if number and not report.epoch_reason and number not in client.forks:
            before = pieces(client.turns[number - 1].request)
            assert pieces(turn.request)[: len(before)] == before


def check_recovery(client):
    owner = {name: client.options.get(name) for name in ("user", "session")}
    for item in client.turn.report.items:
        if item.handle and item.text and item.fate != "kept":
            assert client.engine.expand(item.handle, **owner) == item.text


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini"])
@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(
    script=st.lists(events, min_size=6, max_size=22),
    budget=st.sampled_from([1200, 2500, 9000]),
    habit=st.sampled_from(
        [{}, {"records": False}, {"session": None}, {"serve_tools": True, "user": "u"}, {"window": 9}]
    ),
)
def test_the_promises_hold(dialect, script, budget, habit):
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "cerne.db")
        client = Client(cerne.Engine(store, settings=LEXICAL), dialect, budget=budget, **habit)
        client.forks, start = set(), None
        try:
            client.say(RULE)
            for kind, *details in script:
                if kind == "say":
                    first, start = len(client.turns), len(client.history)
                    question = f"Tell me about {filler(first, details[0] // 3 + 1)}"
                    client.say(question, filler(first + 1, details[0]), details[1])
                    check(client, first, question)
                elif kind == "restart":
                    client.engine.close()
                    client.engine = cerne.Engine(store, settings=LEXICAL)
                elif kind == "pause":
                    client.wait(7200)
                elif start and start > 4 and not client.window:
                    del client.history[start:]
                    client.forks.add(len(client.turns))
            check_recovery(client)
        finally:
            client.engine.close()
