"""What the agent may consult: versioned documents and live sources, retrieved only when a turn needs them."""

from cerne.knowledge.api import Knowledge
from cerne.knowledge.records import (
    Considered,
    Document,
    Finding,
    Hit,
    Ingested,
    LintReport,
    LiveQuery,
    PhrasedPassage,
    Phrasing,
    Progress,
    SearchReport,
    Sheet,
    StoredFile,
)

__all__ = [
    "Considered",
    "Document",
    "Finding",
    "Hit",
    "Ingested",
    "Knowledge",
    "LintReport",
    "LiveQuery",
    "PhrasedPassage",
    "Phrasing",
    "Progress",
    "SearchReport",
    "Sheet",
    "StoredFile",
]
