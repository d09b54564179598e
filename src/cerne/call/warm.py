"""What this process has worked out about each conversation that it has in memory."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from cerne.call.left_out import LeftOut
from cerne.log.entries import Entry
from cerne.log.tree import Conversation
from cerne.plan.cache import PlanCache


@dataclass
class Warm:
    entries: list[Entry]
    """The conversation's own list, which is replaced when its entries are read anew."""
    left_out: LeftOut
    plans: PlanCache = field(default_factory=PlanCache)


class WarmConversations:
    def __init__(self) -> None:
        self._known: WeakKeyDictionary[Conversation, Warm] = WeakKeyDictionary()

    def of(self, conversation: Conversation, path: list[Entry]) -> Warm:
        """With the conversation held."""
        warm = self._known.get(conversation)
        if warm is None or warm.entries is not conversation.entries:
            warm = self._known[conversation] = Warm(conversation.entries, LeftOut())
        elif not warm.left_out.follows(path):
            warm.left_out = LeftOut()
        return warm
