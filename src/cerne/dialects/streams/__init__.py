"""Replies on their way back: several rounds are shown to the client as one reply, streamed or whole."""

from cerne.dialects.streams.anthropic import AnthropicSplicer
from cerne.dialects.streams.base import Splicer
from cerne.dialects.streams.chat import ChatSplicer
from cerne.dialects.streams.responses import ResponsesSplicer

SPLICERS: dict[str, type[Splicer]] = {"chat": ChatSplicer, "responses": ResponsesSplicer, "anthropic": AnthropicSplicer}
