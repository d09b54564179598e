"""When an epoch may begin. An edit costs the provider's cache, so each needs one of these causes."""

from enum import StrEnum, auto
from itertools import islice

from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.plan.account import may_rewrite
from cerne.plan.input import CallInput
from cerne.plan.sizes import digest_share
from cerne.plan.stale import removable
from cerne.plan.view import View, size_of
from cerne.text import tokens

MIN_WASTE = 1000  # tokens
TIDY_HORIZON, DIGEST_HORIZON = 20, 7  # calls
CHARACTERS_PER_TOKEN = 4
NEAR_SHARE = 0.6
MIN_GAIN_SHARE = 0.25


class Cause(StrEnum):
    BUDGET = auto()
    TARGET = auto()
    SCHEDULE = auto()
    ASKED = auto()
    ERASURE = auto()
    WITHDRAWN = auto()
    TOOLS = auto()
    FIRST = auto()
    COLD = auto()
    PAYS = auto()
    DIGEST_PAYS = auto()
    THINKING = auto()
    COMPACTION = auto()
    CASE_PAYS = auto()
    CASE_CHANGED = auto()

    @property
    def why(self) -> str:
        return reason(f"epoch_{self}")


def is_optional(cause: Cause | None, inputs: CallInput) -> bool:
    """Whether it is there to save money, so that the account must pay for it. What the log adds is always capped."""
    is_own_target = cause is Cause.TARGET and inputs.limit == inputs.target
    return is_own_target or cause in (Cause.COLD, Cause.PAYS, Cause.DIGEST_PAYS, Cause.CASE_PAYS)


def history_cause(inputs: CallInput, view: View, fresh: list[Entry]) -> Cause | None:
    """What the history itself gives as a cause, if anything."""
    context = inputs.settings.context
    if inputs.case and inputs.last_call and inputs.case.edition != view.epoch.case_edition:
        return Cause.CASE_CHANGED
    if context.digest and _is_due(inputs, context.digest_every):
        return Cause.SCHEDULE
    if context.digest and _is_past_target(inputs, view):
        return Cause.TARGET
    if inputs.is_cold:
        return Cause.COLD if inputs.last_call else Cause.FIRST
    if context.digest and _case_pays(inputs, view):
        return Cause.CASE_PAYS
    if context.digest and _digest_pays(inputs, view):
        return Cause.DIGEST_PAYS
    return Cause.PAYS if any(entry.form.key for entry in fresh) and _pays(inputs, view) else None


def recent_starts(inputs: CallInput) -> list[int]:
    """Where the last K turns begin, then the last K - 1, and so on. An agent's one long turn is counted in steps."""
    keep, start, path = inputs.settings.context.keep_turns, inputs.previous.cut, inputs.path
    turns = [entry.position for entry in islice(inputs.turns(start), keep)]
    steps = (position for position in range(len(path) - 1, start - 1, -1) if can_cut_at(inputs, position))
    last_steps = list(islice(steps, keep))[::-1]
    if inputs.workload == "agent":
        return last_steps
    began_earlier = [start] if len(turns) < keep else []
    return [*began_earlier, *turns[::-1], *(step for step in last_steps if not turns or step > turns[0])]


def can_cut_at(inputs: CallInput, position: int) -> bool:
    """A call goes or stays with its results, and with the reply that a provider's own tool finishes in."""
    message = inputs.path[position].message
    return message.role in ("user", "assistant") and not inputs.request.dialect.continues(message)


def _is_due(inputs: CallInput, every: int | None) -> bool:
    if every is None:
        return False
    since = sum(1 for _ in inputs.turns(inputs.previous.digested_at))
    return since > every and min(recent_starts(inputs), default=0) > inputs.previous.cut


def _is_past_target(inputs: CallInput, view: View) -> bool:
    """And enough of it is older than the last turns, or every call would begin an epoch and gain nothing."""
    if view.total <= inputs.limit:
        return False
    if is_optional(Cause.TARGET, inputs) and not may_rewrite(inputs, inputs.low_water(inputs.limit, inputs.room)):
        return False
    recent = min(recent_starts(inputs), default=0)
    older = sum(s.tokens for s in view.shown if s.entry.position < recent and s.entry.position not in inputs.required)
    notes = sum(map(size_of, view.offers))
    return view.total - _required_tokens(inputs, view) > inputs.limit and older + notes >= MIN_GAIN_SHARE * inputs.limit


def _pays(inputs: CallInput, view: View) -> bool:
    edits = removable(inputs).difference(inputs.previous.edit_at)
    if not edits:
        return False
    removed = sum(each.tokens for each in view.shown if each.entry.position in edits)
    first = min(edits)
    staying = sum(each.tokens for each in view.shown if each.entry.position > first) - removed
    return _is_repaid(inputs, removed, staying, TIDY_HORIZON)


def _digest_pays(inputs: CallInput, view: View) -> bool:
    """Unlike tidying, a digest loses detail, so it must be near anyway and be repaid soon."""
    limit = min(inputs.target, inputs.room)
    if view.total < NEAR_SHARE * limit or inputs.is_priced:  # such a target is itself where a digest pays
        return False
    last_step = (
        max(recent_starts(inputs), default=0) if inputs.workload == "agent" else min(recent_starts(inputs), default=0)
    )
    loose = [each for each in view.shown if each.entry.position not in inputs.required]
    recent = sum(each.tokens for each in loose if each.entry.position >= last_step)
    low = inputs.low_water(inputs.target, inputs.room)
    staying = int(max(low, recent + digest_share(inputs.workload, low)))
    history = view.history - _required_tokens(inputs, view)  # notes are gathered again, so they save nothing
    return history > 2 * staying and _is_repaid(inputs, history - staying, staying, DIGEST_HORIZON)


def _case_pays(inputs: CallInput, view: View) -> bool:
    """Whether a newer case stands in for enough of the dialogue to repay the cache."""
    case = inputs.case
    if case is None or case.version == view.epoch.case_version or inputs.workload != "chat":
        return False
    end, size = covered_until(inputs), tokens.count(case.write(inputs.language, inputs.limit, None).text)
    quoted = (turn for turn in case.outside(0) if turn.id not in case.covered)
    staying = size + sum(len(turn.text) for turn in quoted) // CHARACTERS_PER_TOKEN
    staying += sum(s.tokens for s in view.shown if s.entry.position >= end or _is_left_quoted(inputs, s.entry))
    return _is_repaid(inputs, view.total - staying, staying, TIDY_HORIZON)


def covered_until(inputs: CallInput) -> int:
    """The start of the last turn before which the case has read, leaving the last few turns whole."""
    start, recent = inputs.previous.cut, min(recent_starts(inputs), default=0)
    last = next((at for at in range(recent - 1, start - 1, -1) if inputs.is_covered(inputs.path[at])), start - 1)
    return next((at for at in range(last + 1, start, -1) if inputs.path[at].opens_turn), start)


def _is_left_quoted(inputs: CallInput, entry: Entry) -> bool:
    return not (entry.is_tool_traffic or inputs.is_covered(entry))


def _required_tokens(inputs: CallInput, view: View) -> int:
    return sum(each.tokens for each in view.shown if each.entry.position in inputs.required)


def _is_repaid(inputs: CallInput, removed: int, staying: int, horizon: int) -> bool:
    """Removing D cached tokens ahead of S that stay is repaid after (write - read) / read × S / D calls."""
    repaid_after = inputs.caching.rewrite * staying / max(removed, 1)
    # A conversation is likely to last about as long again as it already has.
    calls = min(inputs.last_call.calls if inputs.last_call else 0, horizon)
    return removed >= MIN_WASTE and repaid_after <= calls and may_rewrite(inputs, staying)
