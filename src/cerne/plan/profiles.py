"""What Cerne must know about a model: its window, its cache and its rules."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from cerne.config.context import ProfileSettings


@dataclass(frozen=True, slots=True)
class Profile:
    """The defaults describe an unknown model behind a compatible server."""

    window: int = 128_000
    output_reserve: int = 8_000
    cache_read: float = 0.1
    cache_write: float = 1.0
    cache_seconds: float = 600
    cache_minimum: int = 1024
    token_ratio: float = 1.0
    binds_thinking: bool = False
    native_deferral: bool = False
    alternates: bool = True


_GPT = Profile(alternates=False)
_CLAUDE = Profile(window=200_000, cache_write=1.25, cache_seconds=300, token_ratio=1.1, alternates=False)
_CLAUDE_5 = replace(_CLAUDE, window=1_000_000, token_ratio=1.4, native_deferral=True)
_CLAUDE_BOUND = replace(_CLAUDE_5, binds_thinking=True, cache_minimum=512)


def _gpt(window: int, **rest: Any) -> Profile:
    return replace(_GPT, window=window, **rest)


# The first pattern that matches serves.
_KNOWN = {
    r"gpt-(5\.([6-9]|\d\d)|[6-9])": _gpt(1_050_000, cache_write=1.25, cache_seconds=1800, native_deferral=True),
    r"gpt-5\.[45](?!-(mini|nano))": _gpt(1_000_000, native_deferral=True),
    r"gpt-5": _gpt(400_000),
    r"gpt-4\.1": _gpt(1_000_000, cache_read=0.25),
    r"gpt-4o|gpt-4-turbo": _gpt(128_000, cache_read=0.5),
    r"gpt-3\.5": _gpt(16_000, cache_seconds=0, output_reserve=2_000),
    r"\bo[134]\b": _gpt(200_000, cache_read=0.25),
    r"claude-(3|(opus|sonnet)-4(-[01])?(-\d{8})?$)": _CLAUDE,
    r"claude-haiku-4": replace(_CLAUDE, cache_minimum=4096),
    r"claude-(opus|sonnet)-4[-.]5": replace(_CLAUDE, native_deferral=True),
    r"claude-(opus|sonnet)-4[-.]6": replace(_CLAUDE_5, token_ratio=1.1),
    r"claude-(\w+-4[-.][789]|\w+-5(-\d{8})?$)": _CLAUDE_5,
    r"claude-(fable|mythos)-5[-.]1": replace(_CLAUDE_BOUND, cache_read=0.025),
    r"claude-(opus|sonnet)-5[-.]5": replace(_CLAUDE_BOUND, cache_read=0.05),
    # Dropping thinking needlessly costs little, and keeping it wrongly is a 400.
    r"claude": _CLAUDE_BOUND,
    r"gemini": Profile(window=1_000_000, cache_seconds=300),
    r"deepseek": Profile(window=64_000, cache_read=0.25, cache_seconds=3600),
}


def profile_of(model: str, overrides: Mapping[str, ProfileSettings] | None = None) -> Profile:
    name = model[:200].lower()
    profile = next((known for pattern, known in _KNOWN.items() if re.search(pattern, name)), Profile())
    for pattern, settings in (overrides or {}).items():
        if fnmatchcase(name, pattern.lower()):
            profile = replace(profile, **settings.model_dump(exclude_none=True))
    return profile
