"""Items that Cerne does not know, mixed into conversations: none is lost, swapped or reordered."""

import json
import re

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import cerne
from tests.context.client import Client, filler
from tests.dialects.shapes import call, has_digest, items_of, output, plain, said, task, user

# Each follows a user's message. What holds the word must last.
STRANGERS = {
    "chat": [
        lambda word: [{"role": "developer", "content": word}],
        lambda word: [{"role": "system", "content": "Mode.", "mode": word}],
        lambda word: [user([{"type": "hologram", "data": word}])],
    ],
    "responses": [
        lambda word: [task(word)],
        lambda word: [{"type": "compaction", "encrypted_content": word}],
        lambda word: [{"type": "configuration_update", "reasoning": {"effort": word}}, task(f"{word}0")],
        lambda word: [{"role": "developer", "content": word}],
        lambda word: [{"type": "whisper", "role": "assistant", "to": word}],
        lambda word: [{"type": "whisper", "role": "user", "to": word}],
        lambda word: [{"type": "beam_call", "call_id": word}, {"type": "beam_call_output", "call_id": word}],
        lambda word: [{"type": "function_call_output", "name": "notify", "output": word}],
        lambda word: [call(word.lower(), **{"async": True})],
        lambda word: [call(word.lower()), output(word.lower()), output(word.lower(), "more")],
    ],
    "anthropic": [
        lambda word: [{"role": "system", "content": word}],
        lambda word: [{"role": "system", "output_config": {"effort": word}}],
        lambda word: [user([{"type": "hologram", "data": word}])],
        lambda word: [said([{"type": "compaction", "content": word}]), user("Go on.")],
    ],
}
steps = st.tuples(st.none() | st.integers(0, 59), st.integers(20, 150), st.booleans(), st.booleans())


def lasting(items):
    """The roles and the words, in order."""
    return [(item.get("role"), word) for item in items for word in re.findall(r"KEEP\d+", json.dumps(item))]


class Mixing(Client):
    pending = ()

    def call(self, *replies):
        self.history += self.pending
        self.pending, given = (), list(self.history)
        turn = super().call(*replies)
        sent = items_of(turn.request)
        assert lasting(sent) == lasting(given)
        assert turn.report.tokens_after <= self.options["budget"]
        assert has_digest(turn) or plain(sent)[-len(given) :] == plain(given)
        return turn


@pytest.mark.parametrize("dialect", STRANGERS)
@settings(
    max_examples=6,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(script=st.lists(steps, min_size=12, max_size=14), session=st.sampled_from(["s", None]))
def test_nothing_is_lost_swapped_or_reordered(dialect, script, session):
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        client = Mixing(engine, dialect, tools=["job"], budget=1400, session=session)
        for number, (stranger, words, uses_tool, forks) in enumerate(script):
            for version in (1, 2) if forks and stranger is not None else (1,):
                start, makers = len(client.history), STRANGERS[dialect]
                client.pending = () if stranger is None else makers[stranger % len(makers)](f"KEEP{number}{version}")
                work = [[("job", {"id": str(number)}, filler(number, words))]] if uses_tool else []
                client.say(f"And {filler(number, 30)}?", filler(number + 1, words + 60), work)
                if forks and stranger is not None and version == 1:
                    del client.history[start:]
        assert has_digest(client.turn)
