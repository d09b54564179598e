"""A project's instruction files and skills."""

from difflib import get_close_matches

from cerne.config.project import ProjectSettings
from cerne.errors import ConfigError, NotFoundError
from cerne.search.embeddings import Embeddings
from cerne.toolbox.folders import Folders, Watched
from cerne.toolbox.index import ToolIndex
from cerne.toolbox.instructions import InstructionFile, read_instructions
from cerne.toolbox.notes import append_note
from cerne.toolbox.skills import Skill, read_bundled, read_skills


class Project:
    """Reads only from the configured folders, on first need and again after any edit. Threads may share it."""

    def __init__(self, settings: ProjectSettings, embeddings: Embeddings | None = None) -> None:
        self._folders = Folders.of(settings)
        self._embeddings = embeddings
        self._instructions = Watched(self._folders, read_instructions)
        self._skills = Watched(self._folders, read_skills)
        self._indexed: tuple[dict[str, str], ToolIndex] | None = None

    @property
    def problems(self) -> list[str]:
        """Each file that was skipped or cut, by name, with the reason."""
        return list(dict.fromkeys([*self._instructions.problems, *self._skills.problems]))

    def instructions(self) -> list[InstructionFile]:
        """From the most general to the most specific, which is the order to send them in."""
        return list(self._instructions.value)

    def skills(self) -> list[Skill]:
        return list(self._skills.value.values())

    def skill(self, name: str) -> Skill:
        skills, wanted = self._skills.value, name.strip().removeprefix("/").lower()[:100]
        if wanted not in skills:
            close = get_close_matches(wanted, skills)
            hint = f" The closest: {', '.join(close)}." if close else ""
            raise NotFoundError(f"There is no skill named {wanted!r}.{hint}")
        return skills[wanted]

    def search_skills(self, query: str, limit: int = 5) -> list[Skill]:
        """The likeliest first, among those that the model may load."""
        skills = self._skills.value
        offered = {name: skill.description for name, skill in skills.items() if not skill.user_only}
        indexed = self._indexed
        if not indexed or indexed[0] != offered:
            indexed = offered, ToolIndex(self._embeddings)
            indexed[1].add([{"name": name, "description": description} for name, description in offered.items()])
            self._indexed = indexed
        return [skills[hit.name] for hit in indexed[1].search(query, limit=limit)]

    def read_skill_file(self, name: str, path: str) -> str:
        return read_bundled(self.skill(name), path)

    def remember(self, text: str) -> bool:
        """Adds a line to the project's MEMORY.md, with any secret masked. False when it is already there."""
        if not self._folders.root:
            raise ConfigError("There is no project to remember this in. Set [project] root.")
        return append_note(self._folders.root, text)
