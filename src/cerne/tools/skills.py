"""Skills in the Agent Skills format: a folder with a SKILL.md, and any files that it bundles."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cerne.errors import InputError, NotFoundError
from cerne.text import frontmatter
from cerne.text.blocks import block
from cerne.text.files import read_text
from cerne.tools.folders import FolderScan, real

MAX_LISTING = 6000  # characters of skill names and descriptions; past it, skills are searched
MAX_FILE_BYTES = 2**20
MAX_DESCRIPTION = 1_024
MAX_LISTED = 200

_PLACES = (".agents/skills", ".claude/skills")
_NAME = re.compile(r"(?=.{1,64}\Z)[^\W_]+(?:[-_][^\W_]+)*")
_CLUTTER = {"node_modules", "__pycache__", "__MACOSX"}


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    files: tuple[str, ...]
    """What it bundles, as paths from its folder."""
    user_only: bool = False
    """Set by `disable-model-invocation`: it loads when the user types /name, and is not offered to the model."""
    folder: Path = field(default=Path(), repr=False)


def read_skills(reading: FolderScan) -> dict[str, Skill]:
    skills: dict[str, Skill] = {}
    seen: set[Path] = set()
    for path in _skill_files(reading):
        if real(path) in seen:  # .claude/skills is often a link to .agents/skills
            continue
        seen.add(real(path))
        skill = _read_skill(reading, path)
        if skill and (first := skills.setdefault(skill.name, skill)) is not skill:
            reading.note(path, f"skipped, because {reading.folders.name(first.folder)} has the same name.")
    return dict(sorted(skills.items()))


def read_bundled(skill: Skill, path: str) -> str:
    name = f"{skill.name}/{path}"
    target = _bundled(skill.folder, skill.folder / path.replace("\\", "/")) if "\0" not in path else None
    if not target:
        raise InputError(f"{name}: only the files in the skill's own folder can be read, hidden ones aside.")
    try:
        if target.is_file():
            return read_text(target, MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(str(error).replace(str(target), name)) from None
    raise NotFoundError(f"{name}: no such file. The skill has: {', '.join(skill.files) or 'none'}.")


def _bundled(folder: Path, path: Path) -> Path | None:
    target = real(path)
    inside = target.is_relative_to(folder) and not any(part[0] == "." for part in target.relative_to(folder).parts)
    return target if inside else None


def _skill_files(reading: FolderScan) -> Iterator[Path]:
    """The nearest first, since the first of a name wins."""
    folders = reading.folders
    owners = (*reversed(folders.levels), *filter(None, [folders.home]))
    for place in (*folders.skills, *(owner / place for owner in owners for place in _PLACES)):
        if folders.allow(real(place) / "SKILL.md"):
            yield from _search(reading, place, depth=2)
        elif reading.exists(place):
            reading.note(place, "it leads outside the configured folders, and was not read.")


def _search(reading: FolderScan, folder: Path, depth: int) -> Iterator[Path]:
    """A folder is a skill, or holds skills, or holds groups of them."""
    entries = reading.entries(folder)
    if own := [entry for entry in entries if entry.name.lower() == "skill.md"]:
        yield own[0]
        return
    for entry in entries if depth else ():
        if not reading.folders.allow(real(entry) / "SKILL.md"):
            reading.note(entry, "it leads outside the configured folders, and was not read.")
        elif entry.name.lower() == "skill.md.txt":
            reading.note(entry, "skipped. Rename it to SKILL.md.")
        elif entry.name not in _CLUTTER:
            yield from _search(reading, entry, depth - 1)


def _read_skill(reading: FolderScan, path: Path) -> Skill | None:
    text = reading.text(path, MAX_FILE_BYTES)
    if text is None:
        return None
    try:
        given, body = frontmatter.split(text, reading.folders.name(path))
    except InputError as error:
        reading.problems.append(str(error))
        return None
    fields = {key.lower(): " ".join(value.split()) for key, value in given.items() if isinstance(value, str)}
    names = (fields.get("name", "").lower(), path.parent.name.lower())
    name, description = next(filter(_NAME.fullmatch, names), None), fields.get("description")
    if not name or not description:
        need = "a description, as text" if name else "a name of up to 64 letters, digits and hyphens"
        reading.note(path, f"skipped, because its front matter needs {need}.")
        return None
    if len(description) > MAX_DESCRIPTION:
        reading.note(path, f"its description was cut to {MAX_DESCRIPTION:,} characters.")
    folder = real(path.parent)
    files = tuple(file for file in _list_files(reading, folder) if file != path.name)
    user_only = fields.get("disable-model-invocation", "").lower() in ("true", "yes", "on")
    return Skill(name, description[:MAX_DESCRIPTION], body.strip(), files, user_only, folder)


def _list_files(reading: FolderScan, folder: Path) -> list[str]:
    """The shallowest first, so that a large tree of assets does not crowd out the references."""
    files: list[str] = []
    pending = deque(reading.entries(folder))
    for _ in range(MAX_LISTED):
        if not pending:
            break
        entry = pending.popleft()
        if entry.name in _CLUTTER or not _bundled(folder, entry) or not reading.exists(entry):
            continue
        if entry.is_file():
            files.append(entry.relative_to(folder).as_posix())
        elif not entry.is_symlink():
            pending.extend(reading.entries(entry))
    if pending:
        reading.note(folder, f"only its first {MAX_LISTED} entries are listed. The others can still be read.")
    return sorted(files)


def list_skills(skills: Sequence[Skill]) -> str:
    offered = [skill for skill in skills if not skill.user_only]
    listing = "\n".join(f"- {skill.name}: {' '.join(skill.description.split())}" for skill in offered)
    if len(listing) <= MAX_LISTING:
        return listing
    names = ", ".join(skill.name for skill in offered)
    return f"There are {len(offered)} skills" + (f": {names}" if len(names) <= MAX_LISTING / 3 else ".")


def skill_text(skill: Skill) -> str:
    files = f"\n\nFiles of this skill: {', '.join(skill.files)}" if skill.files else ""
    return block("skill", skill.body.strip() + files, name=skill.name)
