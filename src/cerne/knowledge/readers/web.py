"""HTML as Markdown, without the page's navigation and scripts."""

import re
from typing import TYPE_CHECKING

from cerne.errors import ConfigError
from cerne.knowledge.readers.file import File, tidy
from cerne.knowledge.readers.prose import markdown_table

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

MAX_DEPTH = 200

_NOISE = "script, style, noscript, template, svg, nav, iframe, select, body > footer, [role=navigation]"
_BLOCK = re.compile(
    "p|div|section|article|main|header|footer|aside|[uod]l|d[td]|blockquote|figure|details|summary|form|hr|address|"
    "table|tr|caption"
)
_NESTING = re.compile(r"<(/?)(?:div|span|table|ul|ol|section|blockquote|b|i|font)\b", re.IGNORECASE)


def html(file: File) -> str:
    try:
        from selectolax.lexbor import LexborHTMLParser
    except ImportError:
        raise ConfigError.missing_extra("documents", "Reading HTML") from None
    source = file.text()
    _check_nesting(file, source)
    page = LexborHTMLParser(source)
    for node in reversed(page.css(_NOISE)):
        node.decompose()
    root = page.css_first("main") or page.body
    lines = (line.strip() for line in (_children(root, 0) if root else "").split("\n"))
    text = tidy("\n".join(lines)).strip()
    title = page.css_first("title")
    if text and title and title.text().strip() and not page.css_first("h1"):
        return f"# {' '.join(title.text().split())}\n\n{text}"
    return text


def _check_nesting(file: File, source: str) -> None:
    """Parsing takes time in the square of the depth."""
    depth = 0
    for tag in _NESTING.finditer(source):
        depth = max(depth - 1, 0) if tag[1] else depth + 1
        if depth > 10 * MAX_DEPTH:
            raise file.refusal(f"its tags are nested deeper than the limit of {10 * MAX_DEPTH:,} levels")


def _children(node: "LexborNode", depth: int) -> str:
    if depth > MAX_DEPTH:
        return node.text(separator=" ")
    return "".join([_markdown(child, depth + 1) for child in node.iter(include_text=True)])


def _markdown(node: "LexborNode", depth: int) -> str:
    tag = node.tag or ""
    if node.is_text_node:
        return re.sub(r"\s+", " ", node.text_content or "")
    if tag == "pre":
        return f"\n\n```\n{node.text().strip()}\n```\n\n"
    if tag == "table" and len(node.css("table")) <= 1 and node.css_first("th, td + td"):  # not one that lays out a page
        rows = [[_children(cell, depth) for cell in row.css("th, td")] for row in node.css("tr")]
        return f"\n\n{markdown_table(rows)}\n\n"
    inner = _children(node, depth)
    if re.fullmatch("h[1-6]", tag):
        return f"\n\n{'#' * int(tag[1])} {' '.join(inner.split())}\n\n" if inner.strip() else ""
    if tag == "a" and (link := node.attributes.get("href") or "").startswith("http") and link not in inner:
        return f"{inner} ({link})"
    shapes = {"li": f"\n- {inner.strip()}", "br": "\n", "td": f"{inner} ", "th": f"{inner} "}
    return f"\n\n{inner}\n\n" if _BLOCK.fullmatch(tag) else shapes.get(tag, inner)
