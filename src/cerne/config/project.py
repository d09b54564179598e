"""The `[project]` section: skills and instruction files."""

from pathlib import Path

from cerne.config.base import Section, SettingsPath


class ProjectSettings(Section):
    root: SettingsPath | None = None
    """The folder whose CLAUDE.md, AGENTS.md, MEMORY.md and skills are read. With none, no project file is read."""
    workdir: Path = Path()
    """Where the agent works, relative to the root. The folders from the root down to it are all read."""
    skills: tuple[SettingsPath, ...] = ()
    """More folders of skills. Where two skills share a name, these come first."""
    home: bool = False
    """Also read instructions and skills from ~/.claude, ~/.codex and ~/.agents."""
