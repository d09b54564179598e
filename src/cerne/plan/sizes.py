"""How much of the history an epoch keeps. The rest stays free, so that the next epoch is many calls away."""

MARGIN = 1.04
"""Of the client's own bill. The promise is 5%, and a point is left for the provider's own way of counting."""
TARGET_KEPT = 0.6  # of the history's limit
ROOM_KEPT = 0.35  # of the budget's free room, where that is less
# The user's own words and the actions may take more than that, since a change must stay with what it changed.
TARGET_KEPT_AT_MOST, ROOM_KEPT_AT_MOST = 0.85, 0.4
DIGEST_SHARE = {"chat": 0.85, "agent": 0.6}  # of what is kept
MAX_AGENT_DIGEST = 8000
PREAMBLE_SHARE = 0.25  # of the room, for the opening messages
AGENT_KEPT = 18_000
"""What an agent works from after a digest, where nobody has set a size."""
REPAID_WITHIN = 6  # calls; a digest loses detail, so one that only saves money must save it soon


def priced_target(rewrite: float) -> float:
    """The size at which a digest at least halves an agent's history, and soon repays the cache that it costs."""
    return AGENT_KEPT * max(1 + rewrite / REPAID_WITHIN, 2)


def high_water(limit: int, room: int) -> float:
    return max(0, min(TARGET_KEPT_AT_MOST * limit, ROOM_KEPT_AT_MOST * room))


def digest_share(workload: str, kept: float) -> float:
    share = DIGEST_SHARE[workload] * kept
    return min(share, MAX_AGENT_DIGEST) if workload == "agent" else share
