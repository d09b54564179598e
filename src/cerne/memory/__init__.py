"""What outlives a conversation, per user: episodes, facts and standing instructions."""

from cerne.log.losses import ErasedItem
from cerne.memory.api import Memory
from cerne.memory.erasure import ErasableLog
from cerne.memory.extract import attributes_from
from cerne.memory.results import AuditRecord, Authority, Counts, Erasure, Fact, ParkedJob, Recall, Recalled, Stats
from cerne.memory.service import MemoryService

__all__ = [
    "AuditRecord",
    "Authority",
    "Counts",
    "ErasableLog",
    "ErasedItem",
    "Erasure",
    "Fact",
    "Memory",
    "MemoryService",
    "ParkedJob",
    "Recall",
    "Recalled",
    "Stats",
    "attributes_from",
]
