"""The basic jobs on text, one of each."""
