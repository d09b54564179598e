"""Install Cerne as a stranger would, in a new venv outside the checkout, and use it there."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MAX_MEGABYTES = 300
SERVER_SECONDS = 60
BODY = {"model": "gpt-5.4-mini", "messages": [{"role": "user", "content": "Can I return a product?"}]}
# Nothing may lead back to the checkout or to the developer's own store, and no model may be downloaded.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("CERNE_", "PYTHON"))}
ENVIRONMENT["HF_HUB_OFFLINE"] = "1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="install the last commit from git+file://, not a wheel")
    commit = run("git", "rev-parse", "HEAD", cwd=ROOT).stdout.strip() if parser.parse_args().git else None
    with tempfile.TemporaryDirectory(prefix="cerne-install.") as name:
        folder = Path(name)
        install(f"git+{ROOT.as_uri()}@{commit}" if commit else build_wheel(folder), folder)
        check_contents(folder, commit)
        check_commands(folder)
        check_extras(folder)
        check_server(folder)
        print("The commands and the inspector work.")
        check_weight(folder)


def build_wheel(folder: Path) -> Path:
    """By way of the source distribution, so that this checks both."""
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", cwd=ROOT)
    return next((folder / "dist").glob("*.whl"))


def install(source: str | Path, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    run(folder / "venv/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", source, cwd=folder)


def check_contents(folder: Path, commit: str | None) -> None:
    packages = next(folder.glob("venv/lib/python*/site-packages"))
    listing = ["ls-tree", "-r", "--name-only", commit] if commit else ["ls-files"]
    tracked = run("git", *listing, "cerne", cwd=ROOT / "src").stdout.splitlines()
    missing = [path for path in tracked if not (packages / path).exists()]
    require(bool(tracked) and not missing, f"These files were not installed: {missing}")


def check_weight(folder: Path) -> None:
    packages = next(folder.glob("venv/lib/python*/site-packages"))
    require(not (packages / "torch").exists(), "The base install brought PyTorch.")
    # pip and setuptools come with the venv, before Cerne does.
    ours = [part for part in packages.iterdir() if not part.name.startswith(("pip", "setuptools", "pkg_resources"))]
    sizes = {path: path.stat().st_size / 1e6 for part in ours for path in (part, *part.rglob("*")) if path.is_file()}
    total, bytecode = sum(sizes.values()), sum(size for path, size in sizes.items() if path.suffix == ".pyc")
    print(f"Cerne and its dependencies take {total:.0f} MB, of which {bytecode:.0f} MB are bytecode.")
    require(total < MAX_MEGABYTES, f"The base install must stay under {MAX_MEGABYTES} MB.")


def check_commands(folder: Path) -> None:
    require("30 dias" in cerne(folder, "demo").stdout, "The demo did not show the current policy.")
    cerne(folder, "init")
    settings = folder / "cerne.toml"
    settings.write_text(settings.read_text("utf-8").replace("#embedder", "embedder"), "utf-8")
    cerne(folder, "knowledge", "sync", "knowledge")
    (folder / "body.json").write_text(json.dumps(BODY))
    shown = json.loads(cerne(folder, "context", "body.json", "--store", "cerne.db", "--json").stdout)
    require("30 days" in json.dumps(shown["request"]), "`cerne context` did not add the starter's policy.")
    cerne(folder, "doctor", "body.json")


def check_extras(folder: Path) -> None:
    (folder / "manuals").mkdir()
    (folder / "manuals/manual.pdf").write_bytes(b"%PDF-1.4\n")
    # The driver is found missing before any connection is tried, and the socket's folder is this check's own.
    database = f"postgresql:///cerne?host={folder}"
    attempts = {
        "documents": cerne(folder, "knowledge", "sync", "manuals", check=False),
        "postgres": cerne(folder, "knowledge", "sync", "knowledge", "--store", database, check=False),
        "mcp": cerne(folder, "mcp", check=False),
        "langchain": run(
            folder / "venv/bin/python", "-c", "import cerne.integrations.langchain", cwd=folder, check=False
        ),
    }
    for extra, done in attempts.items():
        said = done.stdout + done.stderr
        names_the_command = "pip install" in said and f"[{extra}]" in said
        require(done.returncode != 0 and names_the_command, f"Without the {extra} extra, Cerne said:\n{said}")
        require(extra == "langchain" or "Traceback" not in said, f"A command ended in a traceback:\n{said}")


def check_server(folder: Path) -> None:
    command = [str(folder / "venv/bin/cerne"), "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as server:
        watchdog = threading.Timer(SERVER_SECONDS, server.kill)
        watchdog.start()
        try:
            greeting = server.stdout.readline() if server.stdout else ""
            require("listening on" in greeting, "`cerne serve` did not start.")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(f"{greeting.split()[-1]}/ui") as page:
                require(b"<html" in page.read(), "/ui is not a page.")
        finally:
            server.terminate()
            server.wait()
            watchdog.cancel()


def cerne(folder: Path, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return run(folder / "venv/bin/cerne", *arguments, cwd=folder, check=check)


def run(*command: str | Path, cwd: Path, check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    require(not (check and done.returncode), f"`{' '.join(map(str, command))}` failed:\n{done.stdout}{done.stderr}")
    return done


def require(condition: bool, message: str) -> None:
    if not condition:
        sys.exit(message)


if __name__ == "__main__":
    main()
