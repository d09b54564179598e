"""What Cerne must know about a model: its window, its cache and its rules."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, Literal

from cerne.config.sections import ProfileSettings


@dataclass(frozen=True, slots=True)
class Profile:
    """The defaults describe an unknown model behind a compatible server."""

    window: int = 128_000
    input_limit: int | None = None
    """Some models take far less input than their window less their output."""
    is_guessed: bool = True
    """Whether the window comes from neither the table nor the settings."""
    output_reserve: int = 8_000
    cache_read: float = 0.1
    cache_write: float = 1.0
    cache_seconds: float = 600
    cache_minimum: int = 1024
    cache_at: Literal["any", "breakpoints", "marks"] = "any"
    """Where a cached prefix can end: anywhere, where an earlier request ended, or only where a request asks."""
    dear_from: int | None = None
    dear_price: float = 1.0
    """A request of more than `dear_from` tokens costs so many times as much."""
    token_ratio: float = 1.0
    binds_thinking: bool = False
    native_deferral: bool = False
    alternates: bool = True

    def input_room(self, max_output: int = 0) -> int:
        """The most input that the model takes beside a reply of this size."""
        room = self.window - min(max_output or self.output_reserve, self.window // 2)
        return min(room, self.input_limit or room)


_GPT = Profile(alternates=False)
_CLAUDE = Profile(
    window=200_000, cache_write=1.25, cache_seconds=300, cache_at="marks", token_ratio=1.1, alternates=False
)
_CLAUDE_5 = replace(_CLAUDE, window=1_000_000, token_ratio=1.4, native_deferral=True)
_CLAUDE_BOUND = replace(_CLAUDE_5, binds_thinking=True, cache_minimum=512)


def _gpt(window: int, **rest: Any) -> Profile:
    return replace(_GPT, window=window, **rest)


# Rules by family, and guesses for the models that the table lacks. The first pattern that matches serves.
_FAMILIES = {
    r"gpt-(5\.([6-9]|\d\d)|[6-9])": _gpt(
        1_050_000,
        input_limit=922_000,
        cache_write=1.25,
        cache_seconds=1800,
        cache_at="breakpoints",
        native_deferral=True,
    ),
    r"gpt-5\.[45](?!-(mini|nano))": _gpt(1_000_000, cache_seconds=1800, native_deferral=True),
    r"gpt-5": _gpt(400_000, input_limit=272_000, cache_seconds=1800),
    r"gpt-4\.1": _gpt(1_000_000, cache_read=0.25, cache_seconds=1800),
    r"gpt-4o|gpt-4-turbo": _gpt(128_000, cache_read=0.5),
    r"gpt-3\.5": _gpt(16_000, cache_seconds=0, output_reserve=2_000),
    r"\bo[134]\b": _gpt(200_000, cache_read=0.25),
    r"claude-(3|(opus|sonnet)-4(-[01])?(-\d{8})?$)": _CLAUDE,
    r"claude-haiku-4": replace(_CLAUDE, cache_minimum=4096),
    r"claude-opus-4[-.]5": replace(_CLAUDE, native_deferral=True, cache_minimum=4096),
    r"claude-opus-4[-.]6": replace(_CLAUDE_5, token_ratio=1.1, cache_minimum=4096),
    r"claude-sonnet-4[-.]5": replace(_CLAUDE, native_deferral=True),
    r"claude-sonnet-4[-.]6": replace(_CLAUDE_5, token_ratio=1.1),
    r"claude-(\w+-4[-.][789]|\w+-5(-\d{8})?$)": _CLAUDE_5,
    r"claude-(fable|mythos)-5[-.]1": replace(_CLAUDE_BOUND, cache_read=0.025),
    r"claude-(opus|sonnet)-5[-.]5": replace(_CLAUDE_BOUND, cache_read=0.05),
    # Dropping thinking needlessly costs little, and keeping it wrongly is a 400.
    r"claude": _CLAUDE_BOUND,
    r"gemini-(3[-.][5-9]|[4-9])": Profile(window=1_000_000, cache_minimum=4096),
    r"gemini": Profile(window=1_000_000),
    r"deepseek": Profile(window=128_000, cache_read=0.25, cache_seconds=3600),
}
_DATE = re.compile(r"[-@]20\d\d-?\d\d-?\d\d$")


def profile_of(model: str, overrides: Mapping[str, ProfileSettings] | None = None) -> Profile:
    name = model[:200].lower()
    profile = _built_in(name)
    for pattern, settings in (overrides or {}).items():
        if fnmatchcase(name, pattern.lower()):
            stated = replace(profile, input_limit=None, is_guessed=False) if settings.window else profile
            profile = replace(stated, **settings.model_dump(exclude_none=True))
    return profile


def table_name(model: str) -> str:
    """Without a gateway's prefix. Gateways also write 4.5 where the maker writes 4-5."""
    return model.lower().rpartition("/")[2].replace(".", "-")


@lru_cache(maxsize=256)
def _built_in(name: str) -> Profile:
    family = next((known for pattern, known in _FAMILIES.items() if re.search(pattern, name)), Profile())
    exact = table_name(name)
    if not (row := _table().get(exact) or _table().get(_DATE.sub("", exact))):
        return family
    window, input_limit, cache_read, cache_write, dear_from, dear_price = row
    return replace(
        family,
        window=int(window),
        input_limit=int(input_limit),
        is_guessed=False,
        output_reserve=min(family.output_reserve, int(window) // 4),
        cache_read=float(cache_read or family.cache_read),
        cache_write=float(cache_write or family.cache_write),
        dear_from=int(dear_from) if dear_from else None,
        dear_price=float(dear_price or 1),
    )


@cache
def _table() -> dict[str, list[str]]:
    _heading, *lines = files("cerne.plan").joinpath("models.csv").read_text().splitlines()
    return {name: row for name, *row in csv.reader(lines)}
