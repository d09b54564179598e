import json

import pytest

from cerne.config.sections import PruneRule
from cerne.log.messages import Call
from cerne.text import tokens
from cerne.text.values import quieten, shorten
from cerne.tools.use.prune import prune
from cerne.tools.use.reads import read_key, shows_file

UUID = "0b8e2c1a-55aa-4c1e-9a57-3f1d2b7c9e10"


def pruned(value, *arguments):
    return json.loads(prune(json.dumps(value, indent=2), *arguments))


def test_transport_metadata_goes():
    envelope = {
        "data": {"order": "48213"},
        "requestId": UUID,
        "latency_ms": 12,
        "headers": {"Content-Type": "application/json"},
        "meta": {"trace_id": UUID, "region": "eu", "next_page": 2},
        "_links": {"self": "/a", "pay": "/pay/7"},
    }
    assert pruned(envelope) == {"data": {"order": "48213"}, "meta": {"next_page": 2}, "_links": {"pay": "/pay/7"}}


@pytest.mark.parametrize(
    "value",
    [
        {"request_id": "RMA-2291", "timestamp": "2026-01-02", "region": "south", "amount": 10},
        {"request_id": "20260102000012345678", "status": "open"},
        {"data": {"request_id": UUID, "headers": {"x-a": "b"}, "duration_ms": 5}},
        {"headers": {"From": "a@example.com", "Subject": "Hi", "Content-Type": "text/plain"}},
        {"headers": ["name", "price"], "metadata": {"timestamp": "2026-01-02", "region": "south"}},
    ],
)
def test_what_may_be_the_businesss_stays(value):
    assert pruned(value) == value


def test_a_tool_about_requests_or_traces_keeps_their_ids():
    assert pruned({"request_id": UUID, "a": 1}, PruneRule(), "create_refund_request")["request_id"] == UUID
    assert pruned({"trace_id": UUID, "a": 1}, PruneRule(), "get_trace")["trace_id"] == UUID


def test_a_tools_own_rule_keeps_and_drops():
    rule = PruneRule(keep=("trace_id",), drop=("notes",))
    assert pruned({"trace_id": UUID, "order": {"notes": "x", "id": 1}}, rule) == {"trace_id": UUID, "order": {"id": 1}}


def test_numbers_stay_as_written():
    assert (
        prune('{"a": 49.90, "b": 1e3, "c": 123456789012345678901234}')
        == '{"a":49.90,"b":1e3,"c":123456789012345678901234}'
    )


def test_like_objects_become_a_table_that_loses_nothing():
    rows = [{"sku": "A", "size": {"w": 1}, "unit": "kg"}, {"sku": "B|C", "size": {"w": None}, "unit": "kg"}]
    rows.append({"sku": "null", "unit": "kg"})
    assert prune(json.dumps(rows)) == '[3 rows; in every row unit=kg\nsku|size.w\nA|1\n"B|C"|null\n"null"|\n]'


def test_lists_of_like_objects_keep_their_groups():
    legs = [[{"flight": "A1"}, {"flight": "A2"}], [{"flight": "B1"}]]
    assert prune(json.dumps(legs)) == "[3 rows in 2 groups (#)\n#|flight\n1|A1\n1|A2\n2|B1\n]"


@pytest.mark.parametrize("text", ["plain words", '{"a": 1, "a": 2}', '{"cut": ', "[" * 5000 + "]" * 5000])
def test_what_is_not_clean_json_is_left_as_text(text):
    assert prune(text) is text


def test_a_cut_keeps_the_start_the_end_and_the_errors():
    lines = [f"test_{n} {'FAILED' if n == 700 else 'passed'}" for n in range(2000)]
    cut = shorten("\n".join(lines), 300, "handle h")
    assert {lines[0], lines[700], lines[-1]} <= set(cut.split("\n")) and tokens.count(cut) <= 300


def test_terminal_noise_goes():
    assert (
        quieten("\x1b[31mred\x1b[0m\n10%\r100%\n" + "same\n" * 9)
        == "red\n100%\nsame\n[the line above, 9 times in all]\n"
    )


@pytest.mark.parametrize(
    ("name", "arguments", "is_read", "is_file"),
    [
        ("getOrderStatus", {}, True, False),
        ("consultar_pedido", {}, True, False),
        ("refund_order", {}, False, False),
        ("agendar_consulta", {}, False, False),
        ("get_or_create_cart", {}, False, False),
        ("check_out", {}, False, False),
        ("sql_query", {"sql": "DELETE FROM a"}, False, False),
        ("Read", {"file_path": "a.json"}, True, True),
        ("bash", {"command": "cd src && cat a.py | grep 'a > b'"}, True, True),
        ("bash", {"command": "cat a.py > b.py"}, False, True),
        ("bash", {"command": "ls; rm a"}, False, False),
    ],
)
def test_what_a_call_does(name, arguments, is_read, is_file):
    call = Call("id", name, json.dumps(arguments))
    assert (read_key(call) is not None, shows_file(call)) == (is_read, is_file)
