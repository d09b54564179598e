"""Markdown as a reader sees it, without comments or the data of embedded pictures."""

import re

from cerne.knowledge.readers.file import File

_PART = re.compile(
    r"(?P<code>^ {0,3}(?P<fence>```|~~~)(?s:.*?)(?:^ {0,3}(?P=fence)|\Z)|`[^`\n]++`)"
    r"|(?P<comment><!--(?s:.*?)(?:-->|(?P<open>\Z))|^\[(?://|comment)\]: *+(?:#|<>).*)"
    r"|(?P<picture>^ {0,3}\[[^\[\]\n]++\]: *+<?data:.*"
    r"|!\[(?P<alt>[^\[\]\n]*+)\]\( *+<?data:[^)]*+\)?"
    r"|<img\b[^<>]*?\bdata:[^<>]*+>"
    r"|\bdata:[\w/+.-]++;base64,[\w+/=]++)"
    r"|!\[\]\[[^\[\]\n]*+\]",
    re.MULTILINE,
)


def markdown(file: File) -> str:
    pictures = 0

    def visible(part: re.Match[str]) -> str:
        nonlocal pictures
        if part["open"] is not None:
            raise file.refusal("a comment is never closed. End it with -->")
        pictures += bool(part["picture"])
        return part["code"] or part["alt"] or ""

    text = _PART.sub(visible, file.text())
    if pictures:
        file.notice_pictures(pictures)
    return text
