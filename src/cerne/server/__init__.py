"""The HTTP doors: the proxy, the API and the inspector."""

from cerne.server.running import run

__all__ = ["run"]
