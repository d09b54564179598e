"""The ways in which people give a standing instruction. Each is a pattern that starts where a clause does."""

from dataclasses import dataclass
from functools import cache

from cerne.lang.phrases import INSTRUCTIONS
from cerne.speech.index import PatternIndex

_FOR_GOOD = (
    "never_always",
    "on_no_account",
    "from_now_on",
    "a_command_from_now_on",
    "each_time",
    "our_way",
    "every_one_must",
    "language",
    "manner",
    "only_this_channel",
    "this_channel",
    "best_channel",
    "only_at_these_times",
    "no_more_of_that",
)
_FOR_NOW_OR_GOOD = ("prefer", "do_not", "stop", "none_of_that", "only")


@dataclass(frozen=True)
class Rule:
    name: str
    for_good: bool = False
    """Otherwise, its subject decides whether it outlives the present task."""
    inferred: bool = False


@cache
def rules() -> PatternIndex[Rule]:
    """In the order in which they are tried."""
    kinds = [*(Rule(name, for_good=True) for name in _FOR_GOOD), *map(Rule, _FOR_NOW_OR_GOOD)]
    kinds.append(Rule("correction", for_good=True, inferred=True))
    return PatternIndex((getattr(INSTRUCTIONS, f"rule_{rule.name}").source, rule) for rule in kinds)
