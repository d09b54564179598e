"""From a bad reply to a test, with the strict fake provider as the model."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from cerne import Engine
from cerne.config.sections import ModelSettings
from cerne.diagnose.compare.bench import _as_response
from cerne.diagnose.flags.blame import INSTRUCTIONS, blame
from cerne.diagnose.flags.frozen import FrozenCall
from cerne.diagnose.flags.rerun import Changes, Examiner, run_tests
from cerne.diagnose.flags.shelf import export_test, flag_reply, list_tests, remove_test, stored_test
from cerne.dialects import dialect_named
from cerne.doors.demo import RETENTION, play
from cerne.doors.demo.slip import play_slip
from cerne.errors import InputError, NotFoundError
from cerne.log.messages import Call
from tests.erasure.planting import by_table
from tests.fake_provider import Reply, ToolCall
from tests.loop.speakers import body_for
from tests.ui.conftest import SETTINGS, converse, says, with_case

ASKED, SLIP = "Qual é o prazo para devolução?", "São 7 dias."
POLICY = "O prazo para devolução é de 30 dias."


@pytest.fixture
def engine(tmp_path):
    with Engine(tmp_path / "cerne.db", settings=SETTINGS) as engine:
        yield engine


def flagged(engine, *before, asked=ASKED, must_say="30 dias", **options):
    report = converse(engine, *before, (asked, SLIP), **options)[-1]
    return flag_reply(engine, report.id, "Dar o prazo certo.", must_say=must_say).id


def examiner(provider, **options):
    return Examiner(endpoint=lambda name: ModelSettings(name=name, url=provider.openai_url), repeats=1, **options)


def again(engine, provider, id, **changes):
    return run_tests(engine, [stored_test(engine, id).test], examiner(provider), Changes(**changes)).tests[0]


def obeys(request):
    return "São 30 dias." if "30 dias" in request.text else SLIP


def test_the_command_fails_until_the_document_is_fixed_and_a_change_can_be_tried_first(cerne, engine, provider):
    engine.knowledge.add("O prazo para devolução é de 7 dias.", id="prazo")
    id, provider.model = flagged(engine), obeys
    run = ("test", "--url", provider.openai_url, "--repeats", 2)
    code, _, errors = cerne(*run, "--max-cost", 0)
    assert (code, provider.requests) == (2, []) and "2 calls to make" in errors
    code, shown, _ = cerne(*run)
    assert code == 1 and "FAIL 0/2" in shown and "does not say “30 dias”" in shown
    Path("prazo.md").write_text(POLICY, encoding="utf-8")
    code, shown, errors = cerne(*run, "--try", "prazo.md")
    assert code == 0 and "in place of the live one: prazo" in errors
    assert any(SLIP in line and "São 30 dias." in line for line in shown.splitlines())
    assert [each.text for each in engine.knowledge.history("prazo")] == ["O prazo para devolução é de 7 dias."]

    assert cerne("flags", "export", "kept")[0] == 0 and id in cerne("flags", "list")[1]
    assert cerne("flags", "remove", id)[0] == 0 and cerne(*run)[0] == 2
    # It starts after the call was made, and holds today.
    engine.knowledge.add(POLICY, id="prazo", valid_from=datetime.now(UTC).date() - timedelta(days=2))
    assert json.loads(cerne(*run, "kept", "--json")[1])["failed"] == []
    Path("kept/other.json").write_text("{}")
    code, _, errors = cerne(*run, "kept")
    assert code == 2 and "other.json is not a test" in errors


def test_a_judge_is_told_what_was_expected(cerne, engine, provider):
    report = converse(engine, (ASKED, SLIP))[0]
    assert cerne("flags", "add", report.id, "Dizer que vai verificar.")[0] == 0
    provider.script("São 9 dias.", '{"pass": false, "reason": "It made one up."}')
    code, shown, _ = cerne("test", "--url", provider.openai_url, "--repeats", 1)
    assert code == 1 and "It made one up." in shown and "Dizer que vai verificar." in provider.requests[1].text
    assert "Dizer que vai verificar." not in provider.requests[0].text


def test_the_scope_and_the_window_are_the_calls_and_the_prompt_can_change(engine, provider):
    engine.knowledge.add(POLICY, id="prazo", scope={"channel": "whatsapp"})
    provider.model, said = obeys, [{"role": "user", "content": text} for text in ("Oi, sou a Bia.", ASKED)]
    for message in said:
        turn = engine.prepare({"model": "gpt-4o", "messages": [message]}, session="s", scope={"channel": "whatsapp"})
        turn.record({"choices": [{"message": {"role": "assistant", "content": "Olá."}}]})
    id = flag_reply(engine, turn.report.id, "Dar o prazo.", must_say="30 dias").id
    assert again(engine, provider, id).passes == 1 and stored_test(engine, id).test.window == 1
    assert provider.requests[0].body["messages"] == turn.request["messages"]
    again(engine, provider, id, prompt="Seja breve.")
    assert provider.requests[1].texts[0] == "Seja breve."


@pytest.mark.parametrize("dialect", ["chat", "responses", "anthropic", "gemini"])
def test_tool_results_are_frozen_in_any_dialect_and_a_new_call_is_only_checked(engine, provider, dialect):
    own, body = dialect_named(dialect), body_for(dialect, "Cadê o pedido?")
    tool = engine._services.decoder.decode(body, dialect).toolset.tools[0].name
    call = Call("call_1", tool, "{}")
    said = [own.user("Cadê o pedido?"), own.assistant("", [call]), own.result(call, "extraviado")]
    turn = engine.prepare(body | {own.history_key: own.join(said)}, session="s", dialect=dialect)
    with pytest.raises(InputError, match="no reply"):
        flag_reply(engine, turn.report.id, "Consultar de novo.")
    turn.record(_as_response(own.assistant("Chega amanhã."), own))
    id = flag_reply(engine, turn.report.id, "Consultar de novo.", tool=tool).id
    provider.script(Reply(calls=[ToolCall(tool)]))
    done = run_tests(engine, [stored_test(engine, id).test], examiner(provider, model="gpt-4o"))
    assert done.tests[0].passes == 1 and [each.last_text for each in provider.requests] == ["extraviado"]


def test_a_replay_has_the_case_as_it_was_then(engine, provider):
    with_case(engine, says("Moro em Curitiba.", city="cidade: Curitiba"), session="first")
    id = flagged(engine, asked="Qual é a minha cidade?", must_say="Curitiba", session="second")
    first = engine.log.reports(stored_test(engine, id).conversation)[0]
    engine.memory.remember("Recife", user="maria", attribute="city")
    remove_test(engine, id)
    flag_reply(engine, first.id, "Dizer a cidade.", must_say="Curitiba")
    again(engine, provider, id)
    assert "cidade: Curitiba" in provider.requests[0].text and "Recife" not in provider.requests[0].text


def test_a_long_thread_is_replayed_with_its_case_in_place_of_the_old_turns(provider):
    with Engine(":memory:", settings=SETTINGS | {"context": RETENTION}) as engine:
        last = play(engine).reports[-1]
        flag_reply(engine, last.id, "Dar o prazo.", must_say="30 dias")
        test = FrozenCall.model_validate(export_test(engine, last.id) | {"id": "file"})
        run_tests(engine, [stored_test(engine, last.id).test, test], examiner(provider, model="gpt-5.6"))
        real = engine.log.request(last.id)
    assert provider.requests[0].tools == [each["function"]["name"] for each in real["tools"]]
    assert provider.requests[0].body["messages"][-3:] == real["messages"][-3:]
    kept, masked = (each.text for each in provider.requests)
    assert "cidade: Joinville" in kept and "Londrina" not in kept and "30 dias" in kept
    assert "Plano Profissional" in masked or "plano: Profissional" in masked
    assert not any(word in test.model_dump_json() for word in ("Maria", "Teixeira", "Lúcia", "Joinville", "atelie"))


def test_erasure_reaches_a_test(location):
    with Engine(location, settings=SETTINGS) as engine:
        id = flagged(engine, "Moro em Xapuri.")
        assert "Xapuri" in stored_test(engine, id).test.model_dump_json()
        assert list_tests(engine.for_tenant("other")) == []
        engine.memory.forget_text("Xapuri", user="maria")
        assert "Xapuri" not in str(by_table(engine)) and len(list_tests(engine)) == 1
        engine.forget(user="maria")
        with pytest.raises(NotFoundError):
            stored_test(engine, id)


def test_an_export_tells_details_apart_without_giving_them(engine):
    engine.knowledge.add("Ligue para 0800 123 4567 e peça o Plano Ouro.", id="contato")
    before = (
        "Sou a Joana Prado, CPF 529.982.247-25, da Rua Itararé, 480. Meu e-mail é jo@velho.example, fone 99990-0003",
        ("Use jo@novo.example. Minha senha é Abc123!xyz", "Certo, Joana. O Plano Ouro é no 0800 123 4567."),
        "O cpf é 52998224725, e moro com o zeca",
    )
    id = flagged(engine, *before, must_say="jo@novo.example", user="5541999900003")
    test = export_test(engine, id, mask=["zeca"])
    text = json.dumps(test, ensure_ascii=False)
    private = ("Joana", "Prado", "529", "Itararé", ", 480", "jo@", "99990", "Abc123", "zeca")
    assert [each for each in private if each in text] == [] and "Plano Ouro é no 0800 123 4567" in text
    said = [each["text"] for each in test["history"]["messages"]]
    assert test["must_say"][0] in said[2] and test["must_say"][0] not in said[0]
    flag_reply(engine, id, "Oferecer o Pix ao Zeca.")
    assert export_test(engine, id)["should"].startswith("Oferecer o Pix ao [name-")


HIDDEN = "Itens de mostruário ficam trinta dias corridos sob garantia de arrependimento: 30 dias."
OTHER = "O prazo para devolução é de 7 dias."


@pytest.mark.parametrize(
    ("documents", "reading", "model", "cause"),
    [
        ([HIDDEN], {"support": HIDDEN}, obeys, "left_out"),
        ([], {}, obeys, "missing"),
        ([POLICY, OTHER], {"support": POLICY, "against": OTHER}, obeys, "conflict"),
        ([POLICY], {"support": POLICY}, lambda request: SLIP, "model"),
        ([POLICY], {"support": POLICY, "against": "Nothing says this."}, lambda request: SLIP, "model"),
        ([HIDDEN], {}, obeys, "left_out"),  # a lazy reading is overruled by the answers
        ([HIDDEN], None, obeys, "left_out"),
        ([], {"support": POLICY}, obeys, "unknown"),
    ],
)
def test_the_cause_is_named_from_what_was_known_then(engine, provider, documents, reading, model, cause):
    for number, text in enumerate(documents):
        engine.knowledge.add(text, id=f"doc-{number}")
    id = flagged(engine)
    engine.knowledge.add("Escrito depois: 30 dias.", id="fix")
    read = "No idea." if reading is None else json.dumps({"needs_fact": True, **reading})
    provider.model = lambda request: read if INSTRUCTIONS in request.text else model(request)
    estimates = []
    assert blame(engine, id, examiner(provider, approve=estimates.append)).cause == cause
    assert estimates[0].calls == len(provider.requests) == 4


def test_the_demo_goes_from_its_slip_to_a_passing_test(engine):
    played = play_slip(engine)
    assert (played.blame.cause, played.before.passes, played.after.passes) == ("missing", 0, 3)


@pytest.mark.parametrize(("model", "api"), [("claude-sonnet-4-5", "anthropic"), ("gemini-2.5-flash", "gemini")])
def test_a_rule_is_tried_with_another_providers_model(cerne, engine, provider, monkeypatch, model, api):
    monkeypatch.setenv("GEMINI_API_KEY", "test-key")
    id, provider.model = flagged(engine, "Oi."), obeys
    Path("rule.md").write_text("---\ncondition: pergunta o prazo para devolução\n---\nDiga 30 dias.", encoding="utf-8")
    where = ("--model", model, "--api", api, "--url", provider.url, "--repeats", 1)
    assert [cerne("test", *where, *more)[0] for more in ([], ["--try", "rule.md"])] == [1, 0]
    code, shown, _ = cerne("flags", "blame", id, *where)
    assert code == 0 and "Not known" in shown and "0/1 pass with no history" in shown
    assert {each.dialect for each in provider.requests} == {api}
