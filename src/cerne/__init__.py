"""Cerne: on every model call, only what the model needs now."""
