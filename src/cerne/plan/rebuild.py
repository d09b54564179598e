"""Beginning an epoch: the plan, and the digest that it calls for."""

from collections.abc import Iterator
from dataclasses import replace

from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.log.epoch import Epoch, ToolSelection
from cerne.plan.case import CaseInput
from cerne.plan.causes import Cause
from cerne.plan.cut import CutPlan, Cutter
from cerne.plan.digest.maker import DigestOptions
from cerne.plan.input import CallInput
from cerne.plan.own_tools import RECALL
from cerne.plan.tools import selection_tokens
from cerne.plan.view import View

EARLIER = "to-"
"""A handle with this prefix stands for everything up to and including its message."""
RULE_SHARE, MIN_RULE_ROOM, MAX_RULE_ROOM = 0.12, 100, 2000
CASE_SHARE = {"chat": 0.85, "agent": 0.4}  # of the digest's room
ATTEMPTS = 5


def rebuild(inputs: CallInput, cause: Cause, tools: ToolSelection, reserve: int) -> View:
    """The plan works from estimates, so a view that still does not fit is planned again with less room."""
    margin = 0
    for _ in range(ATTEMPTS):
        plan = Cutter(inputs, cause, tools, reserve + margin).plan()
        stands = not plan.epoch.cut or (cause is Cause.TOOLS and plan.epoch.cut == inputs.previous.cut and not margin)
        epoch = plan.epoch if stands else _with_digest(inputs, plan)
        view = inputs.view(epoch)
        excess = view.total + selection_tokens(inputs, epoch.tools) + reserve - inputs.room
        if excess <= 0:
            break
        margin = 2 * margin + excess + 20
    return view


def _with_digest(inputs: CallInput, plan: CutPlan) -> Epoch:
    epoch, path = plan.epoch, inputs.path
    case, text = inputs.case or CaseInput(), _case_text(inputs, plan.digest_room)
    covered = {e.position for e in path[: case.covers] if e.id not in case.quoted} if text else set()
    shape = DigestOptions(
        room=plan.digest_room,
        rule_room=int(min(MAX_RULE_ROOM, max(MIN_RULE_ROOM, RULE_SHARE * inputs.room))),
        wording=inputs.wording,
        cut=epoch.cut,
        kept=epoch.kept,
        is_agent=inputs.workload == "agent",
        zone=inputs.zone,
        handle=EARLIER + path[epoch.cut - 1].handle,
        recall_tool=RECALL if RECALL in epoch.tools.own else None,
        case=text,
        case_covers=case.covers,
        # An agent goes on from exact edits and results, which no summary holds.
        covered=covered if inputs.workload == "chat" else frozenset(),
    )
    made = inputs.digester.write(inputs.story(), shape)
    notices = list(_case_notices(inputs, path[case.covers if text else 0 : epoch.cut]))
    if left_out := made.digest.rules_left_out:
        notices.append(reason("rules_past_share", n=left_out))
    return replace(
        epoch,
        digest=made.digest.text,
        quoted=made.quoted,
        rules=made.rules,
        details=made.details,
        topics=made.topics,
        portuguese=inputs.language == "pt",
        case=case.key if text else "",
        case_covers=case.covers,
        notices=tuple(notices),
    )


def _case_text(inputs: CallInput, room: int) -> str:
    return inputs.case.write(inputs.language, int(CASE_SHARE[inputs.workload] * room)) if inputs.case else ""


def _case_notices(inputs: CallInput, uncovered: list[Entry]) -> Iterator[str]:
    if inputs.case is None:
        return
    yield from inputs.case.notices
    if missing := sum(not entry.hidden for entry in uncovered):
        yield reason("case_behind", n=missing)
