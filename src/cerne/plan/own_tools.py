"""Cerne's own tools, as the model reads them. Every word here is paid for on every call."""

from cerne.wire import Json

RECALL, SEARCH, SKILL, REMEMBER = "cerne_recall", "cerne_search_tools", "cerne_load_skill", "cerne_remember"
KNOWLEDGE = "cerne_search_knowledge"

_TOOLS: dict[str, tuple[str, dict[str, str], list[str]]] = {
    RECALL: (
        "Get back what was left out of this conversation, or said in earlier ones. Give a handle or a query.",
        {"handle": "string", "query": "string", "from_line": "integer"},
        [],
    ),
    KNOWLEDGE: (
        "Search the business's documents when the passages given do not answer. Use the words that a document would. "
        "Subjects: {subjects}",
        {"query": "string"},
        ["query"],
    ),
    SEARCH: (
        "Find and load more tools, by what you need to do or by name. Search before you say that you cannot. {kinds}",
        {"query": "string"},
        ["query"],
    ),
    SKILL: (
        "Load a skill's instructions by name before doing a task that it covers; add `file` to read one of its files. "
        "`query` searches the skills.\n{skills}",
        {"name": "string", "file": "string", "query": "string"},
        [],
    ),
    REMEMBER: (
        "Save a correction or lasting preference that the user stated, in their words, for all later conversations.",
        {"text": "string"},
        ["text"],
    ),
}


def describe(name: str, *, kinds: str, skills: str, subjects: str = "") -> tuple[str, Json]:
    """A tool's description and the schema of its arguments."""
    description, arguments, required = _TOOLS[name]
    schema = {"type": "object", "properties": {argument: {"type": kind} for argument, kind in arguments.items()}}
    kinds = f"There are tools for: {kinds}" if kinds else ""
    text = description.format(kinds=kinds, skills=skills, subjects=subjects).strip()
    return text, schema | ({"required": required} if required else {})
