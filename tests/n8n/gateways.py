"""Stand-ins for WhatsApp's Cloud API, Evolution API 2 and Chatwoot 4: what they post, and what they accept.

Evolution's follows its Baileys service and webhook controller; Chatwoot's, its agent-bot listener, its message and
conversation presenters, and the endpoints that a bot's token may call; the Cloud API's, Meta's webhook reference.
Each hands its webhooks to `deliver`, and puts what the customer would see in `outbox`.
"""

import itertools
import queue
import time

from fastapi import FastAPI, Header, HTTPException

SHOP, TOKEN = "5541300000000", "gateway-token"
_numbers = itertools.count(1000)


class Gateway:
    def __init__(self, phone, deliver=None):
        self.phone, self.user, self.deliver = phone, phone, deliver
        self.outbox, self.app, self.last = queue.Queue(), FastAPI(), None

    def repeat(self):
        """Deliver the customer's last message again."""
        self.deliver(self.last)

    def _from_customer(self, body):
        self.last = body
        self.deliver(body)

    def _show(self, text):
        if not 0 < len(text.encode("utf-16-le")) <= 2 * 4096:
            raise HTTPException(400, "WhatsApp takes 1 to 4,096 characters.")
        self.outbox.put(text)


def _require(condition, status):
    if not condition:
        raise HTTPException(status)


class Cloud(Gateway):
    def __init__(self, phone, deliver=None):
        super().__init__(phone, deliver)
        self.sent = {}

        @self.app.post("/messages")
        def send(message: dict):
            _require(message["messaging_product"] == "whatsapp" and message["to"] == self.phone, 400)
            self.sent[message["text"]["body"]] = id = f"wamid.{next(_numbers)}"
            self._show(message["text"]["body"])
            return {"messages": [{"id": id}]}

    def _body(self, field, kind, content, **more):
        number = next(_numbers)
        message = {"from": self.phone, "id": f"wamid.{number}", "timestamp": str(1_800_000_000 + number), "type": kind}
        value = {"messaging_product": "whatsapp", field: [message | {kind: content} | more]}
        return message["id"], {"object": "whatsapp_business_account", "entry": [{"changes": [{"value": value}]}]}

    def send(self, kind, content, **more):
        id, body = self._body("messages", kind, content, **more)
        self._from_customer(body)
        return id

    def write(self, text, **more):
        return self.send("text", {"body": text}, **more)

    def tap(self, title):
        self.send("interactive", {"type": "list_reply", "list_reply": {"id": "row-2", "title": title}})

    def caption(self, text):
        self.send("image", {"id": "77", "mime_type": "image/jpeg", "caption": text})

    def speak(self, text):
        self.send("audio", {"id": "78", "voice": True, "transcript": text})

    def edit(self, id, text):
        self.send("edit", {"original_message_id": id, "message": {"type": "text", "text": {"body": text}}})

    def quote(self, id, _, text):
        self.write(text, context={"from": SHOP, "id": id})

    def forward(self, text):
        self.write(text, context={"forwarded": True})

    def person_writes(self, text):
        self.deliver(self._body("message_echoes", "text", {"body": text}, **{"from": SHOP, "to": self.phone})[1])

    def give_back(self):
        self.person_writes("#bot")


class Evolution(Gateway):
    def __init__(self, phone, deliver=None):
        super().__init__(phone, deliver)
        self.sent = {}

        @self.app.post("/message/sendText/{instance}", status_code=201)
        def send(instance: str, message: dict, apikey: str = Header("")):
            _require(apikey == TOKEN, 401)
            _require(instance == "Loja Sul", 404)
            _require(message.keys() == {"number", "text"} and message["number"] == self.phone, 400)
            data = self.data({"conversation": message["text"]}, is_mine=True)
            self.sent[message["text"]] = data["key"]["id"]
            for event in ("send.message", "messages.upsert"):  # some versions report their own as a new message
                self.deliver(self.body(event, data))
            self._show(message["text"])
            return data

    def body(self, event, data):
        return {
            "event": event,
            "instance": "Loja Sul",
            "data": data,
            "sender": f"{SHOP}@s.whatsapp.net",
            "apikey": TOKEN,
        }

    def data(self, message, *, is_mine=False, context=None, **key):
        number = next(_numbers)
        return {
            "key": {"remoteJid": f"{self.phone}@s.whatsapp.net", "fromMe": is_mine, "id": f"3EB0{number}", **key},
            "pushName": "Você" if is_mine else "Maria",
            "message": message | {"messageContextInfo": {"deviceListMetadataVersion": 2}},
            "contextInfo": context,
            "messageType": next(iter(message)),
            "messageTimestamp": 1_800_000_000 + number,
        }

    def send(self, message, **more):
        self._from_customer(self.body("messages.upsert", data := self.data(message, **more)))
        return data["key"]["id"]

    def write(self, text, **more):
        return self.send({"conversation": text}, **more)

    def tap(self, title):
        self.send({"listResponseMessage": {"title": title, "singleSelectReply": {"selectedRowId": "row-2"}}})

    def caption(self, text):
        self.send({"imageMessage": {"mimetype": "image/jpeg", "caption": text}})

    def speak(self, text):
        self.send({"audioMessage": {"ptt": True}, "speechToText": f"[audio] {text}"})

    def edit(self, id, text):
        """The key is as the customer's phone sees it."""
        key = {"remoteJid": f"{SHOP}@s.whatsapp.net", "fromMe": True, "id": id}
        change = {"key": key, "type": "MESSAGE_EDIT", "editedMessage": {"conversation": text}}
        self._from_customer(self.body("messages.edited", change))

    def quote(self, id, quoted, text):
        self.write(text, context={"stanzaId": id, "quotedMessage": {"conversation": quoted}})

    def forward(self, text):
        self.write(text, context={"isForwarded": True, "forwardingScore": 1})

    def person_writes(self, text):
        self.deliver(self.body("messages.upsert", self.data({"conversation": text}, is_mine=True)))

    def give_back(self):
        self.person_writes("#bot")


class Chatwoot(Gateway):
    """One conversation. A bot hears of every message in it, whoever wrote it and whatever the status."""

    PERSON, BOT = {"id": 3, "name": "Carla", "type": "user"}, {"id": 1, "name": "Cerne", "type": "agent_bot"}

    def __init__(self, phone, deliver=None):
        super().__init__(phone, deliver)
        self.status, self.channel, self.notes, self.sent = "pending", "Channel::Whatsapp", queue.Queue(), {}
        self.contact = {"id": 41, "name": "Maria", "phone_number": f"+{phone}"}
        path = "/api/v1/accounts/1/conversations/7"

        @self.app.post(f"{path}/messages")
        def create(message: dict, token: str = Header("", alias="api_access_token")):
            _require(token == TOKEN, 401)
            _require(message["message_type"] == "outgoing", 422)
            text, is_private = message["content"], message["private"]
            self.deliver(body := self.message(text, "outgoing", self.BOT, private=is_private))
            self.sent[text] = body["id"]
            (self.notes.put if is_private else self._show)(text)
            return {"id": body["id"]}

        @self.app.post(f"{path}/toggle_status")
        def toggle(change: dict, token: str = Header("", alias="api_access_token")):
            _require(token == TOKEN, 401)
            self.set_status(change["status"])
            return {"payload": {"success": True, "current_status": self.status}}

    def conversation(self):
        return {
            "id": 7,
            "channel": self.channel,
            "contact_inbox": {"source_id": self.phone},
            "status": self.status,
            "messages": [{"content": "the last one, again", "message_type": 0}],
            "meta": {"sender": self.contact | {"type": "contact"}, "assignee": None},
            "updated_at": time.time(),
        }

    def message(self, text, kind="incoming", sender=None, **more):
        return {
            "event": "message_created",
            "id": next(_numbers),
            "account": {"id": 1},
            "content": text,
            "content_attributes": {},
            "message_type": kind,
            "private": False,
            "sender": sender or self.contact,
            "conversation": self.conversation(),
            **more,
        }

    def set_status(self, status):
        if status != self.status:
            self.status = status
            named = {"open": ["conversation_opened"], "resolved": ["conversation_resolved"]}.get(status, [])
            for event in [*named, "conversation_status_changed", "conversation_updated"]:
                self.deliver(self.conversation() | {"event": event})

    def write(self, text, **more):
        if self.status == "resolved":
            self.set_status("pending")
        self._from_customer(self.message(text, **more))
        return self.last["id"]

    def tap(self, title):
        """Chatwoot turns a tap on WhatsApp into its title."""
        self.write(title)

    def caption(self, text):
        self.write(text, attachments=[{"file_type": "image"}])

    def speak(self, text):
        id = self.write(None, attachments=[{"file_type": "audio", "transcribed_text": ""}])
        self.write(None, id=id, event="message_updated", attachments=[{"file_type": "audio", "transcribed_text": text}])

    def edit(self, id, text):
        self.write(text, id=id, event="message_updated")

    def quote(self, id, _, text):
        self.write(text, content_attributes={"in_reply_to": id})

    def person_writes(self, text, **more):
        """It changes no status, and its receipt comes as an update."""
        self.deliver(body := self.message(text, "outgoing", self.PERSON, **more))
        self.deliver(body | {"event": "message_updated", "conversation": self.conversation()})

    def give_back(self):
        self.set_status("pending")
