"""The `[project]` section: skills and instruction files."""

from cerne.config.base import Section


class ProjectSettings(Section):
    pass
