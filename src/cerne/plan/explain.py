"""The report of a call. Its items are worked out from the log, for a live call and a stored one alike."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cerne.dialects.base import Dialect
from cerne.lang.reasons import reason
from cerne.lang.texts import say
from cerne.log.entries import Entry
from cerne.log.epoch import Epoch, Fixed, Part
from cerne.log.matching import request_id
from cerne.log.messages import MESSAGE_OVERHEAD, Message
from cerne.log.offers import Need
from cerne.log.report import CATEGORIES, Basis, Fate, Item, Layer, Report, StoredCall
from cerne.plan.fit import is_forged
from cerne.plan.input import CallInput
from cerne.plan.rebuild import EARLIER
from cerne.plan.result import Plan
from cerne.plan.tools import SEARCH, own_tools, selection_tokens
from cerne.plan.view import Shown, View, size_of, view_of
from cerne.text import tokens
from cerne.text.redaction import ERASED
from cerne.text.values import clip

LABEL_LENGTH = 70
WORTH_A_MODEL = 4000  # tokens
_LAYERS: dict[str, Layer] = {"memory": "memory", "messages": "conversation"}


def describe(plan: Plan, conversation: str, hidden_round: int, continues: bool) -> StoredCall:
    inputs, view, epoch = plan.inputs, plan.view, plan.view.epoch
    request, fixed = inputs.request, inputs.fixed
    always = {"system": request.system_tokens, "instruction_files": fixed.tokens - fixed.system.tokens}
    mine = tuple(Part(tool.name, tool.tokens) for tool in own_tools(request.dialect, epoch.tools, fixed.skills))
    head = inputs.path[-1].number if inputs.path else None
    held = inputs.held_before if request.remote else None
    basis = Basis(head, epoch.id, fixed.id, inputs.ratio, mine, tuple(plan.retrieval.rejected), held)
    basis = replace(basis, asked=request_id(request.messages), continues=continues, tokens=plan.tokens)
    basis = _with_caching(replace(basis, held=_held(inputs), adds_marks=plan.quote.adds_marks), inputs)
    given = {name: getattr(inputs.options, name) for name in ("scope", "budget", "serve_tools", "coding_client")}
    given["has_model"] = inputs.has_model
    basis = replace(basis, options={name: value for name, value in given.items() if value})
    report = Report(
        id=inputs.id,
        conversation=conversation,
        at=inputs.options.now,
        model=request.model,
        dialect=request.dialect.name,
        workload=inputs.workload,
        budget=inputs.stated_budget,
        window=inputs.profile.window,
        before=_as_it_came(inputs),
        after=_scaled(always | dict(view.tokens) | {"tools": selection_tokens(inputs, epoch.tools)}, inputs.ratio),
        cached_tokens=int(_cached_tokens(plan, basis) * inputs.ratio),
        epoch=epoch.number,
        epoch_reason=plan.cause and plan.cause.why,
        intent=inputs.question.form.intent if inputs.question else None,
        notices=list(dict.fromkeys(_notices(plan))),
        hidden_round=hidden_round,
        shadow=inputs.options.shadow,
        explain=Explanation(inputs.path, epoch, fixed, basis, request.dialect, request.messages).items,
    )
    if report.over_budget:
        report.notices.append(reason("required_over_budget"))
    if inputs.options.fallback:
        mark_fallback(report, inputs, inputs.options.fallback)
    return StoredCall(report, basis)


def mark_fallback(report: Report, inputs: CallInput, cause: str) -> None:
    """The original went out, so nothing was saved, whatever had been planned."""
    report.before, report.after = _as_it_came(inputs), _as_it_came(inputs)
    report.outcome, report.fallback, report.notices = "fallback", cause, [reason(f"fallback_{cause}")]
    report.cached_tokens, report.epoch_reason = 0, None


def _as_it_came(inputs: CallInput) -> dict[str, int]:
    request = inputs.request
    sizes = Counter(system=request.system_tokens, tools=request.toolset.tokens)
    for message in request.messages:
        sizes["tool_results" if message.role == "tool" else "messages"] += message.tokens
    return _scaled(sizes, inputs.ratio)


def _held(inputs: CallInput) -> tuple[int, int]:
    if not inputs.request.remote:
        return 0, 0
    path, epoch = inputs.path[: inputs.held_before], inputs.previous
    own = sum(entry.message.tokens for entry in path if not (entry.hidden or entry.form.skipped))
    epoch = epoch if epoch.cut <= len(path) else Epoch()
    ours = view_of(path, epoch, inputs.request.dialect, known=inputs.cache.shown).total
    return int(own * inputs.ratio), int(ours * inputs.ratio)


def _with_caching(basis: Basis, inputs: CallInput) -> Basis:
    """What the provider's cache would make of the client's own request. A sliding window repeats only its prompt."""
    request, last, caching = inputs.request, inputs.last_call, inputs.caching
    opening = int((request.system_tokens + request.toolset.tokens) * inputs.ratio)
    appends = request.remote or not (basis.continues or inputs.sent_from)
    repeats = 0 if last and last.fixed != inputs.fixed.id else None if appends else opening
    cacheable = 0 if caching.uncached is None else int((request.tokens - caching.uncached) * inputs.ratio)
    cached = None if caching.uncached == 0 else cacheable
    return replace(basis, repeats=repeats, cacheable=cached, cache_seconds=caching.seconds)


def _scaled(sizes: Mapping[str, int], ratio: float) -> dict[str, int]:
    return {category: int(sizes.get(category, 0) * ratio) for category in CATEGORIES}


def _cached_tokens(plan: Plan, basis: Basis) -> int:
    inputs, tools = plan.inputs, plan.view.epoch.tools
    if inputs.is_cold or inputs.last_call is None or tools != inputs.previous.tools:
        return 0
    if inputs.caching.uncached != 0 and inputs.last_call.account and not inputs.last_call.account.cached:
        return 0  # nobody asked for the last call to be cached
    cached = inputs.fixed.tokens + selection_tokens(inputs, tools) if plan.cause else inputs.last_call.tokens
    if inputs.request.remote:
        reply = inputs.path[inputs.held_before - 1].message.tokens if inputs.held_before else 0
        cached = inputs.fixed.tokens + selection_tokens(inputs, tools) + int(basis.held[1] / inputs.ratio) - reply
    return cached if cached * inputs.ratio >= inputs.profile.cache_minimum else 0


def _left_to_a_model(plan: Plan) -> int:
    """The dialogue that a case could stand in for, if there is no model to keep one."""
    inputs, view = plan.inputs, plan.view
    if inputs.has_model or inputs.workload != "chat":
        return 0
    return int((view.history + view.epoch.memory_tokens) * inputs.ratio)


def _notices(plan: Plan) -> Iterator[str]:
    view = plan.view
    yield from (*plan.retrieval.notices, *view.epoch.notices, *plan.inputs.notices)
    question, last, clock = plan.inputs.question, plan.inputs.last_call, plan.inputs.clock
    if question and question.position and plan.inputs.path[question.position - 1].is_skipped("pasted"):
        yield reason("history_pasted")
    if clock and last and last.clock and last.clock[0] == clock[0] and last.clock[1] != clock[1]:
        yield reason("clock_in_system")
    if (size := _left_to_a_model(plan)) >= WORTH_A_MODEL:
        yield reason("case_would_save", n=size)
    if view.unanswered:
        yield reason("calls_without_result", n=view.unanswered)
    if plan.inputs.request.remote:
        yield reason("provider_holds_conversation")
    elif plan.inputs.options.serve_tools and plan.inputs.request.toolset.tools and not plan.inputs.serves_tools:
        yield reason("no_room_for_own_tools")
    if view.epoch.tools.loaded is not None and SEARCH not in view.epoch.tools.own:
        yield reason("tools_dropped")


def _from_log(item: Item) -> Item:
    """The client did not send it, so leaving it out saved nothing."""
    is_sent = item.fate in ("kept", "shortened")
    return (
        replace(item, tokens_before=0, fate="added", reason=reason("from_log"))
        if is_sent
        else replace(item, tokens_before=0)
    )


@dataclass(frozen=True)
class Explanation:
    path: list[Entry]
    epoch: Epoch
    fixed: Fixed
    basis: Basis
    dialect: Dialect
    asked: Sequence[Message] | None
    """The messages of the client's request, where that was kept."""

    def items(self) -> list[Item]:
        view = view_of(self.path, self.epoch, self.dialect, held_before=self.basis.held_before)
        rejected = [
            Item(
                each.category,
                _LAYERS.get(each.category, "retrieved"),
                "conditional",
                each.label,
                "rejected",
                each.reason,
                0,
                0,
            )
            for each in self.basis.rejected
        ]
        ratio, items = self.basis.ratio, [*self._fixed(), *self._tools(), *self._history(view), *rejected]
        return [replace(i, tokens_before=int(i.tokens_before * ratio), tokens=int(i.tokens * ratio)) for i in items]

    def _came_in(self) -> set[Entry]:
        """The entries that the client's request held. Of a message that was said twice, a window holds the later."""
        if self.asked is None:
            return {entry for entry in self.path if not entry.hidden}
        left, found = Counter(each.fingerprint for each in self.asked), set()
        erased = {each.body for each in self.asked if ERASED in each.full_text}
        for entry in (entry for entry in reversed(self.path) if not entry.hidden):
            if left[entry.fingerprint] > 0 or entry.message.body in erased:
                left[entry.fingerprint] -= 1
                found.add(entry)
        return found

    def _fixed(self) -> Iterator[Item]:
        for category, parts in (("system", [self.fixed.system]), ("instruction_files", self.fixed.files)):
            for part in parts:
                size, text = part.tokens, part.text
                yield Item(
                    category,
                    "fixed",
                    "required",
                    part.name,
                    "kept",
                    reason("always_sent"),
                    size * (category == "system"),
                    size,
                    None,
                    text,
                    text,
                )

    def _tools(self) -> Iterator[Item]:
        selection = self.epoch.tools
        out: tuple[Fate, str] = ("dropped", reason("tool_dropped"))
        out = ("deferred", reason("tool_deferred")) if SEARCH in selection.own else out
        why = reason("all_tools_sent") if selection.loaded is None else reason("tool_loaded")
        for tool in self.fixed.tools:
            fate: tuple[Fate, str] = ("kept", why) if selection.has(tool.name) else out
            size = tool.tokens * selection.has(tool.name)
            yield Item("tools", "retrieved", "conditional", tool.name, *fate, tool.tokens, size)
        for tool in self.basis.own_tools:
            yield Item("tools", "retrieved", "conditional", tool.name, "added", reason("cerne_answers"), 0, tool.tokens)

    def _history(self, view: View) -> Iterator[Item]:
        epoch, shown = self.epoch, {each.entry: each for each in view.shown}
        calls = {call.id: call.name for entry in self.path for call in entry.message.calls}
        question = next((entry for entry in reversed(self.path) if entry.opens_turn), None)
        came_in = self._came_in()
        if epoch.digest and not epoch.cut:
            yield self._digest(None)
        for entry in self.path:
            each = shown.get(entry)
            for note in each.offers if each else ():
                layer = _LAYERS.get(note.category, "retrieved")
                yield Item(
                    note.category, layer, note.need, note.label, "added", note.reason, 0, size_of(note), sent=note.text
                )
            if each or not entry.hidden:
                item = self._message(entry, each, view, calls, entry is question or entry.position in epoch.kept)
                yield item if entry in came_in or entry.hidden else _from_log(item)
            if epoch.digest and entry.position == epoch.cut - 1:
                yield self._digest(EARLIER + entry.handle)

    def _digest(self, handle: str | None) -> Item:
        """With no handle, it stands for nothing of this conversation."""
        text, why = self.epoch.digest, reason("digest_stands_for", n=self.epoch.cut)
        size = tokens.count(text) + MESSAGE_OVERHEAD
        if handle:
            return Item(
                "messages", "conversation", "required", reason("digest"), "added", why, 0, size, handle, sent=text
            )
        label, why = reason("case_label"), reason("case_returning")
        return Item("memory", "memory", "required", label, "added", why, 0, size, sent=text)

    def _message(self, entry: Entry, shown: Shown | None, view: View, calls: dict[str, str], is_required: bool) -> Item:
        message, is_result = entry.message, entry.message.role == "tool"
        fate, why = self._fate(entry, shown, view)
        if is_required and fate == "kept":
            is_asked = message.role == "user" and not message.is_lasting
            why = reason("newest_user_message") if is_asked else reason("outlives_digests")
        is_out = shown is None or fate == "dropped"
        need: Need = "discardable" if fate == "dropped" or why == reason("stale_result") else "conditional"
        name = reason("result_of", tool=calls.get(message.answers or "", say("a tool"))) if is_result else message.role
        return Item(
            category="tool_results" if is_result else "messages",
            layer="conversation",
            need="required" if is_required else need,
            label=name if is_result else f"{name}: {clip(message.full_text, LABEL_LENGTH)}",
            fate=fate,
            reason=why,
            tokens_before=0 if entry.hidden else message.tokens,
            tokens=0 if is_out or not shown else shown.tokens,
            handle=entry.handle,
            text="" if entry.hidden else message.full_text,
            sent="" if is_out or not shown else shown.text if is_result or fate == "shortened" else message.full_text,
        )

    def _fate(self, entry: Entry, shown: Shown | None, view: View) -> tuple[Fate, str]:
        edit = self.epoch.edit_at.get(entry.position)
        if entry.form.erased:
            return "dropped", reason("erased")
        if entry.form.skipped:
            return "dropped", entry.form.skipped
        if shown is None:
            is_held = self.basis.held_before is not None
            return ("dropped", reason("held_by_provider")) if is_held else ("digested", reason("digested"))
        if entry.position in view.orphans:
            return "dropped", reason("orphan_result")
        if edit:
            return "kept" if edit.note else "dropped" if edit.text is None else "shortened", edit.reason
        if entry.hidden:
            return "added", reason("hidden_round")
        if entry.message.thinking and entry.position < self.epoch.bare:
            return "shortened" if shown.message else "dropped", reason("thinking_dropped")
        if entry.form.detached or is_forged(entry.message):
            return "shortened", reason("detached" if entry.form.detached else "defused")
        if entry.form.pause:
            return "kept", reason("recent_after_pause")
        return ("kept", reason("recent_history")) if entry.form.text is None else ("shortened", entry.form.reason)
