"""Reading tool calls and their results: what they do, and how they are written in few tokens."""
