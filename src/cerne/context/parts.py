"""What the calls of one tenant draw on."""

from dataclasses import dataclass

from cerne.config import Settings
from cerne.context.fixed import FixedLayers
from cerne.context.ledger import Ledger
from cerne.context.summaries import Summariser
from cerne.context.tools import Shelf
from cerne.conversation.erasure import Eraser
from cerne.conversation.log import Log
from cerne.dialects.decoder import Decoder
from cerne.digest.maker import Maker
from cerne.knowledge import Knowledge
from cerne.memory import Memory
from cerne.toolbox import Project


@dataclass(frozen=True, slots=True)
class Parts:
    settings: Settings
    decoder: Decoder
    log: Log
    ledger: Ledger
    eraser: Eraser
    fixed: FixedLayers
    maker: Maker
    summariser: Summariser
    shelf: Shelf
    project: Project
    # The rest is the tenant's own.
    tenant: str
    knowledge: Knowledge
    memory: Memory
