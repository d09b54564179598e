import re
from pathlib import Path
from string import Formatter

import cerne
from cerne.lang.reasons import catalogue, reason, worded
from cerne.plan.causes import Cause
from tests.context.client import Client


def blanks(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_every_code_is_worded_in_both_languages_with_the_same_blanks():
    source = "".join(file.read_text() for file in Path(cerne.__file__).parent.rglob("*.py"))
    used = {*re.findall(r'\breason\(\s*"(\w+)"', source), *(cause.why.code for cause in Cause)}
    assert len(used) > 90 and used <= catalogue("en").keys()
    assert [code for code, text in catalogue("en").items() if blanks(text) != blanks(catalogue("pt")[code])] == []


def test_values_are_worded_too():
    cut = reason("cut_to_fit", reason=reason("relevant", score=0.8249))
    assert cut == "relevant to the message (0.82); cut to fit" == worded(cut, "es")
    assert worded(cut, "pt") == "relevante para a mensagem (0,82); cortado para caber"


def test_a_stored_report_keeps_its_codes(open_engine):
    client = Client(open_engine(), budget=1200)
    client.use("Go.", "bash", {"command": "make"}, "\n".join(f"step {n} passed" for n in range(5000)))
    stored = open_engine().log.report(client.turn.report.id)
    assert worded(stored.epoch_reason, "pt") == "o orçamento exigiu"
    assert "cut_for_budget" in {item.reason.code for item in stored.items}
