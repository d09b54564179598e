import json

import pytest

from cerne.doors.chat.tools import read_servers
from cerne.errors import InputError

TYPED = """{
  // by hand
  "mcpServers": {"ação": {"url": "http://${HOST:-localhost}/a,]/*b*/", /* why */ "headers": {"Key": "${KEY}",},},},
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_type_it(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("KEY", "secret")
    monkeypatch.setenv("HOST", "")
    (path := tmp_path / "f.json").write_text(TYPED, encoding=encoding, newline="\r\n")
    (server,), problems = read_servers(path)
    assert (server.name, server.launch.url, problems) == ("ação", "http://localhost/a,]/*b*/", [])
    assert server.launch.headers == {"Key": "secret"} and "secret" not in server.shown


def test_a_bad_server_is_named_and_the_others_load(tmp_path):
    servers = {
        "unset": {"command": "${NO_SUCH_VARIABLE}"},
        "empty": {},
        "text": "run it",
        "old": {"type": "sse", "url": "http://localhost"},
        "off": {"command": "${NO_SUCH_VARIABLE}", "disabled": True},
        "good": {"command": "run", "args": ["--port", 80]},
    }
    (path := tmp_path / "f.json").write_text(json.dumps({"mcpServers": servers}))
    (server,), problems = read_servers(path)
    assert server.launch.args == ["--port", "80"]
    assert [problem.split("'")[1] for problem in problems] == ["unset", "empty", "text", "old"]
    assert "NO_SUCH_VARIABLE is not set" in problems[0]


@pytest.mark.parametrize(
    ("text", "cause"), [("/*\n*/{]", "line 2"), ("[]", "mcpServers"), ("[" * 99_999, "nested")], ids=range(3)
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "f.json").write_text(text)
    with pytest.raises(InputError, match=f"f.json.*{cause}"):
        read_servers(path)
