"""The schema as it is today, one module for each part. A test checks that the migrations lead to it."""

from cerne.store.tables import cases, conversations, jobs, knowledge
from cerne.store.tables.base import metadata

__all__ = ["cases", "conversations", "jobs", "knowledge", "metadata"]
