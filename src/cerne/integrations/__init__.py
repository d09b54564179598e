"""Cerne inside other frameworks. Each module imports its own framework, so none is imported here."""
