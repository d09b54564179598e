"""The `[server]` section."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, SecretStr

from cerne.config.base import Section


class ServerSettings(Section):
    upstream: str | None = None
    """The base URL that the client would have used. With none, only the HTTP API and the inspector are served."""
    keys: dict[str, SecretStr | list[SecretStr]] = Field(default_factory=dict)
    """Cerne keys by tenant, as `[server.keys]`. `"env:NAME"` reads one from the environment."""
    allowed_hosts: tuple[str, ...] = ("host.docker.internal",)
    """Names, besides loopback's, by which this server is reached."""
    on_error: Literal["forward", "fail"] = "forward"
    """What the proxy does when Cerne itself fails or is late: send the original request, or answer with an error."""
    usage_shown: Literal["history", "sent"] = "history"
    """The input usage that a coding client is told: its own history's size, so that it still compacts before that
    passes the window, or what was sent, so that it may never compact."""
    deadline: PositiveFloat = 10
    """Seconds that the proxy waits for Cerne to prepare a request, or to record a reply."""
    upstream_timeout: PositiveFloat = 600
    """Seconds that the upstream may stay silent."""
    drain_seconds: NonNegativeFloat = 600
    """How long open requests may take to finish after SIGTERM."""
    max_body_bytes: PositiveInt = 100_000_000
    """Larger request bodies are refused."""
