"""The loop around a model call: prepare it, answer Cerne's own tools in hidden rounds, and record the reply.

`exchange` holds the logic and does no I/O. `drivers` run it, sync or async. `wrap` puts it inside an official client,
and the proxy puts it behind a socket.
"""

from cerne.loop.clients import stats, wrap
from cerne.loop.steps import Stats

__all__ = ["Stats", "stats", "wrap"]
