"""What the calls of one tenant draw on."""

from dataclasses import dataclass

from cerne.call.fixed import FixedLayers
from cerne.call.tool_indexes import ToolIndexes
from cerne.call.warm import WarmConversations
from cerne.case.keeper import Keeper
from cerne.case.memory import Memory
from cerne.case.retention import Retention
from cerne.config import Settings
from cerne.dialects.decoder import Decoder
from cerne.knowledge import Knowledge
from cerne.log.calls import CallStore
from cerne.log.conversations import Log
from cerne.log.erasure import LogEraser
from cerne.plan.digest.maker import Digester
from cerne.toolbox import Project


@dataclass(frozen=True, slots=True)
class Services:
    settings: Settings
    decoder: Decoder
    log: Log
    calls: CallStore
    eraser: LogEraser
    fixed: FixedLayers
    digester: Digester
    keeper: Keeper
    retention: Retention
    warm: WarmConversations
    tool_indexes: ToolIndexes
    project: Project
    # The rest is the tenant's own.
    tenant: str
    knowledge: Knowledge
    memory: Memory
