"""Splitting a system prompt into a core, rules and reference documents. A model sorts lines, and code copies them."""
