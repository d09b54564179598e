"""Coverage-guided fuzzing of the parsers that Cerne has of its own. Run it with `make fuzz`."""
