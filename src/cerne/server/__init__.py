"""One server for the HTTP doors: the proxy, the API and the inspector."""

from cerne.doors.http.running import run

__all__ = ["run"]
