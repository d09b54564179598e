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
            said = re.findall(r"^<\d+> \S+$", request.text, re.MULTILINE)
            assert request.status == 200
            assert said == customer.expected(), customer.keeps
            assert re.findall(r"^ok \d+$", request.text, re.MULTILINE) == customer.replies[:-1]
            assert request.text.count("entregue") >= sum(text.endswith("pedido") for text in said)
