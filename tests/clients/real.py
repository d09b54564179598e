"""The real clients: installing them, and setting each up in a fresh home with telemetry and updates off."""

import base64
import json
import os
import shutil
import subprocess
import sys
import time

PACKAGES = (
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3",
    "opencode-ai@1.19.5",
    "@mariozechner/pi-coding-agent@0.73.1",
)
CODEX = "@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl"
PROGRAMS = {
    "claude": "@anthropic-ai/claude-code-linux-x64/claude",
    "codex": f"{CODEX}/bin/codex",
    "opencode": "opencode-linux-x64/bin/opencode",
    "pi": "@mariozechner/pi-coding-agent/dist/cli.js",
}
CODEX_OFF = """apps plugins remote_plugin api_key_model_discovery daemon_auto_start daemon_updates in_app_updates
    skill_mcp_dependency_install unbounded_connection_retries shell_snapshot"""
OPENCODE_OFF = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE EXTERNAL_SKILLS"
SECONDS = 600


def install(folder):
    if not all((folder / "node_modules" / program).exists() for program in PROGRAMS.values()):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_text('{"private": true}')
        quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        subprocess.run(["npm", "install", *quiet, *PACKAGES], cwd=folder, check=True)


class RealClient:
    """Its own configuration names the scripted provider at `url`, so `cerne run` must win over that.

    `window` is what the client is told of its model, and so decides when it compacts.
    """

    program = provider = model = None

    def __init__(self, modules, folder, url, window):
        self.folder, self.url, self.window = folder, url, window
        self.home, self.repo = folder / "home", folder / "repo"
        for name in ("home", "repo", "tmp", "bin"):
            (folder / name).mkdir(parents=True)
        (folder / "bin" / self.program).symlink_to(modules / PROGRAMS[self.program])
        (folder / "bin" / "node").symlink_to(shutil.which("node"))
        subprocess.run(["git", "init", "-q", self.repo], check=True)
        self.environment = {
            "PATH": f"{folder}/bin:{modules}/{CODEX}/codex-path:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PWD": str(self.repo),
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "HF_HUB_OFFLINE": "1",
            f"{self.provider.upper()}_API_KEY": "dummy",
            **self.set_up(),
        }

    def beside(self, other):
        """On the same machine as that client, and so with the same store."""
        self.environment["XDG_CONFIG_HOME"] = str(other.home / ".config")
        self.move_to(other.repo)

    def move_to(self, repo):
        subprocess.run(["git", "init", "-q", repo], check=True)
        self.repo, self.environment["PWD"] = repo, str(repo)

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else json.dumps(text))

    def behind_cerne(self, options, arguments):
        cerne = [sys.executable, "-m", "cerne", "run", "--provider", self.provider, *options]
        return self._run([*cerne, self.program, *arguments])

    def directly(self, arguments):
        return self._run([self.program, *arguments])

    def _run(self, command):
        return subprocess.run(
            command,
            cwd=self.repo,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )


class ClaudeCode(RealClient):
    program, provider, model = "claude", "anthropic", "claude-sonnet-5-5"

    def set_up(self):
        allowed = ["Bash(cat:*)", "Read", "Agent", "TodoWrite"]
        self.write(".claude/settings.json", {"model": self.model, "permissions": {"allow": allowed}})
        return {
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_ENABLE_TODO_TOOLS": "1",
            "CLAUDE_CODE_ENABLE_TASKS": "0",
            "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(self.window),
        }

    def log_in(self):
        del self.environment["ANTHROPIC_API_KEY"]
        self.environment["CLAUDE_CODE_OAUTH_TOKEN"] = "sk-ant-oat01-dummy"

    def start(self, task):
        return ["-p", task]

    def resume(self, task, image):
        return ["--continue", "-p", f"{task} @{image}"]


class Codex(RealClient):
    program, provider, model = "codex", "openai", "gpt-6.3-astra"

    def set_up(self):
        lines = [
            f'model = "{self.model}"',
            f'openai_base_url = "{self.url}/v1"',
            f'chatgpt_base_url = "{self.url}/backend-api/"',
            f"model_context_window = {self.window}",
            'approval_policy = "never"',
            'sandbox_mode = "danger-full-access"',  # the commands are scripted, and the repository is a scratch one
            "check_for_update_on_startup = false",
            'web_search = "disabled"',
            "allow_login_shell = false",
            "tools.update_plan.enabled = true",
            "analytics.enabled = false",
            "feedback.enabled = false",
            *(f'otel.{name} = "none"' for name in ("exporter", "metrics_exporter", "trace_exporter")),
            *(f"features.{name} = false" for name in CODEX_OFF.split()),
        ]
        self.write(".codex/config.toml", "\n".join(lines))
        return {"CODEX_API_KEY": "dummy"}

    def log_in(self):
        del self.environment["CODEX_API_KEY"], self.environment["OPENAI_API_KEY"]
        account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "dummy"}
        claims = {"exp": int(time.time()) + 86_400, "https://api.openai.com/auth": account}
        parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims, "dummy"))
        token = ".".join(part.decode().rstrip("=") for part in parts)
        tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "dummy"}
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        self.write(".codex/auth.json", {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": now})

    def start(self, task):
        return ["exec", task]

    def resume(self, task, image):
        return ["exec", "resume", "--last", task, "-i", image]


class Opencode(RealClient):
    program, provider, model = "opencode", "anthropic", "claude-sonnet-5-5"

    def set_up(self):
        limit = {"limit": {"context": self.window, "output": 8000}}
        config = {
            **dict.fromkeys(("autoupdate", "lsp", "formatter", "snapshot"), False),
            **dict.fromkeys(("model", "small_model"), f"{self.provider}/{self.model}"),
            "share": "disabled",
            "enabled_providers": [self.provider],
            "permission": {"bash": "allow", "edit": "allow", "webfetch": "ask"},
            "provider": {self.provider: {"options": {"baseURL": f"{self.url}/v1"}, "models": {self.model: limit}}},
        }
        self.write(".config/opencode/opencode.json", config)
        off = {f"OPENCODE_DISABLE_{name}": "1" for name in OPENCODE_OFF.split()}
        return {**off, "OPENCODE_PURE": "1", "npm_config_offline": "true"}

    def start(self, task):
        return ["run", task]

    def resume(self, task, image):
        return ["run", "-c", task, "-f", image]


class Pi(RealClient):
    program, provider, model = "pi", "gateway", "gpt-5.4-mini"

    def set_up(self):
        model = {"id": self.model, "input": ["text", "image"], "contextWindow": self.window}
        gateway = {"baseUrl": f"{self.url}/v1", "api": "openai-completions", "apiKey": "dummy"}
        self.write(".pi/agent/models.json", {"providers": {self.provider: {**gateway, "models": [model]}}})
        self.write(".pi/agent/settings.json", {"defaultProvider": self.provider, "defaultModel": self.model})
        return {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}

    def start(self, task):
        return ["-p", task]

    def resume(self, task, image):
        return ["-p", "-c", f"@{image}", task]


CLIENTS = {client.program: client for client in (ClaudeCode, Codex, Opencode, Pi)}
