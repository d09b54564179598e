"""The fuzzers' seeds stay valid, and what they found stays fixed."""

import pytest

from cerne.dialects import ANTHROPIC
from fuzz import seeds, targets


@pytest.mark.parametrize("name", seeds.SEEDS)
def test_every_seed_is_accepted(name):
    inputs = list(seeds.SEEDS[name]())
    assert inputs
    for data in inputs:
        targets.TARGETS[name](data[0], data[1:])


def test_an_anthropic_message_without_content_gets_no_breakpoint():
    messages = [{"role": "user"}, {"role": "assistant", "content": "Sim?"}, {"role": "user", "content": "Oi"}]
    marked = ANTHROPIC.with_breakpoints({"messages": messages}, None)["messages"]
    assert marked[0] == {"role": "user"} and "cache_control" in marked[2]["content"][0]
