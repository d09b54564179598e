from datetime import timedelta

import pytest

from cerne import tokens
from cerne.log.messages import Message
from cerne.offers import Question
from tests.memory.conftest import APRIL, JUNE, MARCH, tell


def question(text, in_view=(), **more):
    return Question(**{"text": text, "now": JUNE, "room": 500, "user": "maria", "in_view": frozenset(in_view), **more})


def offered(memory, *arguments, **options):
    return "\n".join(offer.text for offer in memory.gather(question(*arguments, **options)).offers)


def keys(memory, text):
    return [offer.key for offer in memory.gather(question(text)).offers]


@pytest.fixture
def maria(light):
    tell(light, "Meu nome é Maria.", "Assinei o plano Básico.", "Nunca me ligue.")
    tell(light, "O sofá veio rasgado.", at=APRIL)
    return light


def test_instructions_and_the_profile_come_unasked(maria):
    rule, profile = maria.gather(question("bom dia")).offers
    assert (rule.need, profile.need) == ("required", "conditional")
    assert rule.text == '<cerne-memory type="instruction">\nNunca me ligue (since 2026-03-10)\n</cerne-memory>'
    assert "nome: Maria" in profile.text
    assert "plano: Básico" in profile.text
    assert "Maria" not in f"{profile.key} {profile.label} {profile.reason}"
    assert maria.gather(question("e o sofá?"), customer_data=False).offers == [rule]
    assert maria.gather(question("e o sofá?", user=None)).offers == []


def test_nothing_is_offered_twice(maria):
    assert "rasgado" in offered(maria, "e o sofá?")
    assert offered(maria, "e o sofá?", keys(maria, "e o sofá?")) == ""
    assert "Nunca" not in offered(maria, "oi", visible_text="Regras do cliente: nunca me ligue.")
    assert "rasgado" not in offered(maria, "e o sofá?", visible_text="user: O sofá veio rasgado.")


def test_the_newest_message_overtakes_memory_before_the_worker_reads_it(maria):
    text = offered(maria, "Agora pode me ligar. Mudei para o plano Profissional.", in_view=sources(maria, "plan"))
    assert "(since" in text
    assert "Nunca me ligue (since" not in text
    assert "plano: Básico (since" not in offered(maria, "Mudei para o plano Profissional.")


def sources(memory, attribute):
    return memory.history(user="maria", attribute=attribute)[0].sources


def test_a_follow_up_is_read_with_the_message_before_it(maria):
    assert "rasgado" in offered(maria, "e aquele?", earlier=("o sofá não veio bom",))


def test_with_everything_in_view_nothing_is_embedded(sqlite, open_memory, upstream):
    memory = open_memory(sqlite, search=upstream.search)
    assert offered(memory, "qual é o frete?") == ""
    said = [("e1", Message("user", "Moro em Recife.")), ("e2", Message("assistant", "O frete é grátis."))]
    assert memory.record(said, user="maria", session="s", at=MARCH) == 2
    assert memory.record(said, user="maria", session="s", at=APRIL) == 0
    memory.flush()
    assert offered(memory, "qual é o frete?", ["e1", "e2"]) == ""
    assert "qual é o frete?" not in upstream.embedded
    assert "grátis" in offered(memory, "qual é o frete?", ["e1"])
    assert "qual é o frete?" in upstream.embedded


def test_offers_fit_their_room(maria):
    for room in (0, 20, 50, 80):
        offers = maria.gather(question("e o sofá?", room=room)).offers
        assert sum(tokens.count(offer.text) for offer in offers if offer.need != "required") <= room
        assert offers[0].need == "required"


def test_past_their_cap_the_newest_instructions_stay(sqlite, open_memory):
    memory = open_memory(sqlite, instruction_tokens=70)
    for day, rule in enumerate(["Never push to main.", "Always run the linter.", "Always write docstrings."]):
        tell(memory, rule, at=MARCH + timedelta(day))
    gathered = memory.gather(question("hello"))
    assert ["push" in offer.text for offer in gathered.offers] == [False, False]
    assert "1 older standing instructions were left out" in gathered.notices[0]
    assert offered(memory, "hello", [offer.key for offer in gathered.offers]) == ""


def test_a_replaced_fact_is_corrected_and_an_erased_one_must_go(maria):
    _, profile = in_view = keys(maria, "oi")
    assert maria.changes(question("", in_view)) == []
    tell(maria, "Mudei para o plano Profissional.", at=JUNE)
    (change,) = maria.changes(question("", in_view))
    assert change.key == profile
    assert "no longer holds: plano: Básico; now plano: Profissional" in change.correction.text
    assert maria.changes(question("", [change.correction.key])) == []
    assert "Profissional" not in offered(maria, "oi", [*in_view, change.correction.key])
    maria.forget(maria.history(user="maria", attribute="plan")[0].id, user="maria")
    changes = maria.changes(question("", [profile, change.correction.key]))
    assert [each.correction for each in changes] == [None, None]


def test_a_revoked_instruction_and_a_redacted_turn_are_changes(maria):
    rule, _, turns = in_view = keys(maria, "e o sofá?")
    tell(maria, "Agora pode me ligar.", at=JUNE)
    maria.forget_text("rasgado", user="maria")
    changes = {change.key: change.correction for change in maria.changes(question("", in_view))}
    assert changes.keys() == {rule, turns}
    assert "no longer holds: Nunca me ligue" in changes[rule].text
    assert changes[turns] is None
