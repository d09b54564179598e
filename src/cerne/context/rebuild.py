"""Beginning an epoch: the plan, and the digest that it calls for."""

from dataclasses import dataclass, replace

from cerne.context.causes import Cause
from cerne.context.epoch import Epoch, Loadout
from cerne.context.fit import Fitting, Plan
from cerne.context.frame import Frame
from cerne.context.ledger import Progress
from cerne.context.parts import Parts
from cerne.context.tools import loadout_tokens
from cerne.context.view import View
from cerne.conversation.entries import Entry
from cerne.conversation.messages import Message
from cerne.conversation.tree import Conversation
from cerne.digest.maker import Shape
from cerne.digest.state import State
from cerne.toolbox.own import RECALL

EARLIER = "to-"
"""A handle with this prefix stands for everything up to and including its message."""
RULE_SHARE, MIN_RULE_ROOM, MAX_RULE_ROOM = 0.12, 100, 2000
ATTEMPTS = 5


@dataclass(frozen=True, slots=True)
class Rebuilt:
    view: View
    progress: Progress | None


def rebuild(
    parts: Parts, conversation: Conversation, frame: Frame, cause: Cause, tools: Loadout, reserve: int
) -> Rebuilt:
    """The plan works from estimates, so a view that still does not fit is planned again with less room."""
    margin = 0
    for _ in range(ATTEMPTS):
        plan = Fitting(frame, cause, tools, reserve + margin).plan()
        stands = not plan.epoch.cut or (cause is Cause.TOOLS and plan.epoch.cut == frame.previous.cut and not margin)
        epoch, progress = (plan.epoch, None) if stands else _with_digest(parts, conversation, frame, plan)
        view = frame.view(epoch)
        excess = view.total + loadout_tokens(frame, epoch.tools) + reserve - frame.room
        if excess <= 0:
            break
        margin = 2 * margin + excess + 20
    return Rebuilt(view, progress)


def _with_digest(parts: Parts, conversation: Conversation, frame: Frame, plan: Plan) -> tuple[Epoch, Progress]:
    epoch, path = plan.epoch, frame.path
    state = parts.ledger.state_for(conversation, path, epoch.cut)
    steps = ((_told(entry), entry.form.points or ()) for entry in path[state.position : epoch.cut])
    state = parts.maker.advance(state, steps, plan.digest_room)
    later = [message for entry in path[epoch.cut :] if (message := _told(entry))]
    shape = Shape(
        room=plan.digest_room,
        rule_room=int(min(MAX_RULE_ROOM, max(MIN_RULE_ROOM, RULE_SHARE * frame.room))),
        handle=EARLIER + path[epoch.cut - 1].handle,
        recall_tool=RECALL if RECALL in epoch.tools.own else None,
        intent=next((entry.form.intent for entry in path[epoch.cut - 1 :: -1] if entry.opens_turn), None),
    )
    digest = parts.maker.write(state, frame.view(replace(epoch, id="bare", digest="")).messages, later, shape)
    notices = parts.summariser.notices(conversation, path[frame.previous.cut : epoch.cut])
    if digest.rules_left_out:
        notices.append(f"{digest.rules_left_out} older standing instructions were left out: they passed their share.")
    epoch = replace(epoch, digest=digest.text, notices=tuple(notices), portuguese=state.portuguese > 0)
    epoch = replace(
        epoch, rules=tuple(rule.head for rule in state.of_kind("rule").values() if rule.head in digest.text)
    )
    return replace(epoch, topics=_topics(state), details=state.details()), Progress(state, path[epoch.cut - 1].number)


def _told(entry: Entry) -> Message | None:
    return None if entry.hidden or entry.form.erased else entry.message


def _topics(state: State) -> tuple[str, ...]:
    return tuple(record.head for record in state.of_kind("product", "goal").values())
