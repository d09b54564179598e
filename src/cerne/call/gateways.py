"""Reading the webhooks of WhatsApp's Cloud API, Evolution API and Chatwoot's agent bot. Nothing else knows them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from cerne.log.entries import RUNNING_SESSION

_CLOUD_WORDS = (
    *("text.body", "button.text", "interactive.button_reply.title", "interactive.list_reply.title"),
    *("image.caption", "video.caption", "document.caption", "audio.transcript"),
)
_BAILEYS_WORDS = (
    *("conversation", "extendedTextMessage.text", "speechToText", "listResponseMessage.title"),
    *("buttonsResponseMessage.selectedDisplayText", "templateButtonReplyMessage.selectedDisplayText"),
    *("interactiveResponseMessage.body.text", "imageMessage.caption", "videoMessage.caption"),
    "documentMessage.caption",
)
_BAILEYS_ENVELOPES = ("ephemeralMessage", "viewOnceMessageV2", "documentWithCaptionMessage", "editedMessage")


@dataclass(frozen=True, slots=True)
class Event:
    user: str
    """The customer, whoever wrote. Empty if only the message that it edits can tell."""
    side: Literal["customer", "person", "bot", ""] = ""
    """Who wrote. Empty if it is no message."""
    text: str = ""
    id: str = ""
    at: float | None = None
    speaker: str = ""
    is_forwarded: bool = False
    quoted: str = ""
    quoted_id: str = ""
    edits: str = ""
    """The id of the message that it rewrites."""
    session: str = RUNNING_SESSION
    status: str = ""
    """Of Chatwoot's conversation, as of `status_at`."""
    status_at: float = 0

    def marked(self, quoted: str = "", edited: str = "") -> str:
        """The text, with what the customer did not write in tags, which `own_words` leaves out."""
        text = tagged("forwarded", self.text) if self.is_forwarded else self.text
        return "\n".join(filter(None, [tagged("edit_of", edited), tagged("quoted", self.quoted or quoted), text]))


def tagged(tag: str, text: str) -> str:
    return f"<{tag}>{text.replace('</', '< /')}</{tag}>" if text else ""


def events_in(value: Any, key: str = "") -> list[Event]:
    """At any depth, since workflows wrap a body in their own. Receipts, groups and synced histories give none."""
    match value:
        case {"event": str(), "conversation": dict(conversation), "message_type": _}:
            return [_chatwoot_message(value, _chatwoot_conversation(conversation))]
        case {"event": str(), "meta": dict(), "status": str()}:
            return [_chatwoot_conversation(value)]
        case {"event": str(event), "data": data}:
            return events_in(data) if event in ("messages.upsert", "messages.edited") else []
        case {"key": dict(), "editedMessage": dict()}:
            return [_baileys_edit(value)]
        case {"key": dict(), "message": dict()}:
            return list(_baileys(value))
        case {"type": str(kind)} if key in ("messages", "message_echoes"):
            return [] if kind in ("reaction", "revoke") else [_cloud(value, is_echo=key == "message_echoes")]
        case dict():
            return [event for name, each in value.items() for event in events_in(each, name)]
    return [event for each in value for event in events_in(each, key)] if isinstance(value, list) else []


def _cloud(message: Any, *, is_echo: bool) -> Event:
    """An echo is what someone at the shop sent from the WhatsApp Business app."""
    content = _get(message, "edit.message") or message
    return Event(
        user=_text(message, "to", "to_user_id") if is_echo else _text(message, "from", "from_user_id"),
        side="person" if is_echo else "customer",
        text=_text(content, *_CLOUD_WORDS),
        id=_text(message, "id"),
        at=_number(message, "timestamp"),
        is_forwarded=bool(_get(content, "context.forwarded", "context.frequently_forwarded")),
        quoted_id=_text(content, "context.id"),
        edits=_text(message, "edit.original_message_id"),
    )


def _baileys(data: Any) -> Iterator[Event]:
    message, chat = _opened(data["message"]), _text(data, "key.remoteJid")
    if change := _get(message, "protocolMessage"):
        yield _baileys_edit(change)
    elif not (chat.endswith(("@g.us", "@broadcast", "@newsletter")) or _get(message, "reactionMessage")):
        known_as = _text(data, "key.remoteJidAlt", "key.senderPn") if chat.endswith("@lid") else ""
        context = next(filter(None, (_get(each, "contextInfo") for each in [*message.values(), data])), None)
        yield Event(
            user=(known_as or chat).removesuffix("@s.whatsapp.net"),
            side="person" if _get(data, "key.fromMe") else "customer",
            text=_text(message, *_BAILEYS_WORDS).removeprefix("[audio] "),
            id=_text(data, "key.id"),
            at=_number(data, "messageTimestamp"),
            is_forwarded=bool(_get(context, "isForwarded")),
            quoted=_text(_opened(_get(context, "quotedMessage")), *_BAILEYS_WORDS),
            quoted_id=_text(context, "stanzaId"),
        )


def _baileys_edit(change: Any) -> Event:
    """Its key is as the editor sees it, so a customer's edit names the shop's chat. Only the id can be trusted."""
    text, id = _text(_opened(_get(change, "editedMessage")), *_BAILEYS_WORDS), _text(change, "key.id")
    return Event("", "customer", text, id, edits=id)


def _opened(message: Any) -> dict[str, Any]:
    while inner := _get(message, *(f"{each}.message" for each in _BAILEYS_ENVELOPES)):
        message = inner
    return message if isinstance(message, dict) else {}


def _chatwoot_conversation(conversation: Any) -> Event:
    """A phone number names the user only where WhatsApp vouches for it. In a web form, anyone can type one."""
    is_vouched = _get(conversation, "channel") == "Channel::Whatsapp"
    phone = _text(conversation, "contact_inbox.source_id") if is_vouched else ""
    contact = _text(conversation, "meta.sender.id")
    return Event(
        user=phone or (contact and f"chatwoot-{contact}"),
        session=f"chatwoot-{_text(conversation, 'id')}",
        speaker=_text(conversation, "meta.assignee.name"),
        status=_text(conversation, "status"),
        status_at=_number(conversation, "updated_at") or 0,
    )


def _chatwoot_message(message: Any, event: Event) -> Event:
    """A transcript, an edit and a tap in the web widget all come as updates of a message."""
    id, is_update = _text(message, "id"), message["event"] == "message_updated"
    if _get(message, "private", "content_attributes.deleted"):
        return event
    event = replace(event, id=id, at=_number(message, "id"), quoted_id=_text(message, "content_attributes.in_reply_to"))
    if tapped := _text(message, "content_attributes.submitted_values.0.title"):
        return replace(event, side="customer", text=tapped, id=f"{id}:tap")
    text = _text(message, "content", "attachments.0.transcribed_text")
    if message["message_type"] == "incoming":
        return replace(event, side="customer", text=text, edits=id if is_update else "")
    if is_update:
        return event
    is_typed = _get(message, "sender.type") == "user" or _get(message, "content_attributes.external_echo")
    if is_typed and not _get(message, "additional_attributes.campaign_id"):
        return replace(event, side="person", text=text, speaker=_text(message, "sender.name"))
    return replace(event, side="bot", text=text)


def _get(value: Any, *paths: str) -> Any:
    """What is at the first of these dotted paths that holds something."""
    for path in paths:
        found = value
        for step in path.split("."):
            found = {"0": found[0]} if found and isinstance(found, list) else found
            found = found.get(step) if isinstance(found, dict) else None
        if found:
            return found
    return None


def _text(value: Any, *paths: str) -> str:
    found = _get(value, *paths)
    return str(found).strip() if type(found) in (str, int, float) else ""


def _number(value: Any, path: str) -> float | None:
    found = _text(value, path)[:30]
    return float(found) if found.replace(".", "", 1).isdecimal() else None
