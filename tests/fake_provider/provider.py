"""The provider itself: it checks a request, asks the script for a reply, and bills it."""

import json
import threading
from collections import deque
from contextlib import contextmanager

from .anthropic_api import Messages
from .cache import Cache
from .gemini_api import Gemini
from .openai_api import Chat, Responses
from .script import Received, Refusal, Reply, ToolCall, require
from .server import Server


class FakeProvider:
    def __init__(self, model=None, *, window=None, trust_signatures=False, keep=None):
        """`trust_signatures` accepts thinking that another provider signed. `keep` bounds `requests`."""
        self.model = model or (lambda request: "ok")
        self.window = window
        self.trust_signatures = trust_signatures
        self.now = 1_800_000_000.0
        self.requests = [] if keep is None else deque(maxlen=keep)
        self.cache = Cache()
        self.apis = {
            "chat": Chat(self),
            "responses": Responses(self),
            "anthropic": Messages(self),
            "gemini": Gemini(self),
        }
        self.url = self.openai_url = None
        self._script = deque()
        self._number = 0
        self._lock = threading.Lock()

    def script(self, *replies):
        """Queue replies: each a text, a ToolCall, a Reply, or a function from the request to one of those."""
        self._script.extend(replies)
        return self

    def respond(self, dialect, body):
        raw = json.dumps(body).encode()
        request = Received(dialect, json.loads(raw), raw)
        self.requests.append(request)
        self.answer(request)
        return json.loads(json.dumps(request.response))

    @contextmanager
    def serving(self, port=0):
        server = Server(self, port)
        self.url = f"http://127.0.0.1:{server.server_port}"
        self.openai_url = f"{self.url}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield self
        finally:
            server.stop()

    def answer(self, request):
        """Fill in the request's response and return the scripted reply, or raise a Refusal."""
        try:
            return self._answer(request)
        except Refusal as refusal:
            request.status, request.response = refusal.status, refusal.body(request.dialect)
            raise

    def read(self, dialect, body, headers):
        require(isinstance(body, dict), "The body must be a JSON object.")
        require(isinstance(body.get("model"), str), "model: Field required")
        with self._lock:
            return self.apis[dialect].read(body, headers)

    def _answer(self, request):
        api, body = self.apis[request.dialect], request.body
        prompt = self.read(request.dialect, body, request.headers)
        size = sum(prompt.sizes)
        require(not self.window or size <= self.window, f"prompt is too long: {size} tokens > {self.window} maximum")
        request.texts, request.last_text, request.tools = prompt.texts, prompt.last_text, prompt.tools
        reply = self._next_reply(request)
        if reply.status != 200:
            raise Refusal(reply.text or "A scripted failure.", reply.status, reply.headers)
        with self._lock:
            self._number += 1
            request.bill = api.bill(body, prompt)
            request.status, request.response = 200, api.answer(body, prompt, request.bill, reply, self._number)
        return reply

    def _next_reply(self, request):
        with self._lock:
            reply = self._script.popleft() if self._script else self.model
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, ToolCall):
            return Reply(calls=[reply])
        return Reply(reply) if isinstance(reply, str) else reply
