"""Messages as turns for the model to read: what was said nearly whole, and tool traffic in a line each."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from cerne.case.state import CaseTurn
from cerne.log.attachments import spoken_text
from cerne.log.messages import Message
from cerne.memory import episodes
from cerne.speech import mask_secrets
from cerne.text.shorten import both_ends
from cerne.tooluse.effects import holds_plan
from cerne.tooluse.records import ToolUse

SAID_TOKENS = {"user": 1500, "assistant": 600}
ACTION_TOKENS, PLAN_TOKENS, LOOKUP_TOKENS = 200, 500, 70


def turn_of(id: str, said: Message | ToolUse, at: datetime | None, earlier: Sequence[Message]) -> CaseTurn | None:
    """None for what nobody said, such as a system message."""
    known, before = episodes.secrets_given(earlier), earlier[-1] if earlier else None
    if isinstance(said, ToolUse):
        limit = PLAN_TOKENS if holds_plan(said.call) else LOOKUP_TOKENS if said.read or said.written else ACTION_TOKENS
        return CaseTurn(id, "tool", mask_secrets(said.line(limit), known=known), at)
    if said.role not in SAID_TOKENS or not (text := spoken_text(said)):
        return None
    asked = before.text if before and before.role != "tool" and said.role == "user" else ""
    text = mask_secrets(text[: episodes.MAX_CHARACTERS], asked=asked, known=known)
    return _bounded(CaseTurn(id, said.role, text, at, episodes.speaker(said.name)))


def turn_from(episode: episodes.Episode) -> CaseTurn:
    at = datetime.fromtimestamp(episode.at, timezone(timedelta(seconds=episode.utc_offset)))
    return _bounded(CaseTurn(episode.id, episode.role, episode.text, at, episode.speaker))


def _bounded(turn: CaseTurn) -> CaseTurn:
    text = both_ends(turn.text, SAID_TOKENS.get(turn.role, ACTION_TOKENS))
    return replace(turn, text=text, is_whole=text.split() == turn.text.split())
