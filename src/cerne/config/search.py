"""The `[search]` section."""

from cerne.config.base import Section


class SearchSettings(Section):
    pass
