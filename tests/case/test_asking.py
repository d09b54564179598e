"""Asking the model: structured output, stop reasons, and prompts that are always refused."""

import anthropic
import openai
import pytest

from cerne.background import jobs
from tests.case.conftest import ENTRIES, Thread, new_turns, on_return, reader, tell, texts, update, user, values
from tests.fake_provider import Reply
from tests.loop.speakers import client_for

RUDE = "Vou acabar com vocês."
SAID = ["Moro em Recife.", "Tenho alergia a iodo.", RUDE, "Meu nome é Maria.", "Assinei o plano Ouro."]


def has_schema(request):
    fields = str({key: value for key, value in request.body.items() if key != "messages"})
    return "json_schema" in fields or "responseJsonSchema" in fields


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini"])
def test_each_dialect_is_asked_for_structured_output_and_its_stop_reason_is_read(open_engine, provider, dialect):
    engine, said = open_engine(model=None), [user("Moro em Recife.")]
    if dialect == "anthropic":
        client = engine.wrap(anthropic.Anthropic(base_url=provider.url, api_key="k"), user="maria")
        client.messages.create(model="large", max_tokens=50, messages=said)
    elif dialect == "gemini":
        client = engine.wrap(client_for(dialect, provider.url), user="maria")
        client.chats.create(model="large").send_message("Moro em Recife.")
    elif dialect == "responses":
        client = engine.wrap(openai.OpenAI(base_url=provider.openai_url, api_key="k"), user="maria")
        client.responses.create(model="large", input=said)
    else:
        client = engine.wrap(openai.OpenAI(base_url=provider.openai_url, api_key="k"), user="maria")
        client.chat.completions.create(model="large", messages=said)
    provider.script(Reply(update({"kind": "matter", "text": "Pela metade", "turns": [1]}), truncated=True))
    engine.flush()
    assert [len(new_turns(request)) for request in provider.requests[1:]] == [2, 1, 1]
    assert all(has_schema(request) and request.dialect == dialect for request in provider.requests[1:])
    assert texts(engine, user="maria") == ["cidade: Recife"]


def test_a_provider_without_structured_output_is_asked_plainly_from_then_on(memory, provider):
    provider.model = lambda request: Reply("No such field.", status=400) if has_schema(request) else reader(request)
    tell(memory, "Moro em Recife.")
    tell(memory, "Meu nome é Maria.")
    assert list(map(has_schema, provider.requests)) == [True, False, False]
    assert values(memory) == ["Recife", "Maria"]


@pytest.mark.parametrize(
    "form", ["Here it is:\n```json\n%s\n```", '<think>Like {"entries": []}?</think>%s', "<thought>{a}</thought>\n%s"]
)
def test_the_json_is_found_among_fences_and_thoughts(engine, provider, form):
    Thread(engine).play()
    provider.script(form % update(*ENTRIES))
    engine.flush()
    assert len(texts(engine)) == len(ENTRIES) and len(provider.requests) == 1


@pytest.mark.parametrize("refusal", [Reply("Filtered.", status=400), Reply("I can't", truncated=True)])
def test_a_batch_that_is_always_refused_is_split_and_only_the_turn_at_fault_is_skipped(engine, provider, refusal):
    provider.model = lambda request: refusal if RUDE in request.text else reader(request)
    tell(engine.memory, *SAID)
    case = engine.cases.get(user="maria")
    assert values(engine.memory) == ["Recife", "iodo", "Maria", "Ouro"]
    assert (case.unread, case.error, len(case.notices)) == (0, None, 1)
    assert RUDE in on_return(engine, user="maria")
    tell(engine.memory, "Me mudei para Natal.")  # the skipped turn is among those shown as context
    assert "Natal" in values(engine.memory) and has_schema(provider.requests[-1])


def test_a_400_that_is_about_the_account_skips_nothing(engine, provider):
    provider.model = lambda request: Reply("Your credit balance is too low.", status=400)
    tell(engine.memory, *SAID)
    case = engine.cases.get(user="maria")
    assert case.unread == len(SAID) and "credit balance" in case.error and len(provider.requests) == 3
    provider.model = reader
    engine.memory.retry()
    engine.flush()
    assert len(values(engine.memory)) == 4 and has_schema(provider.requests[-1])


@pytest.mark.parametrize("answer", ["I would rather not.", " "])
def test_a_batch_that_never_gets_json_is_skipped_and_stays_quoted(engine, provider, monkeypatch, answer):
    monkeypatch.setattr(jobs, "FIRST_RETRY_SECONDS", 0)
    provider.model = lambda request: answer if new_turns(request)[0][2] == RUDE else reader(request)
    tell(engine.memory, RUDE)
    tell(engine.memory, "Moro em Recife.")
    assert values(engine.memory) == ["Recife"] and not engine.memory.failing()
    assert RUDE in on_return(engine, user="maria")
