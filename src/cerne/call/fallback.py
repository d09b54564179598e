"""What is safe to send when Cerne itself has failed."""

from cerne.call.services import Services
from cerne.log.tree import ConversationOwner
from cerne.plan.profiles import profile_of
from cerne.wire import Json


def fallback(services: Services, body: Json, dialect: str | None, owner: ConversationOwner) -> Json:
    """The original, less its thinking unless this process knows that the provider has only seen originals."""
    if not profile_of(str(body.get("model")), services.settings.profiles).binds_thinking:
        return body
    request = services.decoder.decode(body, dialect)
    is_untouched = owner.session is not None and services.log.of_session(owner).is_untouched
    if is_untouched or not any(message.thinking for message in request.messages):
        return body
    bare = [request.dialect.without_thinking(m) if m.thinking else m for m in request.messages]
    stripped = request.encode([m for m in bare if m.role != "assistant" or m.text or m.calls or m.opaque])
    return request.dialect.with_breakpoints(stripped, request.cache_mark) if request.cache_mark else stripped
