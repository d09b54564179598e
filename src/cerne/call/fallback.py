"""What is safe to send when Cerne itself has failed. It uses no store."""

from cerne.call.services import Services
from cerne.dialects.request import Request
from cerne.log.entries import ConversationOwner
from cerne.log.messages import Message
from cerne.plan.fit import SAFE_SHARE, Fit, inert
from cerne.plan.profiles import Profile, profile_of
from cerne.text.wire import Json


def fallback(services: Services, body: Json, dialect: str | None, owner: ConversationOwner, budget: int | None) -> Json:
    """The original, made safe and to fit the window. Its thinking goes, unless the provider has only seen originals."""
    request = services.decoder.decode(body, dialect)
    profile = profile_of(request.model, services.settings.profiles)
    messages = [inert(message, request.dialect) for message in request.messages]
    fit = Fit(messages, request.dialect)
    if not request.remote:
        fit.shed(_room(request, profile, budget or services.settings.context.budget))
    is_edited = bool(fit.edits) or messages != request.messages
    is_untouched = not is_edited and owner.session is not None and services.log.of_session(owner).is_untouched
    strips = profile.binds_thinking and not is_untouched and any(message.thinking for message in request.messages)
    if not (is_edited or strips):
        return body
    edited = request.encode(_without_thinking(request, fit.fitted()) if strips else fit.fitted())
    return request.dialect.with_breakpoints(edited, request.cache_mark) if request.cache_mark else edited


def _room(request: Request, profile: Profile, budget: int | None) -> float:
    """For the history. Where the window is a guess, a budget is the only size known to fit."""
    limit = budget if budget and profile.is_guessed else SAFE_SHARE * profile.input_room(request.max_output)
    return limit / profile.token_ratio - request.system_tokens - request.toolset.tokens


def _without_thinking(request: Request, messages: list[Message]) -> list[Message]:
    bare = [request.dialect.without_thinking(m) if m.thinking else m for m in messages]
    return [m for m in bare if m.role != "assistant" or m.text or m.calls or m.opaque]
