"""However a client sends its history, there is one log."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

import cerne
from cerne.store.tables import entries
from tests.context.client import Client, calling, chat, result, text_of


def stored(engine):
    with engine.store.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(entries))


@pytest.mark.parametrize("window", [None, 10, 3, 1])
def test_each_message_is_logged_once_and_the_first_stays_in_view(open_engine, location, dialect, window):
    client = Client(open_engine(location), dialect, window=window)
    client.say("My name is Clara.")
    for number in range(6):
        client.use(f"Order {number}?", "get_order", {"id": number}, f"status {number}", f"It is at stage {number}.")
    assert "My name is Clara." in client.seen
    assert stored(client.engine) == len(client.logged()) == 2 + 6 * 4


@pytest.mark.parametrize("window", [None, 5, 1])
def test_the_same_words_said_again_are_new_messages(engine, window):
    client = Client(engine, window=window)
    client.say("Oi", "Olá!")
    for _ in range(6):
        client.say("sim", "Certo.")
    assert [message.text for message in client.logged()] == ["Oi", "Olá!", *["sim", "Certo."] * 6]


def test_a_retry_adds_nothing_and_sends_the_same(engine):
    body = chat("Hi", "Hello.", "Order 1?", calling("a", "get_order"), result("a", json.dumps({"a": list(range(40))})))
    first, second = (engine.prepare(body, session="s").request for _ in range(2))
    assert first == second and stored(engine) == 5


def test_calls_that_n8n_rewrites_are_recognised_and_replayed_as_first_sent(engine):
    first = engine.prepare(
        chat("6*7?", calling("c1", "Calculator", input="6*7"), result("c1", "42")), session="s"
    ).request
    replayed = calling("c1", "Calculator", input="6*7")
    replayed["tool_calls"][0]["function"]["arguments"] = '{"input":"6*7","id":"c1"}'
    wrapped = {**result("c1", '[{"response":"42"}]'), "name": "Calculator"}
    second = engine.prepare(chat({**replayed, "content": []}, wrapped, "It is 42.", "Thanks"), session="s").request
    assert second["messages"][:3] == first["messages"] and stored(engine) == 5


def test_a_client_that_leaves_tool_calls_out_of_its_history_keeps_them_in_the_log(engine):
    engine.prepare(chat("Order 1?", calling("a", "get_order"), result("a", "shipped")), session="s").record(
        {"choices": [{"message": {"role": "assistant", "content": "It left."}}]}
    )
    turn = engine.prepare(chat("Order 1?", "It left.", "When?"), session="s")
    assert "shipped" in text_of(turn.request) and stored(engine) == 5


def test_an_edit_forks_and_the_old_branch_is_out_of_view(engine):
    engine.prepare(chat("Hi", "Hello.", "I want the red one.", "Red it is.", "Thanks"), session="s")
    edited = chat("Hi", "Hello.", "I want the blue one.")
    assert engine.prepare(edited, session="s").request == edited
    assert stored(engine) == 6


def test_a_regenerated_reply_replaces_the_recorded_one(engine):
    client = Client(engine)
    client.say("Hi", "Hello.")
    client.say("A name for a cat?", "Tom.")
    del client.history[-1]
    client.call("Miso.")
    client.say("Nice")
    assert "Miso." in client.seen and "Tom." not in client.seen


def test_a_side_call_under_the_same_session_does_not_disturb_the_main_one(engine):
    client = Client(engine, window=1)
    client.say("My name is Clara.")
    side = chat({"role": "system", "content": "Write four words that title this discussion."}, "Some discussion")
    assert engine.prepare(side, session="s").request == side
    client.say("Who am I?")
    assert "Clara" in client.seen and "discussion" not in client.seen


def test_a_coding_clients_own_compaction_starts_a_new_branch(engine):
    engine.prepare(chat("Old task", "Old answer.", "More"), session="s", coding_client=True)
    compacted = chat("Summary of the work so far.")
    assert engine.prepare(compacted, session="s", coding_client=True).request == compacted


def test_a_conversation_can_change_dialect(engine):
    before = Client(engine, "responses")
    before.use("Order 77?", "get_order", {"id": "77"}, "shipped on Monday")
    after = Client(engine, "anthropic")
    after.say("When was that?")
    assert "shipped on Monday" in after.seen


def test_users_and_tenants_with_one_session_id_stay_apart(engine):
    handle = engine.prepare(chat("My secret is tangerine."), user="ana", session="1").report.items[-1].handle
    for other, user in ((engine, "bruno"), (engine, None), (engine.for_tenant("other"), "ana")):
        assert "tangerine" not in text_of(other.prepare(chat("What is my secret?"), user=user, session="1").request)
        with pytest.raises(cerne.NotFoundError):
            other.expand(handle, user=user, session="1")


def test_idle_conversations_and_old_reports_expire(open_engine, location):
    engine = open_engine(location)
    report = engine.prepare(chat("Hi"), session="s").report
    assert engine.log.report(report.id).items == report.items
    assert engine.log.expire(datetime.now(UTC) + timedelta(days=63)) == 0
    with pytest.raises(cerne.NotFoundError, match="expired"):
        engine.log.report(report.id)
    assert engine.log.expire(datetime.now(UTC) + timedelta(days=91)) == 1
    assert stored(engine) == 0
