import json

import pytest

import cerne
from cerne.dialects import DIALECTS
from cerne.log.conversations import Log
from cerne.log.messages import Call
from tests.fake_provider import Reply

MARIA = {"X-Cerne-User": "maria"}
PHOTO = [
    {"type": "text", "text": "Chegou assim."},
    {"type": "image_url", "image_url": {"url": "https://media.example/sofa.jpg"}},
]


def say(proxy, content, **fields):
    return proxy.post(text=[{"role": "user", "content": content}], headers=MARIA, **fields)


def reports(proxy):
    return proxy.engine.log.reports(proxy.conversations()[0].id)


def refuse_images(request):
    return Reply("The image could not be fetched.", status=400) if b"image_url" in request.raw else "ok"


def test_a_refused_message_stays_in_the_log_and_out_of_later_requests(proxy, provider):
    provider.model = refuse_images
    assert [say(proxy, content).status_code for content in ("Oi", PHOTO, "Alô?")] == [200, 400, 200]
    assert [message["content"] for message in provider.requests[-1].body["messages"]] == ["Oi", "ok", "Alô?"]
    (dropped,) = [item for item in reports(proxy)[-1].items if item.fate == "dropped"]
    assert (dropped.text, dropped.reason) == ("Chegou assim.", "the provider refused it")


def test_a_link_that_expires_later_leaves_a_trace_and_the_history_stays(proxy, provider, stream):
    say(proxy, PHOTO)
    provider.model = refuse_images
    assert say(proxy, "E agora?", stream=stream).headers["x-cerne-recovered"] == "attachments-dropped"
    assert "x-cerne-recovered" not in say(proxy, "Obrigada").headers
    assert "Chegou assim.\n[image: https://media.example/sofa.jpg] (no longer" in provider.requests[-1].text
    assert [report.status for report in reports(proxy)] == [200, 400, 200, 200]


def test_a_refusal_for_another_reason_costs_neither_the_photo_nor_the_message(proxy, provider):
    provider.model = lambda request: Reply("Bad temperature.", status=400) if "temperature" in request.body else "ok"
    say(proxy, PHOTO)
    assert say(proxy, "E agora?", temperature=9).status_code == 400
    assert say(proxy, "E agora?").status_code == 200
    assert [message["content"] for message in provider.requests[-1].body["messages"]] == [PHOTO, "ok", "E agora?"]


def test_the_original_goes_when_only_the_changed_request_is_refused(proxy, provider):
    provider.script(Reply(status=429))
    say(proxy, "palavrão")
    provider.model = lambda request: Reply("Filtered.", status=400) if "palavrão" in request.text else "ok"
    assert say(proxy, "Desculpe").headers["x-cerne-fallback"] == "refused"
    assert "x-cerne-fallback" not in say(proxy, "Tem sofá?").headers and "Desculpe" in provider.requests[-1].text
    assert [report.outcome for report in reports(proxy)] == ["refused", "refused", "fallback", "sent"]


@pytest.mark.parametrize("names_window", [True, False])
def test_a_request_that_is_too_long_lowers_the_window_and_is_tried_once_more(proxy, provider, names_window):
    def answer(request):
        is_long = not names_window and len(request.raw) > 9000
        return (
            Reply("context_length_exceeded", status=400) if is_long else f"{len(provider.requests)} " + "certo " * 200
        )

    provider.model, provider.window = answer, 1500 if names_window else None
    responses = [say(proxy, f"Meu pedido é o {4400 + n}.") for n in range(12)]
    assert {response.status_code for response in responses} == {200}
    assert list(filter(None, (each.headers.get("x-cerne-recovered") for each in responses))) == ["window-lowered"]
    last = reports(proxy)[-1]
    assert last.window < 2000 and "too long" in json.dumps(last.notices)
    asked = [request for request in provider.requests if request.last_text.endswith("Meu pedido é o 4411.")]
    assert "4400" in asked[-1].text


def test_a_client_that_keeps_a_refused_message_is_not_stuck(proxy, provider, dialect):
    provider.model = lambda request: Reply("Filtered.", status=400) if "palavrão" in request.text else "ok"
    history, responses = [], []
    for text in ("Oi", "palavrão", "Desculpe", "Tem sofá?"):
        history.append({"role": "user", "content": text})
        responses.append(response := proxy.post(dialect, history, headers=MARIA))
        history += [{"role": "assistant", "content": "ok"}] * response.is_success
    told = [(each.status_code, each.headers.get("x-cerne-recovered")) for each in responses]
    assert told == [(200, None), (400, None), (200, "refused-dropped"), (200, None)]


def test_a_refused_message_is_not_recalled_in_another_conversation(engine):
    def prepare(text, session):
        body = {"model": "gpt-4o", "messages": [{"role": "user", "content": text}]}
        return engine.prepare(body, user="maria", session=session)

    prepare("O sofá Milano chegou rasgado.", "a").refuse(400)
    prepare("O sofá Milano chegou atrasado.", "a").refuse(429)
    engine.flush()
    later = json.dumps(prepare("Lembra como chegou o sofá Milano?", "b").request)
    assert "atrasado" in later and "rasgado" not in later


@pytest.mark.parametrize(
    "error", ["Your credit balance is too low.", "API key not valid.", "Unsupported parameter: 'logprobs'."]
)
def test_a_400_about_the_account_or_a_setting_blames_no_message(proxy, provider, error):
    say(proxy, "Oi")
    provider.model = lambda request: Reply(error, status=400)
    assert say(proxy, "Cancele o pedido.").status_code == 400
    provider.model = lambda request: "ok"
    say(proxy, "Alô?")
    assert [each["content"] for each in provider.requests[-1].body["messages"]][-2:] == ["Cancele o pedido.", "Alô?"]


@pytest.mark.parametrize("name", ["chat", "responses"])
def test_broken_arguments_are_replayed_as_valid_json(engine, name):
    dialect, cut = DIALECTS[name], '{"note": "left at'
    reply = dialect.assistant("", [Call("c1", "save", cut)]).items
    for text in ("Oi", "Alô?"):
        body = {"model": "gpt-4o", dialect.history_key: [{"role": "user", "content": text}]}
        turn = engine.prepare(body, session="s", dialect=name)
        turn.record({"choices": [{"message": reply[0]}]} if name == "chat" else {"output": reply})
    (call,) = dialect.message([turn.request[dialect.history_key][1]]).calls
    assert json.loads(call.arguments) == {"invalid_arguments": cut}


def test_no_retry_and_no_fallback_holds_an_erased_value(proxy, provider):
    history = [{"role": "user", "content": "Sou de Itu, CPF 111.444.777-35"}]
    proxy.post(text=history, headers=MARIA)
    engine = proxy.engine.for_tenant(proxy.conversations()[0].tenant)
    engine.memory.forget_text("111.444.777-35", user="maria")
    history += [{"role": "assistant", "content": "ok"}, {"role": "user", "content": "E o frete?"}]
    assert "Itu, CPF [erased]" in str(engine.fallback({"model": "gpt-4o", "messages": history}, user="maria"))
    provider.model = lambda request: Reply("No.", status=400)
    proxy.post(text=history, headers=MARIA)
    assert [("Itu" in each.text, "444" in each.text) for each in provider.requests[1:]] == [(True, False)] * 2


def test_a_server_knows_the_erasures_from_before_it_started(location):
    settings, said = {"search": {"embedder": "none"}}, [{"role": "user", "content": "Moro em Itu"}]
    with cerne.Engine(location, settings=settings) as engine:
        engine.prepare({"model": "gpt-4o", "messages": said}, user="maria")
        engine.forget(user="maria")
    with cerne.Engine(location, settings=settings) as engine:
        engine.start()
        said += [{"role": "assistant", "content": "Itu é linda"}, {"role": "user", "content": "Oi"}]
        assert "Itu" not in str(engine.fallback({"model": "gpt-4o", "messages": said}, user="maria"))


@pytest.mark.parametrize("is_erased", [False, True])
def test_turns_that_were_forwarded_without_the_store_are_logged_when_it_returns(
    proxy, provider, monkeypatch, is_erased
):
    def away(*_):
        raise cerne.StoreError("The store is away.") from OSError()

    say(proxy, "Oi")
    with monkeypatch.context() as patch:
        patch.setattr(Log, "_refresh", away)
        assert [say(proxy, text).headers["x-cerne-fallback"] for text in ("Quero o azul", "G")] == ["store"] * 2
        if is_erased:
            proxy.engine.forget(user="maria")
    say(proxy, "Fechado")
    expected = ["Fechado"] if is_erased else ["Oi", "ok", "Quero o azul", "ok", "G", "ok", "Fechado"]
    assert [each["content"] for each in provider.requests[-1].body["messages"]] == expected
