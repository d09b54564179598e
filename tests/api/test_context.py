import json

import pytest

from cerne.dialects import DIALECTS
from cerne.doors.api.context import Prepared, Report
from tests.fake_provider import FakeProvider
from tests.loop.speakers import body_for

WHO = {"user": "maria", "session": "wa-1"}
SAID = [("human", "Sou a Maria, pedido 48213. Nunca me ligue."), ("ai", "Anotado.")]


def logged(api):
    (conversation,) = api.get("/conversations").json()["conversations"]
    return [each["text"] for each in api.get(f"/conversations/{conversation['id']}/messages").json()["messages"]]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_another_replica_records_the_reply_and_the_next_call_knows_it(location, start, dialect):
    one, other, model = start(location), start(location), FakeProvider().script("Olá!", "É o 48213.")
    for text in ("Meu pedido é o 48213.", "Qual era o número?"):
        call = {"request": body_for(dialect, text, tools=False), **WHO}
        prepared = Prepared.model_validate(one.post("/prepare", json=call).json())
        recorded = other.post("/record", json={**call, "response": model.respond(dialect, prepared.request)}).json()
    assert "Meu pedido é o 48213." in model.requests[-1].text
    assert "Olá!" in model.requests[-1].text
    assert logged(one) == ["Meu pedido é o 48213.", "Olá!", "Qual era o número?", "É o 48213."]
    assert one.get(f"/reports/{recorded['report']}").json()["usage"]["input"] == model.requests[-1].bill.input


def test_a_turn_can_be_recorded_without_preparing_it_and_a_bad_response_logs_nothing(api):
    call = {"request": body_for("chat", "Oi", tools=False), "user": 5541999990000, "session": 42}
    assert api.post("/record", json={**call, "response": {"text": "Olá"}}).status_code == 400
    assert api.get("/conversations").json() == {"conversations": []}
    api.post("/record", json={**call, "response": FakeProvider().respond("chat", call["request"])})
    assert logged(api) == ["Oi", "ok"]
    assert api.get("/conversations", params={"user": "5541999990000"}).json()["conversations"][0]["session"] == "42"


def test_what_is_left_out_has_a_reason_and_comes_back_to_its_owner_alone(api):
    lines = "\n".join(f"line {number}: the parcel passed depot {number * 7}" for number in range(900))
    call = {"id": "c1", "type": "function", "function": {"name": "track", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": lines},
    ]
    prepared = api.post(
        "/prepare", json={"request": body_for("chat", history, tools=False), "budget": 900, **WHO}
    ).json()
    assert prepared["changed"] and prepared["report"]["tokens_after"] <= 900
    report = Report.model_validate(api.get(f"/reports/{prepared['report']['id']}", params={"texts": True}).json())
    (cut,) = [item for item in report.items if item.fate == "shortened"]
    assert cut.reason and cut.text == lines
    assert api.post("/expand", json={"handle": cut.handle, **WHO}).json() == {"text": lines}
    assert api.post("/expand", json={"handle": cut.handle, **WHO, "user": "joao"}).status_code == 404
    assert [each["id"] for each in api.get(f"/conversations/{report.conversation}/reports").json()["reports"]] == [
        report.id
    ]


def test_a_request_that_cannot_fit_is_refused_or_flagged(api):
    call = {"request": body_for("chat", "word " * 500, tools=False), "budget": 100}
    refused = api.post("/prepare", json=call)
    assert refused.status_code == 422 and "budget is 100" in refused.json()["error"]["message"]
    assert api.post("/prepare", json={**call, "strict": False}).json()["report"]["over_budget"]


def test_odd_but_valid_json_comes_back_exactly(api):
    request = {**body_for("chat", "half an emoji \ud83d", tools=False), "seed": 10**30}
    headers = {"content-type": "application/json"}
    prepared = api.post("/prepare", content=json.dumps({"request": request, **WHO}), headers=headers).json()
    assert prepared["request"] == request
    assert logged(api) == ["half an emoji \ud83d"]
    assert api.get(f"/reports/{prepared['report']['id']}?texts=true").status_code == 200


@pytest.mark.parametrize(
    "items",
    [
        [{"type": kind, "content": text, "additional_kwargs": {}} for kind, text in SAID],
        [{"type": kind, "data": {"content": text}} for kind, text in SAID],
        [{"id": n, "session_id": "a", "message": {"type": SAID[n][0], "content": SAID[n][1]}} for n in (1, 0)],
        [dict(SAID)],
    ],
    ids=["flat", "nested", "rows", "groups"],
)
def test_n8n_histories_are_digested_like_any_other(api, items):
    plain = [{"role": role, "content": text} for role, (_, text) in zip(("user", "assistant"), SAID, strict=True)]
    digest = api.post("/digest", json={"items": items}).json()
    assert digest == api.post("/digest", json={"items": plain}).json()
    assert "Nunca me ligue." in digest["text"] and "48213" in digest["text"] and digest["sections"]


def test_rows_of_two_sessions_are_not_mixed(api):
    rows = [{"id": 1, "session_id": name, "message": {"type": "human", "content": "Oi"}} for name in "ab"]
    assert "2 sessions" in api.post("/digest", json={"items": rows}).json()["error"]["message"]


def test_other_items_are_digested_as_data_and_nothing_is_stored(api):
    items = [{"type": "system", "content": f"order {9000 + n} shipped", "id": n} for n in range(400)]
    digest = api.post("/digest", json={"items": items, "budget": 300}).json()
    assert digest["tokens"] <= 300 < digest["tokens_before"]
    assert "order 9000 shipped" in digest["text"] and not digest["sections"]
    assert api.engine.log.conversations() == []
