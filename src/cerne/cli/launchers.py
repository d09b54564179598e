"""How each coding client is pointed at a proxy for one run, without touching its own configuration."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cerne import wire
from cerne.errors import ConfigError, InputError

UPSTREAMS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Launcher:
    provider: str
    """The one that is proxied, unless the user names another."""
    launch: Callable[[str, str, Path], Launch]
    """From the proxy's URL, the provider, and a folder that lasts as long as the run."""


def default_upstream(provider: str) -> str:
    """Where the client would have gone: a gateway's key must not be sent to the provider instead."""
    if provider not in UPSTREAMS:
        raise ConfigError(f"Give the base URL of {provider} with --upstream.")
    return os.environ.get(f"{provider.upper()}_BASE_URL") or UPSTREAMS[provider]


def _claude(url: str, provider: str, folder: Path) -> Launch:
    return Launch(environment={"ANTHROPIC_BASE_URL": url})


def _codex(url: str, provider: str, folder: Path) -> Launch:
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    return Launch(["-c", f'{key}="{url}/v1"'])


def _opencode(url: str, provider: str, folder: Path) -> Launch:
    variable = "OPENCODE_CONFIG_CONTENT"
    try:
        config = wire.parse(os.environ.get(variable) or "{}")
        config.setdefault("provider", {}).setdefault(provider, {}).setdefault("options", {})["baseURL"] = f"{url}/v1"
    except (InputError, AttributeError, TypeError):
        raise ConfigError(f"{variable} must be a JSON object, so that the proxy's URL can be added to it.") from None
    return Launch(environment={variable: json.dumps(config)})


def _pi(url: str, provider: str, folder: Path) -> Launch:
    settings = {"baseUrl": url if provider == "anthropic" else f"{url}/v1"}
    extension = folder / "cerne.js"
    extension.write_text(f"export default (pi) => pi.registerProvider({json.dumps(provider)}, {json.dumps(settings)});")
    return Launch(["--extension", str(extension)])


LAUNCHERS = {
    "claude": Launcher("anthropic", _claude),
    "codex": Launcher("openai", _codex),
    "opencode": Launcher("anthropic", _opencode),
    "pi": Launcher("anthropic", _pi),
}
