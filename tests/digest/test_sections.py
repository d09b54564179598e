from cerne.dialects import read_messages
from cerne.digest.maker import Maker, Shape
from cerne.digest.state import State
from tests.context.client import calling, chat, result


def advanced(state, *messages):
    return Maker().advance(state, [(message, ()) for message in read_messages(chat(*messages)["messages"])], 1000)


def sections(*messages):
    return Maker().write(advanced(State(), *messages), [], [], Shape(room=1000, rule_room=200)).sections


SALE = (
    "Oi, tenho interesse no sofá Aurora.",
    "Ele sai por R$ 2.400 à vista.",
    "Achei muito caro. Vou ficar com a poltrona.",
    "Vou enviar o orçamento ainda hoje.",
    "Preciso que chegue até sexta.",
    "Claro. Me informe o seu CEP, por favor.",
)


def test_the_digest_has_a_place_for_each_part_of_a_sale_and_prints_only_those_it_has():
    found = sections(*SALE)
    assert found["Objetivo"] == ["“Preciso que chegue até sexta.”"]
    assert found["Interesse"] == ["Oi, tenho interesse no sofá Aurora."]
    assert found["Objeções"] == ["Achei muito caro."]
    assert found["Decisões"] == ["Vou ficar com a poltrona."]
    assert found["Você se comprometeu a"] == ["Vou enviar o orçamento ainda hoje."]
    assert found["Você pediu"] == ["Me informe o seu CEP, por favor."]
    assert "Já feito" not in found


def test_data_is_no_longer_pending_once_it_is_given():
    found = sections(*SALE, "04567-000")
    assert "Você pediu" not in found and "04567-000" in found["Dados informados"][0]


def test_digesting_in_steps_gives_what_digesting_at_once_does():
    assert advanced(advanced(State(), *SALE[:2]), *SALE[2:]).records == advanced(State(), *SALE).records


def test_a_retraction_removes_the_detail():
    assert "Dados informados" not in sections("Assinei o plano Ouro.", "Certo.", "Cancelei meu plano.")


def test_an_agents_next_step_is_noted():
    plan = {
        **calling("a", "bash", command="pytest"),
        "content": "Two tests fail in the parser. Next I will fix the tokeniser's offsets.",
    }
    found = sections("Fix the build.", plan, result("a", "2 failed"))
    assert found["Next, as last planned"] == ["Next I will fix the tokeniser's offsets."]
    assert found["Already done"] == ["`pytest` → 2 failed"]


def test_a_nested_value_stays_on_the_line_of_its_record():
    flights = [{"flight": f"AB{n}00", "note": "x" * 50, "seats": {"economy": f"{n}0{n}0"}} for n in range(1, 6)]
    (facts,) = sections("Flights?", calling("a", "search_flights"), result("a", flights))["Latest results"]
    rows = facts.split("\n")[1:]
    assert rows and all(f"economy={row[11]}0{row[11]}0" in row for row in rows)


def acted(number, name, outcome, **arguments):
    return (
        f"Pedido número {number}, por favor.",
        calling(f"c{number}", name, **arguments),
        result(f"c{number}", outcome),
        "Feito.",
    )


def test_a_change_marks_what_it_changed_and_nothing_else():
    booked = acted(1, "agendar_consulta", {"codigo": "AG-7144", "dia": "14/01", "situacao": "ok"}, cliente="C-100")
    paid = acted(2, "pagar_fatura", {"fatura": "FT-900", "situacao": "paga"}, cliente="C-100")
    moved = acted(3, "remarcar", {"dia": "15/01"}, dia="15/01", cliente="C-100", codigo="AG-7144")
    done = sections(*booked, *paid, *moved)["Já feito"]
    assert ["[substituído depois]" in line for line in done] == [True, False, False]


def test_a_result_that_merely_says_no_change_is_still_the_newer_one():
    first = acted(1, "consultar_exame", {"situacao": "em análise"}, exame="EX-90413")
    second = acted(2, "consultar_exame", {"laudo": "sem alterações, not modified"}, exame="EX-90413")
    (fact,) = sections(*first, *second)["Últimas consultas"]
    assert "sem alterações" in fact


def test_a_warning_is_a_detail_and_a_title_ends_no_sentence():
    found = sections("Importante: o Thor é alérgico a dipirona.", "Vou confirmar com a Dra. Lima amanhã.")
    assert found["Dados informados"] == ["Importante: o Thor é alérgico a dipirona."]
    assert found["Você se comprometeu a"] == ["Vou confirmar com a Dra. Lima amanhã."]
