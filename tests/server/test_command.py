"""`cerne serve`, as a process."""

import os
import signal
import subprocess
import sys
import time

import httpx2
import pytest

from cerne.doors.cli import main
from tests.fake_provider import Reply
from tests.loop.speakers import PATHS, Speaker, body_for, client_for


def accepts(url):
    try:
        return httpx2.get(f"{url}/healthz").is_success
    except httpx2.TransportError:
        return False


def test_it_serves_every_dialect_and_drains_on_sigterm(provider, location, tmp_path):
    (tmp_path / "cerne.toml").write_text('[search]\nembedder = "none"')
    command = [sys.executable, "-m", "cerne", "serve", "--upstream", provider.url, "--port", "0", "--store", location]
    environment, key = {**os.environ, "CERNE_KEYS": "acme=secret=="}, {"X-Cerne-Key": "secret=="}
    server = subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, stdout=-1, stderr=-1)
    try:
        url = server.stdout.readline().split()[-1]
        for dialect in PATHS:
            for stream in (False, True):
                speaker = Speaker(dialect, client_for(dialect, url, default_headers=key), stream=stream)
                assert speaker.say("Hello.").text == "ok"
        assert (
            'cerne_requests_total{dialect="chat",status="200",tenant="acme"} 2.0'
            in httpx2.get(f"{url}/metrics", headers=key).text
        )

        provider.script(reply := Reply("word " * 20, pause_after=3))
        body = {**body_for("chat", "Hello."), "stream": True}
        with httpx2.stream("POST", url + PATHS["chat"], json=body, headers=key, timeout=30) as response:
            server.send_signal(signal.SIGTERM)
            while accepts(url):
                time.sleep(0.05)
            reply.resume.set()
            assert response.read().endswith(b"data: [DONE]\n\n")
        assert (server.communicate(timeout=30)[1], server.returncode) == ("", 0)
    finally:
        server.kill()


def test_a_port_in_use_is_a_clear_error(provider, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main(["serve", "--store", ":memory:", "--port", str(httpx2.URL(provider.url).port)])
    assert "Cannot listen" in capsys.readouterr().err
