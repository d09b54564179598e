"""A prepared call, and what can happen to it next."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from cerne.call import keeping, run
from cerne.call.answers import OwnToolResult, OwnTools
from cerne.call.intake import Intake
from cerne.call.overlap import copied_questions, copy_behind_finished, copy_to_main_line
from cerne.call.refusals import (
    STALE_THINKING,
    added_by_log,
    blame_history,
    clear_blame,
    fallback,
    is_about_account,
    is_about_content,
    is_too_long,
    lower_limit,
    old_attachments,
    refused_before,
    skip_refused,
    undo,
)
from cerne.call.run import Prepared
from cerne.call.services import Services
from cerne.dialects.base import Dialect
from cerne.errors import InputError, StoreError, UpstreamError
from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.log.matching import sample_of
from cerne.log.messages import Message, Usage
from cerne.log.report import ABOUT_CONTENT, Report
from cerne.plan.explain import mark_fallback
from cerne.plan.input import Options
from cerne.text.wire import Json

MIN_CALIBRATION_TOKENS = 200
MAX_RATIO = 2.0  # beyond this, the usage counts something else, such as a provider's own tools


class Turn:
    def __init__(self, services: Services, prepared: Prepared, remedies: tuple[str, ...] = ()) -> None:
        self._services, self._prepared = services, prepared
        self._conversation, self._inputs = prepared.loaded.conversation, prepared.plan.inputs
        self._intake = prepared.loaded.intake
        self.request: Json = prepared.body
        """In the caller's dialect, ready to send."""
        self.changed: bool = prepared.changed
        """False if the request is the caller's own, so that its original bytes can be sent."""
        self.report: Report = prepared.record.report
        self.dialect: Dialect = prepared.plan.inputs.request.dialect
        self.own_tools: frozenset[str] = frozenset(prepared.plan.view.epoch.tools.own)
        """The tools in the request that Cerne answers, through `follow` and `record`."""
        self._suspects: list[int] = []
        self._left: list[str] = []
        self.remedies = remedies
        """What `recover` has tried for this call, in order."""

    def record(self, response: Any, *, shown: Any = None) -> None:
        """Log the model's reply. `shown` is the response as the client saw it, if that differs."""
        response, shown = _plain(response), shown and _plain(shown)
        reply, usage = self.dialect.reply(response), self.dialect.usage(response)
        seen = self.dialect.reply(shown) if shown else reply
        if shown and reply.calls and all(call.name in self.own_tools for call in reply.calls):
            reply = seen  # the rounds ran out, and the client was told so
        seen = replace(seen, calls=tuple(call for call in seen.calls if call.name not in self.own_tools))
        self._services.log.fingerprint([seen])
        reply.fingerprint = seen.fingerprint
        answers = self._answers(reply)
        ids = (shown["id"], response["id"]) if shown and shown.get("id") != response.get("id") else None
        self._accept()
        self._update(lambda head: self._add_reply(head, reply, answers, ids), usage)

    def follow(self, response: Any) -> "Turn":
        """Answer a reply that calls only Cerne's tools, and prepare the next round."""
        response, number = _plain(response), self._intake.hidden_round + 1
        reply, limit = self.dialect.reply(response), self._services.settings.tools.max_rounds
        if not reply.calls or any(call.name not in self.own_tools for call in reply.calls):
            raise InputError("`follow` takes a reply that calls only Cerne's tools. Give any other to `record`.")
        self._accept()
        self._update(lambda head: [], self.dialect.usage(response))
        if number > limit:
            raise UpstreamError(f"The model kept calling Cerne's tools for {limit} rounds, and did not answer.")
        self._services.log.fingerprint([reply])
        answers = self._answers(reply, is_last=number == limit)

        def add(head: Entry) -> Intake:
            asked = self._conversation.next_entry(head, reply, self._inputs.at, hidden=True)
            new = [asked, *self._answer_entries(asked, answers)]
            return Intake(new[-1], new, continues=self._intake.continues, hidden_round=number)

        return self._again(add)

    def without_thinking(self) -> "Turn":
        """The same call with all its thinking gone for good, for when the provider has refused some."""
        return self._again(lambda head: replace(self._retry("", head), thinking_from=head.position + 1))

    def refuse(self, status: int, error: str = "") -> None:
        """Say that the provider answered with this error status. If it refused the content, later calls omit that."""

        def blame(head: Entry) -> None:
            skip_refused(self._conversation, head, self._inputs)
            if self._remedy(status, error) == "window-lowered":  # for a caller who prepares again
                self._lower_window(error)

        self._refused(status, error, blame)

    def recover(self, status: int, error: str) -> "Turn | None":
        """Like `refuse`, but returns another request for the same call, while there is one that might pass."""
        remedy = self._remedy(status, error)
        if remedy is None:
            self._refused(status, error, lambda head: skip_refused(self._conversation, head, self._inputs))
            return None
        self._refused(status, error, lambda head: self._lower_window(error) if remedy == "window-lowered" else None)
        if remedy == "original":
            return self._original()
        turn = self.without_thinking() if remedy == "thinking-dropped" else self._again(partial(self._retry, remedy))
        turn.remedies = (*self.remedies, remedy)
        return turn

    def _remedy(self, status: int, error: str) -> str | None:
        inputs, is_long = self._inputs, is_too_long(status, error)
        if status not in ABOUT_CONTENT or is_about_account(error):
            return None
        if self.report.shadow or self.report.fallback or not self._prepared.generation:
            return None
        is_stale = STALE_THINKING in error
        can_edit = not (inputs.request.remote or is_stale)
        worth_trying = {
            "thinking-dropped": is_stale and self.changed,
            "window-lowered": can_edit and is_long and len(self._prepared.plan.view.messages) > 1,
            "attachments-dropped": can_edit and not is_long and bool(old_attachments(inputs, self._shown)),
            "refused-dropped": can_edit and not is_long and bool(refused_before(inputs, self._shown)),
            "original": self.changed and not (is_long and inputs.request.tokens >= self._prepared.plan.tokens),
        }
        return next((name for name, is_worth in worth_trying.items() if is_worth and name not in self.remedies), None)

    def _lower_window(self, error: str) -> None:
        self._conversation.state.limits[self.report.model] = lower_limit(self.report, error, self._inputs)

    @property
    def _shown(self) -> list[Entry]:
        return [each.entry for each in self._prepared.plan.view.shown]

    def _retry(self, remedy: str, head: Entry) -> Intake:
        dead = old_attachments(self._inputs, self._shown) if remedy == "attachments-dropped" else []
        twice = refused_before(self._inputs, self._shown) if remedy == "refused-dropped" else []
        entries = self._conversation.entries
        forms = {e.number: replace(entries[e.number].form, detached=True) for e in dead}
        forms |= {e.number: replace(entries[e.number].form, skipped=reason("refused_twice")) for e in twice}
        gone = [entry.id for entry in twice]
        intake = replace(self._intake, head=head, new=(), prompt_sample=None, forms=forms, abandoned=gone, restored=())
        unbinds = forms and self._inputs.profile.binds_thinking
        return replace(intake, thinking_from=head.position + 1) if unbinds else intake

    def _original(self) -> "Turn":
        request, options = self._inputs.request, replace(self._inputs.options, fallback="refused")
        turn = self._again(
            lambda head: Intake(head.anchor.resume or head.anchor, continues=self._intake.continues), options
        )
        self._services.eraser.loaded.refresh(self._conversation.owner)
        body = fallback(self._services, request.body, self.dialect.name, self._conversation.owner, options.budget)
        turn.request, turn.changed, turn.own_tools = body, body is not request.body, frozenset()
        turn._suspects = added_by_log(self._prepared.plan)
        if turn.changed:
            turn.sent_instead(body)
        return turn

    def _refused(self, status: int, error: str, blame: Callable[[Entry], None]) -> None:
        def change(head: Entry) -> list[Entry]:
            if status in ABOUT_CONTENT:
                undo(self._conversation, self.remedies[-1] if self.remedies else "", self._intake.forms)
            if is_about_content(status, error):
                blame(head)
            return []

        self.report.outcome, self.report.status = "refused", status
        self._update(change)

    def fail(self) -> None:
        """Say that no whole answer came: the connection or the stream broke."""
        self.report.outcome = "failed"
        self._update(lambda head: [])

    def fall_back(self, cause: str) -> None:
        """Say that the original was sent instead: Cerne missed a "deadline", or met an "error"."""
        mark_fallback(self.report, self._inputs, cause)
        self._unsend()

    def sent_instead(self, body: Json) -> None:
        """Say that the original went out like this, since it had to be made safe or to fit."""
        services, conversation = self._services, self._conversation

        def work() -> None:
            if self._head():
                with services.log.saving(conversation) as connection:
                    keeping.keep_instead(services, connection, conversation, self.report.id, self.dialect, body)

        services.log.change(conversation, work)

    def discard(self) -> None:
        """Say that this request was not sent after all."""
        self.report.outcome = "failed"
        self._unsend()

    def _unsend(self) -> None:
        def unsend(head: Entry) -> list[Entry]:
            head.form.sent = None
            self._conversation.touched.add(head)
            return []

        self._update(unsend)

    def _accept(self) -> None:
        report = self.report
        report.outcome, report.status = "fallback" if report.fallback else "shadow" if report.shadow else "sent", 200

    def _head(self) -> Entry | None:
        """None if the conversation was erased in the meantime."""
        head, generation = self._intake.head, self._prepared.generation
        is_there = generation is not None and generation == self._conversation.generation
        return self._conversation.entries[head.number] if head and is_there else None

    def _again(self, add: Callable[[Entry], Intake], options: Options | None = None) -> "Turn":
        def intake() -> Intake:
            if (head := self._head()) is None:
                raise StoreError("The conversation was erased while this call was under way.")
            taken, asked = add(head), head.anchor
            if not asked.is_skipped("refused"):
                return taken
            # It took the blame for another call meanwhile, but this one cannot go without its own question.
            forms = {**taken.forms, asked.number: replace(asked.form, skipped="")}
            return replace(taken, forms=forms, restored=[] if taken.new else [asked])

        request, options = self._inputs.request, options or self._inputs.options
        prepared = run.run(self._services, self._conversation, request, options, intake)
        return Turn(self._services, prepared, self.remedies)

    def _update(self, change: Callable[[Entry], list[Entry]], usage: Usage | None = None) -> None:
        """`change` returns the entries that the case should get."""
        usage = None if usage == Usage() else usage  # the provider reported none
        self.report.usage = usage or self.report.usage

        def work() -> None:
            if (head := self._head()) is None:
                return
            said = change(head)
            refused = [entry.id for entry in self._conversation.touched if entry.is_skipped("refused")]
            self._calibrate(usage)
            with run.saving(self._services, self._conversation, self._inputs, said) as connection:
                self._services.calls.save_outcome(connection, self._prepared.record, self._conversation)
                run.take_back(self._services, self._conversation, [*refused, *self._left])

        self._services.log.change(self._conversation, work)

    def _answers(self, reply: Message, is_last: bool = False) -> list[OwnToolResult]:
        calls = [call for call in reply.calls if call.name in self.own_tools]
        if not calls:
            return []
        loaded, epoch = self._prepared.loaded, self._prepared.plan.view.epoch
        answering = OwnTools(
            self._services, loaded.left_out, self._inputs, epoch, loaded.case, self._conversation.state.is_delegated
        )
        answers = [answering.answer(call, is_last=is_last) for call in calls]
        self._services.log.fingerprint(answer.message for answer in answers)
        return answers

    def _add_reply(
        self, head: Entry, reply: Message, answers: list[OwnToolResult], ids: tuple[str, str] | None
    ) -> list[Entry]:
        conversation, prompt_sample = self._conversation, sample_of(self._inputs.request.system)
        said = clear_blame(conversation, head.anchor, self._shown)
        blame_history(conversation, self._suspects)
        if not (reply.text.strip() or reply.calls or reply.opaque):
            return said
        newest = conversation.head_for(prompt_sample) or head
        has_moved = newest is not head.anchor and newest is not head
        if end := self._behind_others(head, newest if has_moved else None, reply, prompt_sample):
            if reply.calls:  # where the request with their results will look for them
                self._attach_reply(head, reply, answers, ids)
            self._left, copies = copied_questions(conversation, head, end)
            head, has_moved, said = end, False, [*said, *copies]
        entry, is_known = self._attach_reply(head, reply, answers, ids)
        self._prepared.record.reply = entry.number
        conversation.move_head(newest if has_moved else entry, prompt_sample, entry if entry.ends_turn else None)
        return said if is_known else [*said, entry]

    def _behind_others(
        self, head: Entry, newest: Entry | None, reply: Message, prompt_sample: list[int]
    ) -> Entry | None:
        """Where the reply goes, if the user wrote again meanwhile."""
        conversation, options = self._conversation, self._inputs.options
        if self._intake.continues or (newest and newest.form.is_aside and not reply.calls):
            return newest and copy_to_main_line(conversation, head, newest)
        if reply.calls or options.session is None or run.sends_all(self._services, options):
            return None
        return copy_behind_finished(conversation, head, conversation.answered_for(prompt_sample))

    def _attach_reply(
        self, head: Entry, reply: Message, answers: list[OwnToolResult], ids: tuple[str, str] | None
    ) -> tuple[Entry, bool]:
        """Its entry, and whether the log had it already."""
        conversation = self._conversation
        is_known = reply.fingerprint in conversation.after(head)
        entry = (
            conversation.after(head)[reply.fingerprint]
            if is_known
            else conversation.append(head, reply, self._inputs.at)
        )
        if not is_known:
            entry.form.overrides_client, entry.form.response_ids = bool(answers or self._intake.hidden_round), ids
            for answer in self._answer_entries(entry, answers):
                conversation.attach(answer)
        return entry, is_known

    def _answer_entries(self, head: Entry, answers: list[OwnToolResult]) -> list[Entry]:
        entries = []
        for answer in answers:
            head = self._conversation.next_entry(head, answer.message, self._inputs.at, hidden=True)
            head.form = copy.deepcopy(answer.form)
            entries.append(head)
        return entries

    def _calibrate(self, usage: Usage | None) -> None:
        """Other vendors' tokenisers count more. Fewer is not trusted: a budget is a hard limit."""
        inputs, estimate = self._inputs, self._prepared.record.basis.tokens
        if usage and estimate >= MIN_CALIBRATION_TOKENS and self.report.outcome == "sent" and not inputs.request.remote:
            ratio = usage.input / estimate
            if 0.5 <= ratio <= MAX_RATIO:
                self._conversation.state.token_ratios[inputs.request.model] = max(1.0, round(ratio + 0.005, 2))


def _plain(response: Any) -> Json:
    if hasattr(response, "model_dump"):
        response = response.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    if not isinstance(response, dict):
        raise InputError(f"A response must be a dict or an SDK's response object, not {type(response).__name__}.")
    return response
