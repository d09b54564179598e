"""The case: what holds now for each user or task. A model writes it from the log's turns, and code checks it."""
