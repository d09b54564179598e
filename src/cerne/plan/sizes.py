"""How much of the history an epoch keeps."""

# What an epoch keeps. The rest stays free, so that the next one is many calls away.
TARGET_KEPT = 0.6  # of the history's target
ROOM_KEPT = 0.35  # of the budget's free room, where that is less
DIGEST_SHARE = {"chat": 0.85, "agent": 0.6}  # of what is kept
MAX_DIGEST = 8000
PREAMBLE_SHARE = 0.25  # of the room, for the opening messages


def low_water(target: int, room: int) -> float:
    return max(0, min(TARGET_KEPT * target, ROOM_KEPT * room))
