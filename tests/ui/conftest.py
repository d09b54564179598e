import csv
import os
import re
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import httpx2
import pytest

import cerne
from cerne.doors.demo import scripted
from cerne.doors.demo.script import Scene, detail
from cerne.server.app import create_app
from tests.server.conftest import listening

START = datetime(2026, 3, 10, 15, tzinfo=UTC)
SETTINGS = {"search": {"embedder": "none"}, "memory": {"worker": False}}
CURITIBA = Scene("Moro em Curitiba.", "Certo.", detail("city", "cidade: Curitiba"))


def converse(engine, *said, user="maria", session="wa-1", model="gpt-4o", pause=30, fields=None, at=START, **options):
    """Each of `said` is the user's message, or that and the reply. Returns the reports."""
    messages, reports = [{"role": "system", "content": "Você atende os clientes de uma loja."}], []
    for number, each in enumerate(said):
        asked, answer = (each, f"Certo, anotado ({number}).") if isinstance(each, str) else each
        messages.append({"role": "user", "content": asked})
        request, now = {"model": model, "messages": list(messages), **(fields or {})}, timedelta(seconds=pause * number)
        turn = engine.prepare(request, user=user, session=session, now=at + now, **options)
        messages.append({"role": "assistant", "content": answer})
        turn.record({"choices": [{"message": messages[-1]}]})
        reports.append(turn.report)
    engine.flush()
    return reports


def says(text, **details):
    """A message from which the model notes these details."""
    return Scene(text, "Certo.", {name: detail(name, value)[name] for name, value in details.items()})


def with_case(engine, *scenes, **options):
    """A conversation that a scripted model then reads."""
    with scripted(engine, scenes):
        return converse(engine, *((scene.asked, scene.reply) for scene in scenes), **options)


def figure(page, name):
    return page.locator(".figure", has=page.locator("dt", has_text=name))


@dataclass
class Site:
    url: str
    engine: cerne.Engine
    http: httpx2.Client

    def get(self, path="", **options):
        return self.http.get(f"/ui{path}", **options)

    def csv(self, path, **options):
        return list(
            csv.DictReader(self.get(path, **options).raise_for_status().content.decode("utf-8-sig").splitlines())
        )

    def token(self, **options):
        return re.search(r'name="token" value="(\w+)"', self.get("/knowledge/file", **options).text)[1]


@pytest.fixture
def start(tmp_path):
    """Starts a server on a socket. Other keywords are settings."""
    with ExitStack() as stack:

        def start(store=tmp_path / "cerne.db", upstream=None, **settings):
            engine = stack.enter_context(cerne.Engine(str(store), settings=SETTINGS | settings))
            url = stack.enter_context(listening(create_app(engine, upstream=upstream)))
            return Site(url, engine, stack.enter_context(httpx2.Client(base_url=url, timeout=30, trust_env=False)))

        yield start


@pytest.fixture
def site(start):
    return start()


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CERNE_TEST_CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.skip("needs Chromium: put `chromium` on PATH, or its path in CERNE_TEST_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--no-proxy-server"]
        yield (browser := playwright.chromium.launch(executable_path=path, args=flags))
        browser.close()


@pytest.fixture
def new_page(browser):
    """Opens a page with the given browser options. A script error or a breach of the policy fails the test."""
    problems = []
    with ExitStack() as stack:

        def new_page(**options):
            page = stack.enter_context(browser.new_context(**{"locale": "en-US", **options})).new_page()
            page.set_default_timeout(15_000)
            page.on("console", lambda said: "Content Security Policy" in said.text and problems.append(said.text))
            page.on("pageerror", problems.append)
            return page

        yield new_page
    assert problems == []
