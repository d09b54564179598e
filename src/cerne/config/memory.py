"""The `[memory]` section."""

from cerne.config.base import Section


class MemorySettings(Section):
    pass
