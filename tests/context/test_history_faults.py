"""What went wrong with history in similar products."""

import json

import pytest

import cerne
from tests.context.client import Client, calling, chat, digest_of, filler, result, text_of
from tests.fake_provider import FakeProvider


def test_parallel_calls_go_or_stay_with_their_results(engine, dialect):
    client = Client(engine, dialect, budget=1500)
    for number in range(8):
        step = [("get_order", {"id": f"{number}-{at}"}, filler(number + at, 50)) for at in range(3)]
        client.say(f"Check batch {number}.", steps=[step, step[:1]])  # the provider refuses an unpaired call
    assert len(client.epochs) >= 2


def test_a_history_that_opens_with_an_orphan_result_is_made_valid(engine):
    turn = engine.prepare(chat(result("gone", "42"), "It is 42.", "And twice that?"))
    FakeProvider().respond("chat", turn.request)
    assert [message["role"] for message in turn.request["messages"]] == ["assistant", "user"]
    orphan = next(item for item in turn.report.items if item.fate == "dropped")
    assert engine.expand(orphan.handle) == "42"


def test_a_call_without_a_result_gets_a_stand_in_and_a_late_result_moves_up(engine):
    body = chat(
        "Refund 7.", calling("a", "refund_order"), {"role": "user", "content": "Hello?"}, result("a", "refunded")
    )
    body["messages"] += [calling("b", "get_order"), {"role": "user", "content": "Well?"}]
    turn = engine.prepare(body)
    FakeProvider().respond("chat", turn.request)
    assert next(m["content"] for m in turn.request["messages"] if m["role"] == "tool") == "refunded"
    assert "1 tool calls had no result" in turn.report.notices[0]


def test_an_action_and_its_outcome_are_in_the_digest_and_later_come_back_when_asked_for_again(engine, dialect):
    client, done = Client(engine, dialect, budget=1800), "refund_order(id=5521) → refund=RF-9087, status=approved"
    client.use("Refund order 5521.", "refund_order", {"id": "5521"}, {"refund": "RF-9087", "status": "approved"})
    client.chatter(4, words=9)
    engine.compact(session="s")
    assert done in digest_of(client.say("And now?"))
    client.chatter(25)
    assert done not in client.seen
    client.say("Refund order 5521.")
    assert done in client.seen


def test_recent_tool_turns_stay_native_calls(engine):
    client = Client(engine, budget=1800)
    client.chatter(25)
    client.use("Where is order 88?", "get_order", {"id": "88"}, {"status": "shipped"})
    engine.compact(session="s")
    messages = client.say("And when does it arrive?").request["messages"]
    assert digest_of(client.turn) and "get_order" not in digest_of(client.turn)
    assert [m["role"] for m in messages[-5:]] == ["user", "assistant", "tool", "assistant", "user"]


def test_a_standing_instruction_survives_many_digests_word_for_word(engine, dialect):
    client = Client(engine, dialect, budget=1200)
    client.say("Fix the parser. Never push to main, not even a typo fix.")
    client.chatter(40)
    assert len(client.epochs) >= 3
    assert "Never push to main, not even a typo fix." in client.seen


def test_the_newest_task_is_in_view_and_the_one_before_is_done(engine):
    client = Client(engine, budget=1500)
    steps = [[("bash", {"command": f"make part{n}"}, filler(n, 150))] for n in range(12)]
    client.say("Rename the config module.", "Renamed it everywhere.", steps[:2])
    client.say("Now add retries to the uploader.", "Shall I go on?", steps[2:4])
    turn = client.say("ok, go on", steps=steps[4:])
    assert "Renamed it everywhere." in digest_of(turn).partition("user: Rename the config module.")[2]
    outside = client.seen.replace(digest_of(turn), "")
    assert "Now add retries to the uploader." in outside and "ok, go on" in outside and "Rename" not in outside


def test_a_fixed_layer_past_the_budget_is_one_clear_error(open_engine, provider):
    engine = open_engine(model={"name": "small", "url": provider.openai_url})
    client = Client(engine, budget=300)
    client.system = filler(1, 900)
    with pytest.raises(cerne.BudgetError, match=r"take 1,\d\d\d tokens and the budget is 300.*system prompt") as raised:
        client.say("Hi")
    assert raised.value.needed > raised.value.budget == 300
    engine.flush()
    assert not provider.requests and not engine.log.conversations()
    flagged = engine.prepare(client.body(), budget=300, strict=False)
    assert flagged.report.over_budget and flagged.request["messages"][-1]["content"] == "Hi"


def thinking_in(body):
    blocks = (
        block for message in body["messages"] if isinstance(message["content"], list) for block in message["content"]
    )
    return [block for block in blocks if block["type"] == "thinking"]


def test_thinking_that_a_digest_voids_is_dropped_whole_and_for_good(engine):
    client = Client(engine, "anthropic", budget=2500)
    client.chatter(40)  # the provider checks every signature
    originals, gone, before = thinking_in(client.body()), [], []
    for turn in client.turns:
        sent = thinking_in(turn.request)
        assert all(block in originals and block not in gone for block in sent)
        gone += [block for block in before if block not in sent]
        before = sent
    assert gone and any(thinking_in(turn.request) for turn in client.turns if turn.report.epoch)


def test_past_the_threshold_the_prefix_is_identical_between_digests(open_engine):
    client = Client(open_engine(context={"history_target": 6000}))
    while not client.epochs and len(client.turns) < 40:
        client.chatter(1, words=150)
    start = client.turn.request["messages"]
    for number in range(5):  # on a new subject, since what is recalled counts towards the target too
        client.say(f"Add sofa S{number}00 to my basket.", f"Sofa S{number}00 is in your basket.")
    assert len(client.epochs) == 1
    assert client.turn.request["messages"][: len(start)] == start
    assert client.provider.requests[-1].bill.cache_read > 0.8 * client.provider.requests[-1].bill.input


def test_unknown_blocks_server_tools_and_images_pass_untouched(engine):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}
    blocks = [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "x"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [{"a": None}]},
        {"type": "hologram", "frames": [1, 2**70], "text": "not text"},
        {"type": "tool_use", "id": "t1", "name": "get_order", "input": {}, "caller": {"type": "direct"}},
    ]
    spaced = {"type": "text", "text": json.dumps({f"key{n}": n for n in range(30)}, indent=4)}
    answer = {"type": "tool_result", "tool_use_id": "t1", "content": [spaced, image], "x": 1}
    messages = [{"role": "user", "content": [image]}, {"role": "assistant", "content": blocks, "y": 2}]
    body = {"model": "m", "system": "s", "novel": [1], "messages": [*messages, {"role": "user", "content": [answer]}]}
    sent = engine.prepare(body).request
    unmarked = json.loads(json.dumps(sent), object_hook=lambda d: {k: v for k, v in d.items() if k != "cache_control"})
    assert unmarked["messages"][:2] == messages and sent["novel"] == [1]
    pruned = unmarked["messages"][2]["content"][0]
    assert pruned["content"][1] == image and pruned["x"] == 1 and "    " not in pruned["content"][0]["text"]


@pytest.mark.parametrize("line", ["src/app/module_{n}.py:{n}:    return compute({n})", "setting_{n}=value number {n}"])
def test_long_output_is_cut_at_whole_lines_behind_a_handle(engine, line):
    lines = [line.format(n=n) for n in range(4000)]
    body = chat("Find it.", calling("a", "bash", command="grep -rn compute ."), result("a", "\n".join(lines)))
    turn = engine.prepare(body, session="s", budget=2000)
    (*kept,) = turn.request["messages"][-1]["content"].split("\n")
    (marker,) = set(kept) - set(lines)
    assert kept[0] == lines[0] and kept[-1] == lines[-1]
    assert f"lines {kept.index(marker) + 1}–" in marker and "of 4000 left out" in marker
    assert engine.expand(marker.rstrip("]").split()[-1], session="s") == "\n".join(lines)


def test_two_strangers_who_both_say_oi_stay_apart(engine):
    ana, bruno = Client(engine, session=None, budget=900), Client(engine, session=None, budget=900)
    for client in (ana, bruno):
        client.say("Oi", "Olá!")
    ana.say("Meu nome é Ana e meu pedido é o 55512.")
    ana.chatter(15)
    bruno.say("Qual é o pedido 55512?")
    assert "Ana" not in bruno.seen
    assert text_of(engine.prepare(chat("Oi")).request) == text_of(chat("Oi"))
    ana.say("Qual é o pedido 55512?")
    assert "Meu nome é Ana" in ana.seen


def test_a_result_nested_thirty_thousand_deep_is_text(engine):
    nested = "[" * 30_000 + "]" * 30_000
    turn = engine.prepare(chat("Go.", calling("a", "get_order"), result("a", nested)), budget=1000)
    assert turn.request["messages"][-1]["content"].startswith("[[[[") and turn.report.tokens_after <= 1000
