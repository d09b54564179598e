"""Months of a shop's customer, in Portuguese, run through the real engine. Every model reply is scripted."""

from cerne.doors.demo.play import Demo, play

__all__ = ["Demo", "play"]
