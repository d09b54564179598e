"""When a call goes wrong: what a refusal says, what in the log is to blame, and what is safe to send instead."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import Any

from cerne.call.intake import without_known_erased
from cerne.call.services import Services
from cerne.dialects.request import Request
from cerne.lang.reasons import reason
from cerne.log.entries import Conversation, ConversationOwner, Entry, LearnedLimit
from cerne.log.messages import Message, traces
from cerne.log.report import ABOUT_CONTENT, Report
from cerne.plan.fit import SAFE_SHARE, Fit, inert
from cerne.plan.input import CallInput
from cerne.plan.profiles import Profile, profile_of
from cerne.plan.result import Plan
from cerne.text.wire import Json

STALE_THINKING = "bound to a different conversation"
SHRINK, MARGIN = 0.7, 0.9
LIMIT_SECONDS = 86_400  # then the window is tried again, since the server or the client's `max_tokens` may change

_TOO_LONG = re.compile(
    r"context[ _](?:length|window|size|limit)|(?:prompt|input) is too long|request_too_large"
    r"|input token count|maximum (?:prompt|model) length|input tokens exceed",
    re.IGNORECASE,
)
_STATED = re.compile(
    r"(?:maximum (?:context|prompt|model) length (?:is|of)|tokens >|context size \(|allowed \(|limit of) ?(\d{3,9})\b"
)
_ACCOUNT = re.compile(
    r"credit balance|insufficient[ _](?:credit|balance|funds|quota)|billing|usage limit|spend(?:ing)? limit"
    r"|api[ _-]?key|organization has been (?:disabled|restricted)|location is not supported|budget has been exceeded",
    re.IGNORECASE,
)
_SETTING = re.compile(
    r"(?:unsupported|unknown|unrecognized)[ _](?:parameter|request argument)|model_not_found|(?:invalid|valid) model"
    r"|\b(?:temperature|top_p|reasoning_effort|response_format|tool_choice)\b",
    re.IGNORECASE,
)


def is_about_account(error: str) -> bool:
    """Some providers answer an empty balance or a bad key with a 400. No other request would pass."""
    return bool(_ACCOUNT.search(error))


def is_about_content(status: int, error: str) -> bool:
    """Whether the messages may be at fault. An error that names the account or a setting clears them."""
    is_cleared = is_about_account(error) or (bool(_SETTING.search(error)) and not is_too_long(status, error))
    return status in ABOUT_CONTENT and not is_cleared


def is_too_long(status: int, error: str) -> bool:
    return status == 413 or bool(_TOO_LONG.search(error))


def lower_limit(report: Report, error: str, inputs: CallInput) -> LearnedLimit:
    """Well under what was refused, since Cerne's count may be off, and under the window if the provider names it."""
    stated = int(found[1]) if (found := _STATED.search(error)) else None
    budget = int(SHRINK * report.tokens_after)
    if stated:
        budget = min(budget, int(MARGIN * (stated - min(inputs.request.max_output, stated // 2))))
    return LearnedLimit(stated or report.tokens_after, max(budget, 1), inputs.at + LIMIT_SECONDS)


def apply_limit(inputs: CallInput, limit: LearnedLimit | None) -> CallInput:
    """The limit is a guess, so passing it is no error."""
    if limit is None or limit.until < inputs.at or limit.budget >= inputs.stated_budget:
        return inputs
    return replace(
        inputs,
        profile=replace(inputs.profile, window=min(inputs.profile.window, limit.window)),
        options=replace(inputs.options, budget=limit.budget, strict=False),
        notices=(*inputs.notices, reason("window_lowered", n=limit.budget)),
    )


def old_attachments(inputs: CallInput, shown: Iterable[Entry]) -> list[Entry]:
    """Those of earlier turns. A link that worked then may have expired."""
    start = inputs.question.position if inputs.question else 0
    return [e for e in shown if e.position < start and not (e.is_out or e.form.detached) and traces(e.message)]


def refused_before(inputs: CallInput, shown: Iterable[Entry]) -> list[Entry]:
    """Messages of earlier turns that the client has kept in its history."""
    start = inputs.question.position if inputs.question else 0
    return [entry for entry in shown if entry.position < start and entry.form.was_refused_once and not entry.is_out]


def added_by_log(plan: Plan) -> list[int]:
    """The numbers of the entries that went out although the client had not sent them."""
    own = {message.fingerprint for message in plan.inputs.request.messages}
    sent = (each.entry for each in plan.view.shown if each.message)
    return [entry.number for entry in sent if not entry.hidden and entry.fingerprint not in own]


def skip_refused(conversation: Conversation, head: Entry, inputs: CallInput) -> None:
    """What this request added stays in the log, and is not sent again unless the client sends it."""
    if not head.form.awaits_reply and any(entry.message.role == "assistant" for entry in head.children.values()):
        return  # it was accepted before
    sent = {message.fingerprint for message in inputs.request.messages}
    path = reversed(conversation.path_to(head))
    _skip(conversation, takewhile(lambda e: e.message.role in ("user", "tool") and e.fingerprint in sent, path))


def blame_history(conversation: Conversation, numbers: Iterable[int]) -> None:
    """The client's own request passed, so the fault is in these, which the log added: first, in what never passed."""
    added = [conversation.entries[number] for number in numbers]
    if not added or any(entry.is_out for entry in added):
        return  # its own call was refused meanwhile
    if unproven := [entry for entry in added if entry.form.awaits_reply]:
        _skip(conversation, unproven)
    else:
        conversation.state.pending = conversation.state.pending or "compact"


def undo(conversation: Conversation, remedy: str, numbers: Iterable[int]) -> None:
    """The remedy did not help, so these entries are not proven to be at fault."""
    for entry in (conversation.entries[number] for number in numbers):
        if remedy == "refused-dropped":
            _skip(conversation, [entry])
        elif remedy == "attachments-dropped":
            amend(conversation, entry, detached=False)


def clear_blame(conversation: Conversation, asked: Entry, shown: Iterable[Entry]) -> list[Entry]:
    """A request has passed. Returns its question, if that took the blame for another while it was under way."""
    for entry in shown if conversation.state.has_refused else ():
        if entry.form.was_refused_once and not entry.is_out:
            amend(conversation, conversation.entries[entry.number], was_refused_once=False)
    if not asked.form.awaits_reply:
        return []
    was_blamed = asked.is_skipped("refused")
    amend(conversation, asked, awaits_reply=False, skipped="" if was_blamed else asked.form.skipped)
    return [asked] if was_blamed else []


def amend(conversation: Conversation, entry: Entry, **changes: Any) -> None:
    """With a new form, by which the views that were made from the old one are known to be stale."""
    conversation.reform(entry, replace(entry.form, **changes))


def _skip(conversation: Conversation, entries: Iterable[Entry]) -> None:
    for entry in entries:
        amend(conversation, entry, skipped=reason("refused"))
        conversation.state.has_refused = True


def fallback(
    services: Services,
    body: Json,
    dialect: str | None,
    owner: ConversationOwner,
    budget: int | None,
    *,
    is_speech: bool = True,
) -> Json:
    """The original, made safe and to fit the window. Its thinking goes, unless the provider has only seen originals.

    It uses no store, since the store may be what failed. With `is_speech`, the last turn is a person's, who may say
    anew what was erased.
    """
    request = services.decoder.decode(body, dialect)
    profile = profile_of(request.model, services.settings.profiles)
    messages = [inert(message, request.dialect) for message in _unerased(services, request, owner, is_speech)]
    fit = Fit(messages, request.dialect)
    if not request.remote:
        fit.shed(_room(request, profile, budget or services.settings.context.budget))
    is_edited = bool(fit.edits) or messages != request.messages
    is_known = owner.session is not None and services.log.of_session(owner).is_untouched
    is_untouched = not is_edited and (is_known or not is_speech)
    strips = profile.binds_thinking and not is_untouched and any(message.thinking for message in request.messages)
    if not (is_edited or strips):
        return body
    return _encoded(request, _without_thinking(request, fit.fitted()) if strips else fit.fitted())


def without_erased(services: Services, body: Json, dialect: str, owner: ConversationOwner, *, is_speech: bool) -> Json:
    """For shadow mode, which changes nothing else. The same object if it holds nothing that was erased."""
    if services.eraser.loaded.of(owner) is None:
        return body
    request = services.decoder.decode(body, dialect)
    if (messages := _unerased(services, request, owner, is_speech)) == request.messages:
        return body
    is_bound = profile_of(request.model, services.settings.profiles).binds_thinking
    return _encoded(request, _without_thinking(request, messages) if is_bound else messages)


def _unerased(services: Services, request: Request, owner: ConversationOwner, is_speech: bool) -> list[Message]:
    if (marks := services.eraser.loaded.of(owner)) is None:
        return request.messages
    services.log.fingerprint(request.messages)
    return without_known_erased(request.messages, request.dialect, marks, is_speech=is_speech)


def _encoded(request: Request, messages: list[Message]) -> Json:
    edited = request.encode(messages)
    return request.dialect.with_breakpoints(edited, request.cache_mark) if request.cache_mark else edited


def _room(request: Request, profile: Profile, budget: int | None) -> float:
    """For the history. Where the window is a guess, a budget is the only size known to fit."""
    limit = budget if budget and profile.is_guessed else SAFE_SHARE * profile.input_room(request.max_output)
    return limit / profile.token_ratio - request.system_tokens - request.toolset.tokens


def _without_thinking(request: Request, messages: list[Message]) -> list[Message]:
    bare = [request.dialect.without_thinking(m) if m.thinking else m for m in messages]
    return [m for m in bare if m.role != "assistant" or m.text or m.calls or m.opaque]
