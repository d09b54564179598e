"""A conversation must go on when Cerne fails, and when it is taken away."""

import json
import re
import sqlite3

import pytest

import cerne
from cerne.dialects import DIALECTS
from cerne.log.messages import Call
from tests.clients.job import TASK, file_name, source
from tests.fake_provider import FakeProvider
from tests.loop.speakers import PATHS, body_for

WINDOW = 8000
PROFILES = {"*": {"window": WINDOW, "output_reserve": 500}}
CODING = {"User-Agent": "codex_exec/1", "session-id": "s"}


def history(dialect, steps, *, output=source, written=lambda number: ""):
    wire = DIALECTS[dialect]
    messages = [wire.user(TASK)]
    for number in range(steps):
        call = Call(f"call_{number}", "get_order", json.dumps({"path": file_name(number), "text": written(number)}))
        messages += [wire.assistant("", [call]), wire.result(call, output(number))]
    return wire.join(messages)


def fallen_back(dialect, items, profiles=PROFILES, model=None, **options):
    """What a provider with a small window reads of the fallback."""
    body, provider = body_for(dialect, items), FakeProvider(window=WINDOW)
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}, "profiles": profiles}) as engine:
        provider.respond(dialect, engine.fallback(body | {"model": model or body["model"]}, **options))
    return provider.requests[0].text


def test_with_the_store_locked_old_results_are_hidden_until_the_request_fits(serve, provider, tmp_path, dialect):
    proxy, provider.window = serve(profiles=PROFILES, deadline=0.5), WINDOW
    lock = sqlite3.connect(tmp_path / "cerne.db")
    lock.execute("BEGIN EXCLUSIVE")
    response = proxy.http.post(PATHS[dialect], json=body_for(dialect, history(dialect, 10)), headers=CODING)
    lock.close()
    assert response.status_code == 200
    assert response.headers["x-cerne-fallback"] in ("store", "deadline")
    text = provider.requests[0].text
    assert all(each in text for each in (TASK, source(9), *map(file_name, range(10))))
    assert source(0) not in text


def test_a_fallback_sheds_long_calls_a_long_last_result_and_long_talk(dialect):
    written = fallen_back(dialect, history(dialect, 10, output=lambda number: "ok", written=source))
    assert TASK in written and file_name(9) in written and file_name(0) not in written

    flooded = fallen_back(dialect, history(dialect, 3, output=lambda number: source(number, 900)))
    assert file_name(0) in flooded and "left out to fit" in flooded and source(2, 5) in flooded

    said = [TASK, *map(source, range(10))]
    talk = [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(said)]
    talked = fallen_back(dialect, talk)
    assert TASK in talked and said[-1] in talked


def test_steps_that_share_a_call_id_go_one_by_one():
    items = json.loads(re.sub(r"call_\d", "call_0", json.dumps(history("chat", 10, output=str, written=source))))
    assert file_name(8) in fallen_back("chat", items)


def test_a_budget_stands_in_for_a_guessed_window():
    assert TASK in fallen_back("chat", history("chat", 10), profiles={}, model="mine", budget=7000)


def test_the_providers_own_compaction_route_gets_a_history_that_fits(serve, provider):
    serve(profiles=PROFILES).http.post("/v1/responses/compact", json=body_for("responses", history("responses", 10)))
    small = FakeProvider(window=WINDOW)
    small.respond("responses", provider.requests[0].body)
    assert file_name(0) in small.requests[0].text


@pytest.mark.parametrize(
    ("shown", "headers", "counts_history"), [("history", CODING, True), ("sent", CODING, False), ("history", {}, False)]
)
def test_a_coding_client_is_told_the_size_of_its_own_history(
    serve, provider, dialect, stream, shown, headers, counts_history
):
    if dialect == "gemini" and headers:  # Google's SDK puts its own name first in the user agent
        headers = {"x-opencode-session-id": "s"}
    speaker = serve(budget=6000, usage_shown=shown).speaker(dialect, headers, stream=stream)
    speaker.history = history(dialect, 10)
    told, sent = DIALECTS[dialect].usage(speaker.ask().response).input, provider.requests[-1].bill.input
    assert sent <= 6000
    assert told > 18_000 if counts_history else told == sent


def test_a_summary_is_written_from_every_step_but_not_from_files_that_had_left_the_view():
    wire, report = DIALECTS["responses"], source(99, 10)
    items, commands = [], ["make check", *(f"cat {file_name(number)}" for number in range(12))]
    for number, (command, output) in enumerate(zip(commands, [report, *map(source, range(12))], strict=True)):
        call = Call(f"call_{number}", "shell", json.dumps({"command": command}))
        items += wire.join([wire.assistant("", [call]), wire.result(call, output)])
    body = body_for("responses", [{"role": "user", "content": TASK}, *items])
    asking = body | {"input": [*body["input"], {"type": "compaction_trigger"}]}
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        working, summing = FakeProvider(), FakeProvider()
        for provider, request in (working, body), (summing, asking):
            provider.respond(
                "responses", engine.prepare(request, session="s", budget=20_000, coding_client=True).request
            )
    in_view, story = working.requests[0].text, summing.requests[0].text
    assert "<cerne-digest" in in_view and all(each in story for each in (TASK, report, *commands))
    assert [source(number) in story for number in range(12)] == [source(number) in in_view for number in range(12)]
