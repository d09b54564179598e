import json

import pytest

from cerne.diagnose.doctor import examine
from cerne.diagnose.readers import read
from tests.diagnose.talks import agent, body, filler, prose, said, talk, tool, used, user, write_lines

SMALL_WINDOW = {"profiles": {"gpt-4o": {"window": 8000}}}
LONG_PROMPT = prose(600)


def found(transcript, code, **options):
    return next((finding for finding in examine(transcript, **options) if finding.code == code), None)


def lookups(result, name="consultar_pedido", times=8, same=False):
    rounds = [used(name, result(n), id=0 if same else n) for n in range(times)]
    return talk([each for n, pair in enumerate(rounds) for each in (user(prose(4, n)), *pair, agent("Certo."))])


@pytest.mark.parametrize(
    ("kind", "transcript"),
    [
        ("metadata", lookups(lambda n: {"data": n, "trace_id": prose(50, n), "request_id": prose(20, n)})),
        ("repeats", lookups(lambda n: prose(80))),
        ("stale", lookups(lambda n: prose(80, n), same=True)),
    ],
)
def test_noise_is_told_apart_by_kind(kind, transcript):
    numbers = found(transcript, "noise").numbers
    assert numbers["percent"] > 50
    assert numbers[kind] == numbers["tokens"]


def test_two_refunds_are_two_events_not_noise():
    assert not found(lookups(lambda n: prose(80, n), name="criar_estorno", same=True), "noise")


def test_history_must_fill_the_window_on_recurring_calls():
    assert found(talk(filler(40)), "history_share", settings=SMALL_WINDOW).numbers["percent"] > 40
    assert not found(talk([*filler(5), user(prose(1500))]), "history_share", settings=SMALL_WINDOW)


def test_replies_that_reach_far_back_are_counted():
    orders = said("Meus pedidos: AB-1001, AB-1002 e AB-1003.", "Certo.")
    later = [each for n in (1, 2, 3) for each in said("E o outro?", f"O AB-100{n} saiu.")]
    assert found(talk([*orders, *filler(20), *later]), "distant_references").turns == (22, 23, 24)
    assert not found(talk([*filler(20), *orders, *later]), "distant_references")


def test_a_long_prompt_needs_a_digest():
    finding = found(talk(filler(50)), "no_digest")
    assert finding.numbers["peak"] > 5000
    assert "5.000" in finding.detail("pt")
    assert not found(talk([*said("Resumo da conversa: quer trocar.", "Ok."), *filler(50)]), "no_digest")


def test_tools_above_a_tenth_of_the_window():
    tools = [tool(f"tool_{n}", prose(20, n)) for n in range(12)]
    assert found(talk(said("Oi"), tools=tools), "tools_share", settings=SMALL_WINDOW).numbers["percent"] > 10
    assert not found(talk(said("Oi"), tools=tools[:3]), "tools_share", settings=SMALL_WINDOW)


def cache_findings(tmp_path, rows):
    (transcript,) = read(write_lines(tmp_path / "log.jsonl", rows))
    return [finding for finding in examine(transcript) if finding.code.startswith("cache")]


HISTORY = filler(8, 5)
TOOLS = [tool("a"), tool("b")]


@pytest.mark.parametrize(
    ("codes", "request_at"),
    [
        ([], lambda n: body(HISTORY[:n], LONG_PROMPT)),
        ([], lambda n: body(HISTORY[:n], f"Too short to cache: {n}")),
        (["cache_system_changed"], lambda n: body(HISTORY[:n], f"Agora: 10:{n:02}. {LONG_PROMPT}")),
        (["cache_tools_changed"], lambda n: body(HISTORY[:n], LONG_PROMPT, tools=TOOLS[:: 1 if n % 4 == 1 else -1])),
        (["cache_history_changed"], lambda n: body(HISTORY[max(n - 5, 0) : n], LONG_PROMPT)),
    ],
)
def test_a_log_shows_what_breaks_the_cache(tmp_path, codes, request_at):
    assert [each.code for each in cache_findings(tmp_path, map(request_at, range(1, 16, 2)))] == codes


@pytest.mark.parametrize(("read_tokens", "codes"), [(0, ["cache_missed"]), (2000, [])])
def test_the_providers_counts_show_misses(tmp_path, read_tokens, codes):
    details = {"cached_tokens": read_tokens, "cache_write_tokens": 100}
    usage = {"prompt_tokens": 2100, "prompt_tokens_details": details}
    rows = [
        {"request": body(HISTORY[:n]), "response": {"choices": [{"message": HISTORY[n]}], "usage": usage}}
        for n in range(1, 8, 2)
    ]
    assert [each.code for each in cache_findings(tmp_path, rows)] == codes


@pytest.mark.parametrize(
    ("line", "is_clock"),
    [
        ("Data e hora atual: 14/03/2026 10:42.", True),
        ("The current time is 2026-03-14T10:00:37Z.", True),
        ("The current time is 2026-03-14 15:00:00.", False),
        ("The sale ends on 2026-03-14 23:59.", False),
    ],
)
def test_a_clock_in_the_prompt(line, is_clock):
    assert bool(found(talk(filler(4), system=f"{line} {LONG_PROMPT}"), "cache_clock")) == is_clock


@pytest.mark.parametrize(("mark", "codes"), [({}, ["cache_unmarked"]), ({"cache_control": {"type": "ephemeral"}}, [])])
def test_anthropic_needs_a_mark(tmp_path, mark, codes):
    request = {"model": "claude-sonnet-4-5", "max_tokens": 99, "system": LONG_PROMPT, "messages": HISTORY, **mark}
    findings = cache_findings(tmp_path, [request])
    assert [each.code for each in findings] == codes
    assert json.dumps([each.to_dict("pt") for each in findings])
