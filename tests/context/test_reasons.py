from cerne.lang.texts import worded
from tests.context.client import Client


def test_a_stored_report_keeps_its_codes(open_engine):
    client = Client(open_engine(), budget=1200)
    client.use("Go.", "bash", {"command": "make"}, "\n".join(f"step {n} passed" for n in range(5000)))
    stored = open_engine().log.report(client.turn.report.id)
    assert worded(stored.epoch_reason, "pt") == "o orçamento exigiu"
    assert "cut_for_budget" in {item.reason.code for item in stored.items}
