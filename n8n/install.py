"""Finding or installing Node and n8n, and the environment that keeps n8n on loopback with its telemetry off."""

import os
import socket
import subprocess
from pathlib import Path

CACHE = Path(".cache/n8n").absolute()
VERSION = "2.41.1"
_SWITCHED_OFF = (
    "DIAGNOSTICS",
    "VERSION_NOTIFICATIONS",
    "VERSION_NOTIFICATIONS_WHATS_NEW",
    "TEMPLATES",
    "PERSONALIZATION",
    "DYNAMIC_BANNERS",
    "LICENSE_AUTO_RENEW",
    "COMMUNITY_PACKAGES",
    "VERIFIED_PACKAGES",
)


def environment(home):
    """For an n8n that keeps its data in `home`. It inherits nothing, so that it cannot find a real n8n's database."""
    node = _node()
    return {
        "PATH": os.pathsep.join([str(node / "bin"), str(_n8n(node) / "node_modules/.bin"), os.environ["PATH"]]),
        "HOME": str(home),
        "N8N_USER_FOLDER": str(home),
        "N8N_LISTEN_ADDRESS": "127.0.0.1",
        "N8N_PORT": _free_port(),
        "N8N_RUNNERS_BROKER_PORT": _free_port(),
        "N8N_DISABLE_UI": "true",
        "N8N_DISABLED_MODULES": "mcp-registry,instance-ai,community-packages",
        **{f"N8N_{name}_ENABLED": "false" for name in _SWITCHED_OFF},
    }


def _node():
    if given := os.environ.get("CERNE_N8N_NODE"):
        return Path(given).absolute()
    if not (CACHE / "node/bin/node").exists():
        subprocess.run(
            ["micromamba", "create", "-y", "-p", CACHE / "node", "-c", "conda-forge", "nodejs=24"], check=True
        )
    return CACHE / "node"


def _n8n(node):
    if given := os.environ.get("CERNE_N8N"):
        return Path(given).absolute()
    folder = CACHE / VERSION
    if not (folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_text('{"private": true}')
        # Install scripts send telemetry and fetch binaries, so they are skipped, and sqlite3 is compiled instead.
        build = {"CPATH": node / "include", "npm_config_nodedir": node, "npm_config_build_from_source": "true"}
        env = {**os.environ, **build, "CFLAGS": "-O0", "PATH": f"{node / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        for command in (f"install --ignore-scripts --no-audit --no-fund n8n@{VERSION}", "rebuild sqlite3"):
            subprocess.run(["npm", *command.split(), "--no-update-notifier"], cwd=folder, env=env, check=True)
        (folder / "installed").touch()
    return folder


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])
