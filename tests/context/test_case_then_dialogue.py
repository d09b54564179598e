"""The model sees the case up to its boundary and the dialogue from there on, in this conversation and the next."""

import json
import re

import pytest

from tests.context.client import Client, digest_of, filler

DAY = 86_400
OLD, NEW = "rui@old.example", "rui@new.example"
LEASE = " ".join(f"Clause {n}: the tenant keeps the {filler(n, 6)}" for n in range(45))


def read_addresses(request):
    """Stands in for the model that keeps the case. All that it notes is the last e-mail address."""
    new = request.last_text.partition("<cerne-new>")[2]
    found = re.findall(r"(?m)^\[(\d+)\] user: .*?(\w+@\w+\.example)", new)
    entries = [
        {"kind": "detail", "attribute": "email", "text": f"e-mail: {address}", "turns": [int(turn)]}
        for turn, address in found[-1:]
    ]
    return json.dumps({"entries": entries})


@pytest.fixture
def reading(open_engine, provider):
    """An engine whose case is updated on `flush`, and only then."""
    provider.model = read_addresses
    return open_engine(model={"name": "small", "url": provider.openai_url}, memory={"worker": False})


def read_and_changed_since(engine, dialect="chat"):
    client = Client(engine, dialect, user="rui")
    client.say(f"Please write to me at {OLD}.")
    client.say("Do you have a blue teapot?", "Yes, on the second shelf.")
    client.chatter(14)
    engine.flush()
    client.say(f"oh, I lost that one, use {NEW}", "I have changed it.")
    client.chatter(4, words=9)
    client.wait(30 * DAY)
    return client


def returning(client):
    later = Client(client.engine, client.dialect, **client.options | {"session": "later"})
    later.now = client.now
    return later


@pytest.mark.parametrize("returns", [False, True])
def test_the_case_stands_in_for_what_it_read_and_the_rest_follows_it(reading, dialect, returns):
    client = read_and_changed_since(reading, dialect)
    client = returning(client) if returns else client
    client.say("Hello!")
    places = [client.seen.index(words) for words in (f"e-mail: {OLD}", f"use {NEW}", "I have changed it.", "Hello!")]
    assert places == sorted(places)
    assert "teapot" not in client.seen and "Please write" not in client.seen


def test_an_accepted_update_moves_the_boundary(reading):
    client = read_and_changed_since(reading)
    reading.flush()
    later = returning(client)
    later.say("Hello!")
    assert f"e-mail: {NEW}" in later.seen and OLD not in later.seen and "I lost that one" not in later.seen


@pytest.mark.parametrize("answer", ["I cannot help with that.", '{"entries": []}'])
@pytest.mark.parametrize("returns", [False, True])
def test_a_failed_or_empty_update_moves_nothing(reading, provider, answer, returns):
    client = read_and_changed_since(reading)
    provider.model, before = (lambda request: answer), len(provider.requests)
    reading.flush()
    client = returning(client) if returns else client
    client.say("Hello!")
    assert len(provider.requests) > before and f"use {NEW}" in client.seen


def test_with_no_model_a_returning_user_gets_the_same_dialogue_and_nothing_is_stated(engine, dialect):
    client = read_and_changed_since(engine, dialect)
    later = returning(client)
    later.say("Hello!")
    asked = [message for message in client.history if message.get("role") == "user"]
    said = [message["content"] if "content" in message else message["parts"][0].get("text") for message in asked]
    places = [later.seen.index(words) for words in said if words]
    assert places == sorted(places) and "on the second shelf" in later.seen
    assert "Today is Wed 2026-04-01" in later.seen and not engine.memory.facts(user="rui")


@pytest.mark.parametrize("can_recall", [False, True])
def test_long_pasted_text_stays_until_it_can_be_recalled(reading, can_recall):
    client = Client(reading, user="rui", serve_tools=can_recall)
    client.say(f"Please write to me at {OLD}.")
    client.say(LEASE, "I have read the lease.")
    client.chatter(16)
    reading.flush()
    client.wait(DAY)
    turn = client.say("Hello!")
    assert f"e-mail: {OLD}" in digest_of(turn) and "Please write" not in client.seen
    assert (LEASE in client.seen) != can_recall
    assert ("cerne_recall" in client.provider.requests[-1].tools) == can_recall
    handle = next(item.handle for item in turn.report.items if item.text == LEASE)
    assert reading.expand(handle, user="rui", session="s") == LEASE


@pytest.mark.parametrize("can_recall", [False, True])
def test_so_it_does_for_a_returning_user(reading, can_recall):
    client = Client(reading, user="rui", serve_tools=can_recall)
    client.say(f"Please write to me at {OLD}.")
    client.say(LEASE, "I have read the lease.")
    client.chatter(2)
    reading.flush()
    later = returning(client)
    later.say("Hello!")
    assert f"e-mail: {OLD}" in later.seen and (LEASE in later.seen) != can_recall
    assert ("cerne_recall" in later.provider.requests[-1].tools) == can_recall


@pytest.mark.parametrize("is_digested", [False, True])
def test_a_stale_lookup_takes_its_result_out_of_view_and_never_the_words_around_it(engine, dialect, is_digested):
    client = Client(engine, dialect)
    asked, answered = "Where is it? Leave it with Dona Cida next door.", "On its way. I will waive the fee."
    client.use(asked, "get_order", {"id": "7"}, {"status": "at the Sorocaba depot"}, answered)
    client.use("And today?", "get_order", {"id": "7"}, {"status": "out for delivery"})
    client.chatter(4, words=9)
    client.wait(DAY)
    if is_digested:
        engine.compact(session="s")
    assert bool(digest_of(client.say("Hello!"))) == is_digested
    assert "Sorocaba" not in client.seen
    assert all(words in client.seen for words in (asked, answered, "out for delivery"))


@pytest.mark.parametrize("returns", [False, True])
@pytest.mark.parametrize("since", [4, 25], ids=["the change is still quoted", "the change was shed too"])
def test_recall_never_brings_a_value_back_without_its_change(engine, returns, since):
    client = Client(engine, user="rui", budget=1500)
    client.say(f"Send the condominium invoice to {OLD}.", f"The condominium invoice goes to {OLD}.")
    client.chatter(15, words=45)
    client.say(f"oh, I lost that one, use {NEW}", "I have changed it.")
    client.chatter(since, words=45)
    assert all(NEW in received.text for received in client.provider.requests[16:] if OLD in received.text)
    client = returning(client) if returns else client
    client.say("Where does the condominium invoice go?")
    assert OLD in client.seen and NEW in client.seen


@pytest.mark.parametrize("user", [None, "rui"])
def test_a_value_recalled_from_behind_the_mark_says_that_it_may_have_changed(engine, user):
    """No pattern can tell that the second message changes the first, and the budget has room for neither."""
    client = Client(engine, user=user, budget=1500)
    client.say("Deliver the hamper to Alameda Santos.")
    client.chatter(2)
    client.say("We moved, it is Rua Augusta now.")
    client.chatter(20)
    client.say("Where will you deliver the hamper?")
    recalled = client.provider.requests[-1].last_text
    assert recalled.index("may have changed them") < recalled.index("Alameda Santos")


def test_beside_a_case_recall_never_gives_an_outdated_value_as_if_it_held(reading):
    client = read_and_changed_since(reading)
    reading.flush()
    later = returning(client)
    later.say("Which address did I ask you to write to me at before?")
    assert f"e-mail: {NEW}" in later.seen
    assert all("changed since" in line for line in later.seen.splitlines() if OLD in line)
