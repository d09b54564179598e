"""Delimited blocks for text that Cerne adds to a prompt. What is inside cannot close its own block."""

import re
from html import escape

_GAP = r"[\s\u00ad\u200b-\u200f\u2060\ufeff]*+"  # a model reads through these
_NAME_ENDS = r"(?![a-z0-9@.])"  # List<CerneClient> and <cerne@example.com> are no tags of Cerne's
_TAG = re.compile(rf"[<\uff1c\ufe64](?={_GAP}/?{_GAP}{_GAP.join('cerne')}{_NAME_ENDS})", re.IGNORECASE)
_BLOCK = re.compile(r"<(cerne-[a-z]+)\b[^<>]*>(?:(?!<cerne-).)*?</\1>", re.DOTALL)
_BREAKS = re.compile(r"[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")


def block(kind: str, text: str, **attributes: object) -> str:
    """`text` between <cerne-KIND> tags. Attributes that are None or empty are left out."""
    shown = {name: " ".join(str(value).split()) for name, value in attributes.items() if value not in (None, "")}
    opening = "".join(f' {name}="{escape(value)}"' for name, value in shown.items())
    return f"<cerne-{kind}{opening}>\n{defuse(text)}\n</cerne-{kind}>"


def defuse(text: str) -> str:
    """The text with anything that looks like one of Cerne's tags made inert."""
    return _TAG.sub("&lt;", text)


def without_blocks(text: str) -> str:
    """What is left when Cerne's own blocks come back inside a message."""
    return _BLOCK.sub("", text) if "<cerne-" in text else text


def indented(text: str) -> str:
    """So that no line inside a quote passes for another speaker's, or for a heading."""
    return _BREAKS.sub("\n ", text)
