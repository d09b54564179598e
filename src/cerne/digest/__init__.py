"""Making history small: pruning results before their first send, and the state that stands in for older turns."""
