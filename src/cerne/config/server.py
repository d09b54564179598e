"""The `[server]` section."""

from cerne.config.base import Section


class ServerSettings(Section):
    pass
