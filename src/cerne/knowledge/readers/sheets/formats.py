"""A cell's value under its number format.

Separators follow the viewer's country and are not in the file. As in every table, the decimal mark is a point,
thousands are not grouped, and dates are written like 2026-03-31.
"""

import math
import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

MAX_FORMAT = 255  # Excel's own limit
BUILT_IN = {
    **dict.fromkeys((1, 3), "0"),
    **dict.fromkeys((2, 4), "0.00"),
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "0"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "0.00"),
    9: "0%",
    10: "0.00%",
    12: "# ?/?",
    13: "# ??/??",
}
"""By their ids. Which currency some of them show is the viewer's too."""

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_DIGITS = ("0", "#", "?")
_ROUNDING = Context(prec=1000, rounding=ROUND_HALF_UP)


def formatted(value: object, code: str) -> str:
    if isinstance(value, float | int) and not isinstance(value, bool):
        return _number(value, code) if 0 < len(code) <= MAX_FORMAT and math.isfinite(value) else f"{value:.15g}"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}".removesuffix(":00")
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    if isinstance(value, date):
        return value.isoformat()
    return "" if code == ";;;" else str(value)


def _number(value: float, code: str) -> str:
    tokens, is_signed = _section(value, _sections(code))
    sign = "-" if value < 0 and is_signed else ""
    digits = [at for at, token in enumerate(tokens) if token in _DIGITS]
    if not digits:
        return sign + "".join(f"{abs(value):.15g}" if t.lower() in ("general", "@") else _literal(t) for t in tokens)
    if "E" in tokens or "e" in tokens:
        return f"{value:.15g}"
    first = digits[0] - (tokens[digits[0] - 1 : digits[0]] == ["."])
    before, mask, after = tokens[:first], tokens[first : digits[-1] + 1], tokens[digits[-1] + 1 :]
    thousands = next((at for at, token in enumerate(after) if token != ","), len(after))
    number = Decimal(f"{abs(value):.15g}").scaleb(2 * tokens.count("%") - 3 * thousands)
    body = _fraction(number, mask) if "/" in mask and "?" in mask else _masked(number, mask)
    return f"{''.join(map(_literal, before))}{sign}{body}{''.join(map(_literal, after[thousands:]))}".strip()


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections[:3]  # a fourth is for text


def _section(value: float, sections: list[list[str]]) -> tuple[list[str], bool]:
    """The one for this value, and whether a minus sign must be added: red ink or brackets would not say it."""
    conditions = [next(filter(None, map(_CONDITION.fullmatch, tokens)), None) for tokens in sections]
    if any(conditions):
        met = (
            tokens
            for tokens, test in zip(sections, conditions, strict=True)
            if not test or _COMPARE.get(test[1], operator.ne)(value, float(test[2]))
        )
        tokens = next(met, ["general"])
    else:
        at = 1 if value < 0 else 2 if value == 0 else 0
        tokens = sections[at if at < len(sections) else 0]
    shown = "".join(map(_literal, tokens))
    return tokens, bool(tokens) and (len(sections) == 1 or not re.search(r"[-(]", shown))


def _masked(number: Decimal, mask: list[str]) -> str:
    """Digits fill their places from the right, around whatever else is there, as in 00000-000."""
    point = mask.index(".") if "." in mask else len(mask)
    places = [token for token in mask[point + 1 :] if token in _DIGITS]
    whole, _, decimals = f"{number.quantize(Decimal(1).scaleb(-len(places)), context=_ROUNDING):f}".partition(".")
    decimals = decimals.rstrip("0").ljust(places.count("0"), "0")
    if mask.count(".") > 1:  # no decimal point, but a code's own dots
        point, whole, decimals = len(mask), f"{number:.0f}", ""
    digits, written = list(whole if whole != "0" or decimals else ""), []
    for token in reversed(mask[:point]):
        if token in _DIGITS:
            written.append(digits.pop() if digits else "0" * (token == "0"))
        elif token != ",":
            written.append(_literal(token))
    return "".join([*digits, *reversed(written)]) + (f".{decimals}" if decimals else "")


def _fraction(number: Decimal, mask: list[str]) -> str:
    whole, part = divmod(Fraction(number).limit_denominator(10 ** len(mask[mask.index("/") + 1 :])), 1)
    return " ".join(str(each) for each in (whole, part) if each) or "0"


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if len(token) == 1:
        return token
    return {'"': token[1:-1], "\\": token[1:]}.get(token[0], "")
