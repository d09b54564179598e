"""Settings: one optional `cerne.toml`, read once and passed down."""

from pydantic import Field

from cerne.config.sections import (
    CaseSettings,
    ContextSettings,
    KnowledgeSettings,
    MemorySettings,
    ModelSettings,
    ProfileSettings,
    ProjectSettings,
    SearchSettings,
    Section,
    ServerSettings,
    ToolSettings,
)


class Settings(Section):
    store: str = "cerne.db"
    """A path, or a postgresql:// URL."""
    model: ModelSettings | None = None
    """A chat model that keeps the case, in place of each call's own. None is required."""
    case: CaseSettings = Field(default_factory=CaseSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    profiles: dict[str, ProfileSettings] = Field(default_factory=dict)
    search: SearchSettings = Field(default_factory=SearchSettings)
    knowledge: KnowledgeSettings = Field(default_factory=KnowledgeSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    tools: ToolSettings = Field(default_factory=ToolSettings)
    project: ProjectSettings = Field(default_factory=ProjectSettings)
    server: ServerSettings = Field(default_factory=ServerSettings)
