"""Beginning an epoch: the plan, and the digest that it calls for."""

from dataclasses import replace

from cerne.call.services import Services
from cerne.log.epoch import Epoch, ToolSelection
from cerne.log.tree import Conversation
from cerne.plan.causes import Cause
from cerne.plan.cut import CutPlan, Cutter
from cerne.plan.digest.maker import DigestOptions
from cerne.plan.input import CallInput
from cerne.plan.own_tools import RECALL
from cerne.plan.tools import loadout_tokens
from cerne.plan.view import View

EARLIER = "to-"
"""A handle with this prefix stands for everything up to and including its message."""
RULE_SHARE, MIN_RULE_ROOM, MAX_RULE_ROOM = 0.12, 100, 2000
ATTEMPTS = 5


def rebuild(
    parts: Services, conversation: Conversation, frame: CallInput, cause: Cause, tools: ToolSelection, reserve: int
) -> View:
    """The plan works from estimates, so a view that still does not fit is planned again with less room."""
    margin = 0
    for _ in range(ATTEMPTS):
        plan = Cutter(frame, cause, tools, reserve + margin).plan()
        stands = not plan.epoch.cut or (cause is Cause.TOOLS and plan.epoch.cut == frame.previous.cut and not margin)
        epoch = plan.epoch if stands else _with_digest(parts, conversation, frame, plan)
        view = frame.view(epoch)
        excess = view.total + loadout_tokens(frame, epoch.tools) + reserve - frame.room
        if excess <= 0:
            break
        margin = 2 * margin + excess + 20
    return view


def _with_digest(parts: Services, conversation: Conversation, frame: CallInput, plan: CutPlan) -> Epoch:
    epoch, path = plan.epoch, frame.path
    shape = DigestOptions(
        room=plan.digest_room,
        rule_room=int(min(MAX_RULE_ROOM, max(MIN_RULE_ROOM, RULE_SHARE * frame.room))),
        wording=frame.wording,
        cut=epoch.cut,
        kept=epoch.kept,
        is_agent=frame.workload == "agent",
        zone=frame.zone,
        handle=EARLIER + path[epoch.cut - 1].handle,
        recall_tool=RECALL if RECALL in epoch.tools.own else None,
    )
    made = parts.maker.write(frame.story(), shape)
    notices = parts.summariser.notices(conversation, path[frame.previous.cut : epoch.cut])
    if left_out := made.digest.rules_left_out:
        notices.append(f"{left_out} older standing instructions were left out: they passed their share.")
    return replace(
        epoch,
        digest=made.digest.text,
        quoted=made.quoted,
        rules=made.rules,
        details=made.details,
        topics=made.topics,
        portuguese=frame.language == "pt",
        notices=tuple(notices),
    )
