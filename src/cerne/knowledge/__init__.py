"""What the agent may consult: versioned documents and live sources, retrieved only when a turn needs them."""

from cerne.knowledge.api import Knowledge
from cerne.knowledge.records import Document, Finding, Hit, Ingested, LintReport, LiveQuery, Progress, Sheet

__all__ = ["Document", "Finding", "Hit", "Ingested", "Knowledge", "LintReport", "LiveQuery", "Progress", "Sheet"]
