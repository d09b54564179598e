"""`cerne run`, with a stand-in for the client's program."""

import json
import os
import subprocess
import sys

import pytest

from cerne.doors.cli import main
from cerne.doors.cli.run import LAUNCHERS, default_upstream, refuse_unnamed_gateway
from cerne.errors import ConfigError

STAND_IN = """#!{python}
import json, os, signal, sys, urllib.request
os.kill(os.getppid(), signal.SIGINT)
asked = {{"role": "user", "content": " ".join(sys.argv[1:])}}
body = {{"model": "claude-opus-5-5", "max_tokens": 9, "messages": [asked]}}
with urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode()) as reply:
    print("x-cerne-report" in reply.headers)
sys.exit(7)
"""


def test_the_client_runs_behind_the_proxy_and_keeps_its_arguments_and_status(provider, tmp_path):
    project, program, config = tmp_path / "project", tmp_path / "claude", tmp_path / "settings.toml"
    project.mkdir()
    program.write_text(STAND_IN.format(python=sys.executable))
    program.chmod(0o755)
    config.write_text('search.embedder = "none"')
    environment = {"PATH": str(tmp_path), "HOME": str(tmp_path), "ANTHROPIC_BASE_URL": provider.url}
    done = subprocess.run(
        [sys.executable, "-m", "cerne", "run", "--config", config, "claude", "--budget", "-p", "Oi"],
        env={**environment, "PYTHONPATH": os.environ.get("PYTHONPATH", "")},
        cwd=project,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (7, "True\n")
    assert provider.requests[0].last_text == "--budget -p Oi"
    assert not list(project.iterdir())


@pytest.mark.parametrize(("client", "message"), [("vim", "Use one of: claude"), ("codex", "not on the PATH")])
def test_a_client_that_cannot_be_run_is_named(client, message, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="2"):
        main(["run", client])
    assert message in capsys.readouterr().err


def test_the_users_own_settings_are_kept(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/v1")
    assert default_upstream("openai") == "https://gateway.example/v1"
    monkeypatch.setenv("OPENCODE_CONFIG_CONTENT", '{"provider": {"openai": {"options": {"timeout": 5}}}}')
    (config,) = LAUNCHERS["opencode"].launch("http://proxy", "openai", tmp_path).environment.values()
    assert json.loads(config)["provider"]["openai"]["options"] == {"timeout": 5, "baseURL": "http://proxy/v1"}


@pytest.mark.parametrize(
    ("client", "variable", "name", "text"),
    [
        ("codex", "CODEX_HOME", "config.toml", 'openai_base_url = "https://gateway.example/v1"'),
        (
            "pi",
            "PI_CODING_AGENT_DIR",
            "models.json",
            '{"providers": {"openai": {"baseUrl": "https://gateway.example"}}}',
        ),
        ("opencode", "OTHER", "opencode.jsonc", '{"provider": {"openai": {"options": {"baseURL": "https://g.example"'),
    ],
)
def test_a_gateways_key_is_not_sent_to_the_provider(client, variable, name, text, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    refuse_unnamed_gateway(client, "openai")
    (tmp_path / name).write_text(text)
    with pytest.raises(ConfigError, match="--upstream"):
        refuse_unnamed_gateway(client, "openai")
