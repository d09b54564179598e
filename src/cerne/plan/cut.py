"""Planning a new epoch: what is tidied away, where the digest ends, and what must be cut to fit."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property, partial

from cerne.lang.reasons import reason
from cerne.log.epoch import Edit, Epoch, ToolSelection
from cerne.plan.causes import MIN_WASTE, Cause, can_cut_at, covered_until, recent_starts
from cerne.plan.input import CallInput
from cerne.plan.prune import recall_hint
from cerne.plan.sizes import MAX_AGENT_DIGEST, PREAMBLE_SHARE, digest_share, high_water
from cerne.plan.stale import pending_edits, repeated_sentences
from cerne.plan.tools import RECALL, selection_tokens
from cerne.plan.view import show
from cerne.text import tokens
from cerne.text.values import shorten

TURN_SHARE, MAX_RECENT_SHARE = 0.12, 0.85  # of the free room: for each turn or step, and for all of them
SMALL_TURN = 450  # tokens; turns of this size always count as fitting
SQUEEZED_SHARE = 0.5  # what an agent's digest keeps of its share when the last steps are long
STRETCH = 1.25  # how far what an epoch keeps may pass its aim
CUT_RESULT_SHARE = 0.6
MIN_RESULT, MIN_DIGEST = 40, 400
OPPORTUNE_SHARE = 0.5
BRIEF_LENGTH = 1500  # characters; a first message this long sets the terms of the whole run
_WHOLE_DIGEST = (Cause.SCHEDULE, Cause.ASKED)  # these digest all but the last turns


@dataclass(frozen=True, slots=True)
class CutPlan:
    epoch: Epoch
    """Complete, apart from its digest."""
    digest_room: int
    most_room: int
    """What the digest may take for the case, the user's words and the actions, or to leave nothing out."""


@dataclass(frozen=True)
class Cutter:
    inputs: CallInput
    cause: Cause
    tools: ToolSelection
    """What is loaded whatever stays in view."""
    reserve: int
    """Tokens to leave free for what is retrieved."""

    def plan(self) -> CutPlan:
        if self._needs_digest():
            cut, edits = self._cut()
            saved = sum(self._sizes[at] - self._size(edit) for at, edit in edits.items())
            free, room = 0.8 * (self._free - self._weights.get(cut, 0) + saved), self._digest_room(cut)
        else:
            cut, edits = self._case_cut, {}
            free = self._free - self._weights.get(cut, 0)
            room = max(tokens.count(self.inputs.previous.digest), self._digest_share)
        if self.inputs.workload == "agent":
            room = most = min(room, MAX_AGENT_DIGEST)
        else:
            high = high_water(self.inputs.limit, self._free) - self._weights.get(cut, 0)
            most = room if self.cause is Cause.ASKED else max(room, high)
        return CutPlan(self._epoch(cut, edits), int(min(room, free)), int(min(most, free)))

    def _digest_room(self, cut: int) -> float:
        previous, staying = self.inputs.previous, self._weights.get(cut, 0)
        if self.inputs.workload == "agent":
            squeezed = SQUEEZED_SHARE * self._digest_share
        else:  # long last turns soon pass, so they take from the room to grow before they take from the digest
            squeezed = min(self._digest_share, STRETCH * self._low - staying)
        room = max(self._low - staying, squeezed)
        if self.cause is Cause.ASKED:  # whoever asks for a digest wants less, however much would fit
            replaced = tokens.count(previous.digest) + self._weights.get(previous.cut, 0) - staying
            room = min(room, replaced / 2)
        return max(room, self._least_digest)

    def _needs_digest(self) -> bool:
        if self.cause in _WHOLE_DIGEST:
            return True
        previous = self.inputs.previous
        size = self._weights.get(previous.cut, 0) + tokens.count(previous.digest)
        if not self.inputs.settings.context.digest:
            return size > self._free
        if self.cause in (Cause.TARGET, Cause.DIGEST_PAYS):
            return size > STRETCH * self._low
        # Where the cache is lost anyway, room is made early rather than at a price a few calls later.
        is_opportune = self.cause is not Cause.PAYS and self.inputs.last_call is not None and self._is_bounded
        return size > (OPPORTUNE_SHARE if is_opportune else 1) * min(self.inputs.target, self._free)

    @property
    def _is_bounded(self) -> bool:
        """Whether the history is bound to be cut. A chat seldom reaches a limit that nobody set."""
        return self.inputs.workload == "agent" or self.inputs.is_sized

    def _cut(self) -> tuple[int, dict[int, Edit]]:
        inputs, weights = self.inputs, self._weights
        starts = recent_starts(inputs)
        recent = next((start for start in starts if weights[start] <= self._recent_room), None)
        if recent is None:
            return self._cut_last_step(starts[-1]) if starts else (inputs.previous.cut, {})
        if self.cause in _WHOLE_DIGEST:
            return recent, {}
        opens = (lambda at: inputs.path[at].opens_turn) if inputs.workload == "chat" else partial(can_cut_at, inputs)
        places = (at for at in range(self._case_cut, recent) if weights[at] <= self._low - self._digest_share)
        cut = next(filter(opens, places), recent)
        if inputs.limit < inputs.target and self.cause is Cause.TARGET:  # only what the log adds is too much
            own = next(filter(opens, range(inputs.sent_from, self._case_cut, -1)), self._case_cut)
            cut = min(cut, own)
        return cut, {}

    def _cut_last_step(self, start: int) -> tuple[int, dict[int, Edit]]:
        """The model is about to answer these results, so they stay if any cut of them can."""
        inputs, weight = self.inputs, self._weights[start]
        if weight <= self._beside_digest:
            return start, {}
        results = [
            e for e in inputs.path[start:] if e.message.role == "tool" and inputs.request.dialect.holds_text(e.message)
        ]
        results.sort(key=lambda entry: self._sizes[entry.position])
        others = weight - sum(self._sizes[entry.position] for entry in results)
        room = max(CUT_RESULT_SHARE * self._free, (others + 0.9 * self._free) / 2) - others
        edits = {}
        for left, entry in zip(range(len(results), 0, -1), results, strict=True):
            size, share = self._sizes[entry.position], max(int(room / left), MIN_RESULT)
            if size > share:
                source = entry.message.text if entry.form.cut else entry.form.text or entry.message.text
                text = shorten(source, share - entry.message.opaque_tokens, recall_hint(inputs, entry))
                edits[entry.position] = Edit(entry.position, reason("cut_for_budget"), text)
            room -= min(size, share)
        smallest = others + sum(
            self._size(edits[e.position]) if e.position in edits else self._sizes[e.position] for e in results
        )
        return (start, edits) if smallest <= self._free or not weight else (len(inputs.path), {})

    def _epoch(self, cut: int, cuts: dict[int, Edit]) -> Epoch:
        inputs, previous = self.inputs, self.inputs.previous
        edits = {at: edit for at, edit in (self._draft.edit_at | cuts).items() if at >= cut}
        if cut > previous.cut:  # the digest has counted the repeats before the cut
            tidied = pending_edits(replace(inputs, previous=replace(previous, cut=cut)))
            edits = {at: edit for at, edit in edits.items() if edit.text is not None} | tidied | cuts
        preamble = {at: edit for at, edit in self._preamble.items() if at < cut}
        kept = tuple(sorted({*preamble, *(position for position in inputs.required if position < cut)}))
        called = {call.name for entry in inputs.path[cut:] for call in entry.message.calls}
        return replace(
            self._draft,
            id=f"{inputs.id}.{zlib.crc32(repr((self.cause, self.tools, self.reserve)).encode()):x}",
            cut=cut,
            kept=kept,
            edits=tuple(sorted((edits | preamble).values(), key=lambda edit: edit.position)),
            digested_at=inputs.question.position if cut > previous.cut and inputs.question else previous.digested_at,
            tools=self._selection(called, bool(cut or cuts or any(edit.text for edit in edits.values()))),
        )

    def _selection(self, called: set[str], leaves_out: bool) -> ToolSelection:
        tools = self._with_recall if leaves_out else self.tools
        if tools.loaded is None:
            return tools
        wanted = called.union(tools.loaded)
        return replace(
            tools, loaded=tuple(tool.name for tool in self.inputs.request.toolset.tools if tool.name in wanted)
        )

    @cached_property
    def _case_cut(self) -> int:
        """Where the case's cover ends, if the case is in view anyway or is much shorter than what it covers."""
        inputs, case, start = self.inputs, self.inputs.case, self.inputs.previous.cut
        if case is None or inputs.workload != "chat" or not inputs.settings.context.digest:
            return start
        end = covered_until(inputs)
        if end == start or inputs.previous.notes_shown:
            return end
        covered = sum(self._sizes[entry.position] for entry in inputs.path[start:end] if inputs.is_covered(entry))
        size = tokens.count(case.write(inputs.language, inputs.limit, None).text)
        return end if covered - size >= MIN_WASTE else start

    @cached_property
    def _with_recall(self) -> ToolSelection:
        has_it = RECALL in self.tools.own or not self.inputs.serves_tools
        return self.tools if has_it else replace(self.tools, own=(RECALL, *self.tools.own))

    @cached_property
    def _draft(self) -> Epoch:
        """The previous epoch with every free edit made, and no notes."""
        inputs, previous = self.inputs, self.inputs.previous
        edits = {at: edit for at, edit in previous.edit_at.items() if at >= previous.cut and edit.text is not None}
        for entry in inputs.path[previous.cut :]:
            if entry.form.loaded_tokens:  # from here on, the request itself says which tools are loaded
                edits[entry.position] = Edit(entry.position, reason("tools_now_loaded"), ", ".join(entry.form.tools))
        return replace(
            previous,
            id="draft",
            number=previous.number + 1,
            start=len(inputs.path),
            edits=tuple((edits | repeated_sentences(inputs) | pending_edits(inputs)).values()),
            bare=len(inputs.path) if inputs.profile.binds_thinking else previous.bare,
            offers=(),
            offers_at=-1,
            notices=(),
        )

    @cached_property
    def _preamble(self) -> dict[int, Edit]:
        """What stays of the opening messages: an agent's brief, and instruction files that a client put there."""
        edits, room = {}, PREAMBLE_SHARE * self.inputs.room
        for entry in self.inputs.opening or self.inputs.path[:3]:
            if entry.message.role != "user" or entry.is_out:
                break
            own = len(entry.message.text) - len(entry.message.client_text)  # a client's summary of its past counts too
            is_brief = self.inputs.workload == "agent" and own > BRIEF_LENGTH
            text = entry.message.text if is_brief else entry.message.client_text
            if text and entry.position not in self.inputs.required and (room := room - tokens.count(text)) > 0:
                why = reason("agent_opening_brief") if is_brief else reason("only_client_instructions")
                edits[entry.position] = Edit(entry.position, why, text)
        return edits

    @cached_property
    def _sizes(self) -> dict[int, int]:
        inputs = self.inputs
        positions = (*inputs.required, *range(inputs.previous.cut, len(inputs.path)))
        return {at: show(inputs.path[at], self._draft, inputs.request.dialect).tokens for at in positions}

    def _size(self, edit: Edit) -> int:
        return show(
            self.inputs.path[edit.position], replace(self._draft, edits=(edit,)), self.inputs.request.dialect
        ).tokens

    @cached_property
    def _weights(self) -> dict[int, int]:
        """For each position, what keeping everything from there on costs, with the tools that it keeps loaded."""
        inputs, total, weights = self.inputs, 0, {}
        unloaded = {tool.name: tool.tokens for tool in inputs.request.toolset.tools if not self.tools.has(tool.name)}
        for position in range(len(inputs.path) - 1, inputs.previous.cut - 1, -1):
            total += 0 if position in inputs.required else self._sizes[position]
            total += sum(unloaded.pop(call.name, 0) for call in inputs.path[position].message.calls)
            weights[position] = total
        return weights

    @cached_property
    def _free(self) -> int:
        """The room left by everything that must be sent."""
        inputs = self.inputs
        required = sum(self._sizes[at] for at in inputs.required) + sum(map(self._size, self._preamble.values()))
        return inputs.room - selection_tokens(inputs, self._with_recall) - self.reserve - required

    @cached_property
    def _recent_room(self) -> float:
        """The last turns fit if they leave room to grow. Otherwise every call would begin an epoch."""
        keep = self.inputs.settings.context.keep_turns
        most = min(MAX_RECENT_SHARE * self._free, self._beside_digest)
        return min(most, keep * max(TURN_SHARE * self._free, SMALL_TURN))

    @property
    def _beside_digest(self) -> float:
        """A digest needs its heading and a line or two."""
        return self._free - min(200, 0.2 * self._free)

    @cached_property
    def _low(self) -> float:
        return self.inputs.low_water(self.inputs.limit, self._free)

    @cached_property
    def _digest_share(self) -> int:
        return int(max(digest_share(self.inputs.workload, self._low), self._least_digest))

    @property
    def _least_digest(self) -> float:
        return min(MIN_DIGEST, self._free / 3)
