import json
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cerne.doors.cli import app
from tests.loop.speakers import MODELS


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cerne.toml").write_text('[search]\nembedder = "none"')
    return tmp_path


@pytest.fixture
def shop(folder, monkeypatch):
    monkeypatch.setenv("SHOP_CARRIER", "Correios")
    script = str(Path(__file__).with_name("shop_server.py"))
    server = {"command": sys.executable, "args": [script], "env": {"CARRIER": "${SHOP_CARRIER}"}}
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": {"shop": server}}))


@pytest.fixture
def chat(folder, provider):
    """Types the lines into `cerne chat`, and returns what it printed."""

    def chat(*lines, dialect="chat", options=""):
        endpoint = ["--model", MODELS[dialect], "--url", provider.openai_url, "--dialect", dialect]
        arguments = ["chat", *endpoint, *options.split()]
        result = CliRunner().invoke(
            app, arguments, input="".join(f"{line}\n" for line in lines), catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.output

    return chat
