"""Talking to a server process, and judging its store afterwards."""

import subprocess
import time
from dataclasses import dataclass

import httpx2

from cerne.store import check
from tests.store.chats import logged, quiet_engine, remembered

HTTP = {"timeout": 60, "trust_env": False}


@dataclass
class Server:
    process: subprocess.Popen
    url: str

    def say(self, chat, text, user="maria"):
        """A turn is acknowledged, and the client keeps it, when its whole reply has come."""
        response = httpx2.post(**self._call(chat.request(text), user))
        if response.is_success:
            chat.keep(text)
        return response

    def stream(self, chat, text, user="maria"):
        return httpx2.stream("POST", **self._call({**chat.request(text), "stream": True}, user))

    def _call(self, body, user):
        headers = {"X-Cerne-Key": "key", "X-Cerne-User": user}
        return {"url": f"{self.url}/v1/chat/completions", "json": body, "headers": headers, **HTTP}


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


def facts_in(engine, user="maria"):
    return [fact.value for fact in engine.memory.facts(user=user)]


def each_turn_is_there_once(location, chat, user="maria"):
    assert check(location) == []
    with quiet_engine(location) as engine:
        assert logged(engine, user) == remembered(engine, user) == chat.texts
