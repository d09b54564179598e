"""The case, with a real model behind it: what it keeps in view, and what it costs."""
