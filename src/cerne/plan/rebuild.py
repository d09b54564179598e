"""Beginning an epoch: the plan, and the digest that it calls for."""

from dataclasses import replace

from cerne.lang.reasons import reason
from cerne.log.epoch import Epoch, ToolSelection
from cerne.plan.case import CaseText
from cerne.plan.causes import Cause
from cerne.plan.cut import CutPlan, Cutter
from cerne.plan.digest.maker import DigestOptions
from cerne.plan.digest.transcript import Spoken
from cerne.plan.elsewhere import said_before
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
        stands = cause is Cause.TOOLS and plan.epoch.cut == inputs.previous.cut and inputs.previous.id and not margin
        epoch = plan.epoch if stands else _with_digest(inputs, plan)
        view = inputs.view(epoch)
        excess = view.total + selection_tokens(inputs, epoch.tools) + reserve - inputs.room
        if excess <= 0:
            break
        margin = 2 * margin + excess + 20
    return view


def _with_digest(inputs: CallInput, plan: CutPlan) -> Epoch:
    """The case, and then all that it does not cover: what was said elsewhere, and here before the cut."""
    epoch, case = plan.epoch, inputs.case
    if case:
        epoch = replace(epoch, case_version=case.version, case_edition=case.edition, topics=case.topics())
    if not (epoch.cut or (case and case.knows_more)):
        return epoch.without_digest()
    story, written = _story_and_case(inputs, plan)
    shape = DigestOptions(
        room=plan.digest_room,
        most_room=plan.most_room,
        rule_room=int(min(MAX_RULE_ROOM, max(MIN_RULE_ROOM, RULE_SHARE * inputs.room))),
        wording=inputs.wording,
        cut=epoch.cut,
        kept=epoch.kept,
        is_agent=inputs.workload == "agent",
        zone=inputs.zone,
        now=inputs.options.now,
        handle=EARLIER + inputs.path[epoch.cut - 1].handle if epoch.cut else None,
        recall_tool=RECALL if RECALL in epoch.tools.own else None,
        case=written.text,
    )
    made = inputs.digester.write(story, shape)
    notices = [*(case.notices() if case else ()), *made.digest.notices]
    if written.left_out:
        notices.append(reason("case_past_room", n=written.left_out))
    return replace(
        epoch,
        digest=made.digest.text,
        quoted=made.quoted,
        quoted_turns=made.quoted_turns,
        lacks_replies=made.lacks_replies,
        notes_shown=written.shown,
        memory_tokens=made.memory_tokens if epoch.cut else made.digest.tokens,
        language=inputs.language,
        notices=tuple(notices),
    )


def _story_and_case(inputs: CallInput, plan: CutPlan) -> tuple[list[Spoken], CaseText]:
    """A case that does not fit at all stands in for nothing."""
    cut, case = plan.epoch.cut, inputs.case
    if case is None:
        return inputs.story(), CaseText()
    story = said_before(inputs, cut, trusts_case=True)
    quoted = (each.at or 0 for each in story if each.position < cut and not each.is_covered)
    written = case.write(inputs.language, int(CASE_SHARE[inputs.workload] * plan.most_room), min(quoted, default=None))
    is_missing = written.left_out and not written.text
    return said_before(inputs, cut, trusts_case=False) if is_missing else story, written
