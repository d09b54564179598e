"""Counts that do not depend on Cerne's own code, so that it does not mark its own work."""

from functools import cache

import toktok

SLACK = 1.02  # ways of counting a message's overhead differ by about this much


@cache
def size(text):
    return toktok.batch_count([text.encode(errors="replace").decode()], "o200k_base", threads=1)[0]


def percent(outcomes):
    outcomes = list(outcomes)
    return 100 * sum(outcomes) / len(outcomes) if outcomes else float("nan")
