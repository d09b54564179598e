"""Messages, the log, and matching a resent or sliding history to it."""
