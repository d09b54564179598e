"""The `[knowledge]` section."""

from cerne.config.base import Section


class KnowledgeSettings(Section):
    pass
