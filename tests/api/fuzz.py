"""Schemathesis against a really started server: `make test-openapi`.

It gets a venv of its own in .cache/schemathesis. With CERNE_STORE, the server uses that store, and fills it with junk.
Arguments are passed on to `schemathesis run`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.llama.run import call, serving

VENV = Path(".cache/schemathesis").absolute()
REQUIREMENT = "schemathesis>=4,<5"
# A provider's request, a date or a history can fit the schema and still be refused, with a 400.
OPTIONS = "--checks all --exclude-checks positive_data_acceptance --max-examples 40 --seed 1 --no-color"


def main():
    if not (VENV / "bin/schemathesis").exists():
        call(sys.executable, "-m", "venv", VENV)
        call(VENV / "bin/pip", "install", "-q", REQUIREMENT)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cerne.toml").write_text('[search]\nembedder = "none"\n[server.keys]\nacme = "test-key"')
        with serving([sys.executable, "-m", "cerne", "serve"], "/healthz", folder) as url:
            command = [VENV / "bin/schemathesis", "run", f"{url}/openapi.json", "--include-path-regex", "^/cerne/"]
            options = [*OPTIONS.split(), "-H", "X-Cerne-Key: test-key", *sys.argv[1:]]
            status = subprocess.run([*command, *options], cwd=folder, check=False).returncode
        print(*(log.read_text()[-20_000:] for log in Path(folder).glob("*.log")))
    sys.exit(status)


if __name__ == "__main__":
    main()
