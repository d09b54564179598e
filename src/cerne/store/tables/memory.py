"""Tables for long-term memory."""
