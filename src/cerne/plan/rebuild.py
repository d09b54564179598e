"""Beginning an epoch: the plan, and a digest of the case and of all that was said since, here or elsewhere."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import merge

from cerne.lang.reasons import reason
from cerne.log.episode import Episode
from cerne.log.epoch import Epoch, ToolSelection
from cerne.log.offers import Offer
from cerne.plan import earlier as sessions
from cerne.plan.case import PREFIX, CaseInput, CaseText
from cerne.plan.causes import Cause
from cerne.plan.cut import CutPlan, Cutter
from cerne.plan.digest.maker import DigestOptions
from cerne.plan.digest.transcript import Spoken
from cerne.plan.input import LOG_TOKENS, CallInput
from cerne.plan.tools import RECALL, selection_tokens
from cerne.plan.view import View
from cerne.text import tokens
from cerne.text.blocks import block

NEWEST_TURNS = 2000  # no digest holds more
AGENT_TURNS = 20
"""An agent's earlier sessions are mostly tool traffic, so only their last words come along."""
NEWS_SHARE = 0.25  # of the room


def said_before(inputs: CallInput, cut: int, *, trusts_case: bool) -> list[Spoken]:
    """This conversation, with what was said elsewhere before the first message that stays in view, by time."""
    case, own = inputs.case, inputs.story() if cut else []
    if case is None:
        return own
    earlier = [] if inputs.writes_code else _said_elsewhere(inputs, case, cut)
    if trusts_case:
        earlier = [turn for turn in earlier if not case.covers_turn(turn, can_recall=inputs.serves_tools)]
    if trusts_case and inputs.workload == "chat":  # an agent goes on from exact edits and results, which no case holds
        own = [replace(each, is_covered=inputs.is_covered(inputs.path[each.position])) for each in own]
    before, after = [each for each in own if each.position < cut], [each for each in own if each.position >= cut]
    arrived = {each.position: inputs.path[each.position].at for each in before}
    merged = merge(_spoken(inputs, earlier), before, key=lambda each: arrived.get(each.position, each.at or 0))
    return [*merged, *after]


def _said_elsewhere(inputs: CallInput, case: CaseInput, cut: int) -> list[Episode]:
    first = case.first_turn_in(inputs.path[cut:])
    return [turn for turn in case.outside(0) if first is None or turn.turn < first]


def _earlier_sessions(inputs: CallInput, cut: int, room: int) -> sessions.Earlier:
    """Where the last one stopped is of no more use once this one has a past of its own."""
    if not (inputs.case and inputs.writes_code):
        return sessions.Earlier()
    opens = not (cut or any(entry.form.is_summary for entry in inputs.path))
    return sessions.quoted(inputs, inputs.case, _said_elsewhere(inputs, inputs.case, cut), room, opens=opens)


def news(inputs: CallInput, view: View) -> Offer | None:
    """What was said elsewhere since. Where the provider holds the history no epoch can begin, so the case comes too."""
    if (case := inputs.case) is None or not case.knows_more:
        return None
    told = [tuple(map(int, offer.key.split(":")[1:])) for offer in view.offers if offer.key.startswith(PREFIX)]
    told = [each for each in told if len(each) == 2]
    has_digest = bool(inputs.previous.id) or not inputs.request.remote
    editions = {edition for edition, _ in told} | ({inputs.previous.case_edition} if has_digest else set())
    needs_case = inputs.request.remote and case.edition not in editions
    first = case.first_turn_in(inputs.path[view.epoch.cut :]) if has_digest else 0
    after = max([first or 0, *(turn for _, turn in told)])
    turns = case.outside(after) if first is not None else []
    if not (turns or needs_case):
        return None
    text = _news_text(inputs, case, [t for t in turns if after or t.id not in case.covered], needs_case)
    key = f"{PREFIX}{case.edition}:{turns[-1].turn if turns else after}"
    return Offer(key, "memory", text, reason("case_label"), reason("case_returning")) if text else None


def _news_text(inputs: CallInput, case: CaseInput, turns: Sequence[Episode], needs_case: bool) -> str:
    room = int(min(LOG_TOKENS, inputs.limit, NEWS_SHARE * inputs.room))
    written = case.write(inputs.language, room // 2, 0) if needs_case else CaseText()
    if inputs.writes_code:
        quoted = sessions.quoted(inputs, case, turns, room // 2, opens=False)
        text = "\n".join(filter(None, [written.text, quoted.text]))
        return block("case", text) if text else ""
    shape = DigestOptions(room, room, room // 8, inputs.wording, 0, zone=inputs.zone, now=inputs.options.now)
    said = inputs.digester.transcript(_spoken(inputs, turns), replace(shape, case=written.text))
    text = "\n".join(filter(None, [written.text, *([inputs.wording.meanwhile, *said] if said else [])]))
    return block("case", text) if text else ""


def _spoken(inputs: CallInput, turns: Sequence[Episode]) -> list[Spoken]:
    if inputs.workload == "agent":
        turns = [turn for turn in turns if turn.role in ("user", "assistant")][-AGENT_TURNS:]
    return [Spoken.of(turn) for turn in sorted(turns[-NEWEST_TURNS:], key=lambda turn: turn.at)]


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
    share = CASE_SHARE["agent"] if epoch.cut else CASE_SHARE["chat"]  # with no cut, nothing else needs the room
    earlier = _earlier_sessions(inputs, epoch.cut, int(share * (plan.most_room - tokens.count(written.text))))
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
        case="\n".join(filter(None, [written.text, earlier.text])),
    )
    made = inputs.digester.write(story, shape)
    notices = [*(case.notices() if case else ()), *made.digest.notices]
    if written.left_out:
        notices.append(reason("case_past_room", n=written.left_out))
    return replace(
        epoch,
        digest=made.digest.text,
        quoted=made.quoted,
        quoted_turns=(*made.quoted_turns, *earlier.turns),
        lacks_replies=made.lacks_replies,
        notes_shown=written.shown,
        memory_tokens=made.memory_tokens + tokens.count(earlier.text) if epoch.cut else made.digest.tokens,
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
    dated_from = 0 if inputs.writes_code else min(quoted, default=None)  # other sessions are quoted apart
    written = case.write(inputs.language, int(CASE_SHARE[inputs.workload] * plan.most_room), dated_from)
    is_missing = written.left_out and not written.text
    return said_before(inputs, cut, trusts_case=False) if is_missing else story, written
