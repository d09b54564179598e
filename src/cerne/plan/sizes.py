"""How much of the history an epoch keeps. The rest stays free, so that the next epoch is many calls away."""

import math

MARGIN = 1.04
"""Of the client's own bill. The promise is 5%, and a point is left for the provider's own way of counting."""
TARGET_KEPT = 0.6  # of the history's limit
ROOM_KEPT = 0.35  # of the budget's free room, where that is less
# The user's own words and the actions may take more than that, since a change must stay with what it changed.
TARGET_KEPT_AT_MOST, ROOM_KEPT_AT_MOST = 0.85, 0.4
DIGEST_SHARE = {"chat": 0.85, "agent": 0.6}  # of what is kept
MAX_AGENT_DIGEST = 8000
PREAMBLE_SHARE = 0.25  # of the room, for the opening messages
AGENT_KEPT, AGENT_STEP = 24_000, 1000
"""What an agent works from after a digest, where nobody has set a size, and what a step usually adds."""


def cheapest_target(rewrite: float) -> float:
    """Where an agent's calls cost least: a later digest leaves more to read, and an earlier one more to write again."""
    return max(AGENT_KEPT + math.sqrt(2 * rewrite * AGENT_KEPT * AGENT_STEP), AGENT_KEPT / TARGET_KEPT)


def high_water(limit: int, room: int) -> float:
    return max(0, min(TARGET_KEPT_AT_MOST * limit, ROOM_KEPT_AT_MOST * room))


def digest_share(workload: str, kept: float) -> float:
    share = DIGEST_SHARE[workload] * kept
    return min(share, MAX_AGENT_DIGEST) if workload == "agent" else share
