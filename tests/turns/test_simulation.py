import os
import re
from contextlib import closing

import pytest

from tests.turns.simulation import Simulation

SEEDS = range(int(os.environ.get("CERNE_SIMULATIONS", "2")))


@pytest.mark.parametrize("seed", SEEDS)
def test_each_accepted_message_is_there_once_and_in_order_and_no_session_is_stuck(location, seed):
    with closing(Simulation(location, seed)) as simulation:
        simulation.run(messages=70)
        assert simulation.events >= {"burst", "hang-up", "restart", 200, 400}
        for customer in simulation.customers:
            request = simulation.last_word(customer)
            # If the log made a request fail, the older turns have become a digest, which quotes them.
            text = re.sub(r"(?s)<cerne-memory>.*?</cerne-memory>", "", request.text)
            said = re.findall(r"^(?:\w+: )?(<\d+> \S+)", text, re.MULTILINE)
            assert request.status == 200
            assert said == customer.expected(), customer.keeps
            assert re.findall(r"^(?:\w+: )?(ok \d+)", text, re.MULTILINE) == customer.replies[:-1]
            assert text.count("get_order") >= sum(each.endswith("pedido") for each in said)
            assert "No result was recorded" not in text
