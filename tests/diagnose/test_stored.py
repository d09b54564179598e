from datetime import timedelta

import pytest

from cerne import Engine
from cerne.diagnose.compare import compare
from cerne.diagnose.doctor import examine
from cerne.diagnose.readers import read, read_log, read_stored
from tests.diagnose.talks import LEXICAL, START, TOOLS, agent, body, looping, said, shopping, talk

MESSAGES = [*said("Cadê meu pedido?"), *looping(), agent("Não achei."), *shopping(24), *said("Obrigada")]


def converse(engine, **options):
    for minute, call in enumerate(talk(MESSAGES, tools=TOOLS[:3]).calls()):
        turn = engine.prepare(
            call.request, user="maria", session="wa-1", now=START + timedelta(minutes=minute), **options
        )
    return turn.report.conversation


def test_a_stored_conversation_is_read_as_the_client_sent_it(location):
    with Engine(location, settings=LEXICAL) as engine:
        transcript = read_stored(engine, converse(engine))
        engine.prepare(body(said("Oi")), session="s")
        engine.for_tenant("other").prepare(body(said("Segredo")), session="t")
        assert sorted(each.name for each in read_log(engine)) == ["maria/wa-1", "s"]
    assert (transcript.request(), transcript.times[0]) == (body(MESSAGES, tools=TOOLS[:3]), START)


@pytest.mark.parametrize(("shadow", "wasteful"), [(False, False), (True, True)])
def test_the_doctor_measures_what_really_reached_the_model(shadow, wasteful):
    with Engine(":memory:", settings=LEXICAL) as engine:
        codes = {finding.code for finding in examine(read_stored(engine, converse(engine, shadow=shadow)))}
    assert "tool_loop" in codes
    assert ("noise" in codes, "no_digest" in codes) == (wasteful, wasteful)


def test_a_store_file_is_read_without_being_changed_and_its_tools_still_count(tmp_path):
    path = tmp_path / "cerne.db"
    with Engine(path, settings=LEXICAL) as engine:
        converse(engine)
    before = path.read_bytes()
    stored, sent = (
        compare(each, settings=LEXICAL).outcomes[0]
        for each in (read(path), [talk([*MESSAGES, agent("De nada.")], tools=TOOLS[:3])])
    )
    assert stored.tokens == sent.tokens
    assert path.read_bytes() == before
