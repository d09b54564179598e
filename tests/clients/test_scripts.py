"""Codex's default model calls its tools from scripts. A digest must still find its plan, edits and test runs."""

import json

import pytest

import cerne
from cerne.log.messages import Call
from cerne.tools.use.reads import command_of, read_key
from tests.clients.job import TASK, file_name, source

STEPS = [
    f"Step {number}: compare the rounding of batch {number} with the rows of the tax table" for number in range(12)
]


def script(text, name="exec"):
    return Call("call_1", name, text, "custom_tool")


@pytest.mark.parametrize(
    ("text", "command"),
    [
        (r'text(await tools.exec_command({cmd: "grep \"a b\" x.py", yield_time_ms: 9}))', 'grep "a b" x.py'),
        ("const r = await tools.exec_command({workdir: '/a', cmd: 'ls'});\ntext(r.output)", "ls"),
        ("await tools.exec_command({ cmd: `echo $HOME` })", "echo $HOME"),
        ("await tools.exec_command({cmd: `cat ${name}`})", None),
        ('await tools.exec_command({cmd: "cat a" + rest})', None),
        (r'await tools.exec_command({cmd: "cat \x41"})', None),
        ('await tools.exec_command({cmd: "cat a"}); await tools.apply_patch(patch)', None),
    ],
)
def test_only_a_lone_command_that_is_spelled_out_is_read(text, command):
    assert command_of(script(text)) == command
    assert command_of(script(text, "run_javascript")) is None


def test_scripts_that_print_different_parts_of_a_file_are_different_reads():
    keys = {read_key(script(f'text((await tools.exec_command({{cmd: "cat a.py"}})).output.slice({n}))')) for n in "09"}
    assert len(keys - {None}) == 2


def test_the_plan_and_the_last_test_run_outlive_a_long_run():
    plan = ", ".join(f"{{step: {json.dumps(step)}, status: 'pending'}}" for step in STEPS)
    run = "".join(f"tests/test_{number}.py ....\n" for number in range(60)) + "FAILED test_cents - off by one"
    steps = [(f"await tools.update_plan({{plan: [{plan}]}})", "{}"), ('await tools.exec_command({cmd: "pytest"})', run)]
    for number in range(50):
        steps += [(f'await tools.exec_command({{cmd: "cat {file_name(number)}"}})', source(number, 6))]
    items = [{"role": "user", "content": TASK}]
    for number, (text, output) in enumerate(steps):
        items += [{"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec", "input": text}]
        items += [{"type": "custom_tool_call_output", "call_id": f"call_{number}", "output": output}]
    body = {"model": "gpt-6.3-astra", "tools": [{"type": "custom", "name": "exec"}], "input": items}
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        sent = engine.prepare(body, session="s", budget=5000, coding_client=True).request["input"]
    (digest,) = [str(item) for item in sent if "<cerne-digest" in str(item)]
    assert all(step in digest for step in STEPS)
    assert "FAILED test_cents" in digest
