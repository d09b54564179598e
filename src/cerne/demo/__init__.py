"""A shop's conversation in Portuguese, run through the real engine. The agent's replies are scripted."""

from cerne.demo.play import Demo, play

__all__ = ["Demo", "play"]
