"""The case in a request, in a hand-off and in a digest."""

from datetime import date, timedelta

from tests.case.conftest import ENTRIES, MARCH, THREAD, Thread, assistant, kept, on_return, tell, update, user
from tests.fake_provider import Reply

MESSAGES = [message for said, answer in THREAD for message in (user(said), assistant(answer))]


def test_it_changes_only_with_an_epoch_and_a_correction_begins_one(engine, provider):
    thread = kept(engine, provider).chatter(4)
    engine.compact(user="marta", session="s")
    before = thread.say("Certo.")
    provider.script(update({"kind": "next", "text": "Explicar o estacionamento", "turns": [7]}))
    engine.flush()
    assert thread.say("Ok.").startswith(before) and thread.turn.report.epoch_reason is None
    engine.cases.edit("e3", text="Limpeza remarcada para abril", user="marta")
    assert "remarcada para abril" in thread.say("Ok.") and "corrected" in thread.turn.report.epoch_reason


def test_a_newer_case_begins_an_epoch_where_that_pays(engine, provider):
    thread = Thread(engine).play().chatter(30)
    before = thread.turn.report.tokens_after
    provider.script(update(*ENTRIES))
    engine.flush()
    thread.now += timedelta(days=1)
    assert "Enviar o orçamento" in thread.say("Ok.") and thread.turn.report.tokens_after < before / 2


def test_a_returning_user_brings_it_once_and_nobody_else_does(engine, provider):
    kept(engine, provider)
    later = Thread(engine, session="later")
    assert "Enviar o orçamento [até 2026-03-03]" in later.say("Oi")
    assert later.say("Tudo bem?").count("Enviar o orçamento") == 1
    assert "orçamento" not in Thread(engine, user="rui").say("Oi") + Thread(engine.for_tenant("other")).say("Oi")
    assert engine.for_tenant("other").cases.promises() == []


def test_past_their_cap_the_newest_instructions_stay(open_engine):
    engine = open_engine(memory={"instruction_tokens": 22})
    for day, rule in enumerate(["Nunca ligue de manhã.", "Nunca mande áudio.", "Nunca cobre no cartão."]):
        tell(engine.memory, rule, at=MARCH + timedelta(day))
    context = on_return(engine, user="maria")
    assert "Nunca cobre no cartão" in context and "de manhã" not in context


def test_a_recalled_turn_is_offered_once(engine, provider):
    kept(engine, provider)
    later = Thread(engine, session="later")
    assert "com o raio-x" in later.say("O raio-x estava incluído?")
    assert later.say("Certeza que o raio-x estava incluído?").count("com o raio-x") == 1


def test_with_everything_in_view_no_question_is_embedded(open_engine, embedder):
    Thread(open_engine(search=embedder.search)).play()
    assert embedder.embedded == []


def test_a_handoff_briefs_a_person_whose_words_then_count_as_the_agents(engine, provider):
    Thread(engine).play()
    provider.script(update(*ENTRIES))
    briefing = engine.cases.handoff(user="marta")
    assert briefing.is_current and "AG-4471" in briefing.text and briefing.text.endswith(THREAD[-1][1])
    engine.cases.add_reply("Marta, o raio-x fica por nossa conta.", user="marta", speaker="Carla")
    assert "assistente Carla: Marta, o raio-x" in Thread(engine, session="later").say("Oi")
    provider.script(update({"kind": "promise", "text": "Raio-x sem custo, disse a Carla", "turns": [7]}))
    engine.flush()
    assert [promise.entry.id for promise in engine.cases.promises()] == ["e4", "e7"]
    assert [promise.entry.id for promise in engine.cases.promises(due_by=date(2026, 3, 3))] == ["e4"]


def test_a_handoff_quotes_what_a_failed_model_has_not_read(engine, provider):
    Thread(engine).play()
    provider.script(Reply(status=500))
    briefing = engine.cases.handoff(user="marta")
    assert not briefing.is_current and "dipirona" in briefing.text and "status 500" in briefing.case.error


def test_a_digest_on_its_own_names_its_maker(open_engine, provider):
    engine = open_engine()
    provider.script(update(ENTRIES[0], ENTRIES[3]), "No.")
    written, failed = (engine.digest(MESSAGES, case=True) for _ in range(2))
    assert written.maker == "small" and "Enviar o orçamento" in written.text and "qui 14h" not in written.text
    assert written.sections["Prometido ao usuário"] == ["Enviar o orçamento"]
    assert failed.maker == "built-in" and failed.text == engine.digest(MESSAGES).text and "failed" in failed.notices[0]
    assert "no [model]" in open_engine(":memory:", model=None).digest(MESSAGES, case=True).notices[0]
    assert "other data" in engine.digest([{"sku": 7}], case=True).notices[0]
    assert engine.cases.all() == []
