"""Deciding what the model reads. Values come in, and a plan goes out: nothing here does I/O."""
