import subprocess
import sys

import pytest

from cerne.config.sections import ProfileSettings
from cerne.diagnose.cost import price_of
from cerne.log.messages import Usage


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5.6", "claude-sonnet-4-5"])
@pytest.mark.parametrize("size", [10_000, 400_000])
def test_money_agrees_with_the_price_lists_own_sum(model, size):
    import genai_prices

    theirs = genai_prices.Usage(input_tokens=size, output_tokens=500, cache_read_tokens=6000, cache_write_tokens=3000)
    expected = float(genai_prices.calc_price(theirs, model).total_price)
    assert price_of(model).dollars(Usage(size, 500, 6000, 3000)) == pytest.approx(expected)


def test_a_gateways_prefix_is_ignored():
    assert price_of("openai/gpt-4o").input == price_of("gpt-4o").input


def test_an_unknown_price_is_said_and_the_relative_bill_still_works():
    price = price_of("our-own-model")
    assert (price.dollars(Usage(1000)), price.notice) == (None, "The price of our-own-model is not known.")
    assert price.billed(Usage(1000, cache_read=1000)) == 100


def test_the_users_cache_prices_win():
    assert price_of("gpt-4o", {"gpt-*": ProfileSettings(cache_read=0.2)}).cache_read == 0.2


def test_the_price_list_is_loaded_only_on_need():
    code = "import sys, cerne.diagnose.cost; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
