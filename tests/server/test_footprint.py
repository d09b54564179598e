import subprocess
import sys

SCRIPT = """
import sys

from starlette.testclient import TestClient

from cerne import Engine
from cerne.server.app import create_app

with Engine(sys.argv[1], settings={"search": {"embedder": "none"}}) as engine:
    with TestClient(create_app(engine), base_url="http://localhost") as client:
        for path in ("/healthz", "/metrics", "/openapi.json"):
            print(client.get(path).status_code, *sorted({"alembic", "fastapi"} & set(sys.modules)))
"""


def test_a_server_on_a_new_store_loads_only_what_it_is_asked_for(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path / "new.db"], text=True)
    assert printed.splitlines() == ["200", "200", "200 fastapi"]
