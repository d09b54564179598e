"""Tools, skills and instruction files, found when they are needed."""

from cerne.toolbox.index import ToolHit, ToolIndex
from cerne.toolbox.instructions import InstructionFile
from cerne.toolbox.project import Project
from cerne.toolbox.skills import Skill

__all__ = ["InstructionFile", "Project", "Skill", "ToolHit", "ToolIndex"]
