import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.faults.clients import Server
from tests.store.chats import answer_to, noting

ROOT = Path(__file__).parents[2]
PATH = os.pathsep.join([str(ROOT / "src"), str(ROOT)])  # this checkout, whichever one is installed
DISK_BYTES = 8_000_000


@pytest.fixture
def run(tmp_path):
    """Starts a `cerne` command. What is still running at the end of the test is killed."""
    with ExitStack() as stack:

        def run(*arguments, settings="", search='embedder = "none"', die_at=""):
            (tmp_path / "cerne.toml").write_text(f"{settings}\n[search]\n{search}\n")
            command = [sys.executable, "-m", "tests.faults.mortal", *map(str, arguments)]
            environment = {**os.environ, "PYTHONPATH": PATH, "DIE_AT": die_at, "CERNE_KEYS": "default=key"}
            options = {"cwd": tmp_path, "env": environment, "text": True, "stdout": subprocess.PIPE}
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        yield run


@pytest.fixture
def model(provider):
    """The provider answers customers, and notes their name and city when it is asked to keep a case."""
    read = noting(name=r"nome é (\w+)", city=r"Moro em (\w+)")

    def answer(request):
        return read(request) if "<cerne-new>" in request.last_text else answer_to(request.last_text.splitlines()[-1])

    provider.model = answer
    return {"name": "reader", "url": provider.openai_url}


@pytest.fixture
def serve(run, provider, model):
    def serve(store, server="", eager=False, **options):
        case = "[case]\nenabled = true\nquiet_seconds = 0.1" if eager else ""
        settings = f"[server]\ndeadline = 60\n{server}\n{case}"
        process = run("serve", "--upstream", provider.url, "--port", 0, "--store", store, settings=settings, **options)
        return Server(process, process.stdout.readline().split()[-1])

    return serve


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    """PostgreSQL refuses to run as root."""

    def __init__(self, binaries, folder, port):
        self._binaries, self._data, self._port = Path(binaries), Path(folder), port
        self._user = "nobody" if os.getuid() == 0 else None
        self.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"
        self._run("pg_ctl", "-l", self._data / "log", "-o", options, "start")

    def crash(self):
        if (self._data / "postmaster.pid").exists():
            self._run("pg_ctl", "-m", "immediate", "stop")

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", self._data, *arguments]
        subprocess.run(command, user=self._user, cwd=self._data, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def cluster(free_port):
    """A running PostgreSQL server that this test may stop."""
    if not (binaries := os.environ.get("CERNE_TEST_POSTGRES_BIN")):
        pytest.skip("needs PostgreSQL's programs: set CERNE_TEST_POSTGRES_BIN to their folder")
    with tempfile.TemporaryDirectory(prefix="cerne-pg-") as folder:
        cluster = Cluster(binaries, folder, free_port)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.crash()


@pytest.fixture
def disk(tmp_path):
    """A folder, and a context in which a process cannot write more to it. A real small disk, if one can be mounted."""
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", folder]
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux")

    @contextmanager
    def filled(process):
        (filler := folder / "filler").write_bytes(bytes(shutil.disk_usage(folder).free))
        yield
        filler.unlink()

    @contextmanager
    def limited(process):
        before = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        size = max(path.stat().st_size for path in folder.iterdir())
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, before[1]))
        yield
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, before)

    is_mounted = shutil.which("mount") and subprocess.run(mount, capture_output=True).returncode == 0
    yield folder, filled if is_mounted else limited
    if is_mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)
