"""HTML as Markdown, without the page's navigation and scripts. selectolax parses it as a browser would.

General converters read R$ 79<sup>99</sup> as R$ 7999, show hidden text, and shift the cells beside a merged one.
"""

import re
from contextlib import suppress
from html import unescape
from typing import TYPE_CHECKING

from cerne.errors import ConfigError
from cerne.knowledge.readers import marks
from cerne.knowledge.readers.file import File, tidy
from cerne.knowledge.readers.marks import MAX_COLUMNS, MAX_MERGED, Grid, MergedCell, markdown_table, spread
from cerne.lang.texts import say

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_DEPTH = 200
MAX_STYLE_RULES = 100

_NOISE = "script, style, noscript, template, svg, nav, iframe, select, body > footer, [role=navigation]"
_BLOCKS = (
    "p|div|section|article|main|header|footer|aside|[uod]l|d[td]|blockquote|figure|details|summary|form|hr|address|"
    "table|tr|caption"
)
_TAGS = (
    f"{_BLOCKS}|h[1-6]|li|t[dh]|thead|tbody|tfoot|col|colgroup|pre|br|img|a|b|i|u|s|em|strong|span|font|su[bp]|small|"
    "del|ins|strike|code|mark|center|script|style|iframe|html|head|body|meta|o:p"
)
_BLOCK = re.compile(_BLOCKS)
_MARKUP = re.compile(rf"</(?:{_TAGS})>|<br ?/?>|<img [^<>]*src=", re.IGNORECASE)
_NO_TAG = re.compile(rf"<(?!!--|/?(?:{_TAGS})[\s/>])", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#\d{2,6}|#x[\da-f]{2,5}|[a-z]{2,8});", re.IGNORECASE)
_NESTING = re.compile(r"<(/?)(?:div|span|table|ul|ol|section|blockquote|b|i|s|del|su[bp]|font)\b", re.IGNORECASE)
_STRUCK = re.compile(r"line-through|\bstrike|\b(?:old-price|price-old|riscado)\b", re.IGNORECASE)
_CENTS = re.compile(r"cents\b|centavos", re.IGNORECASE)
_RAISED = re.compile(r"vertical-align\s*:\s*super", re.IGNORECASE)
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_OPENS_ON_CLICK = re.compile(r"accordion|collaps|panel|\btab|faq|answer|resposta|region", re.IGNORECASE)


def html(file: File) -> str:
    page = _parse(file, file.text())
    root = page.css_first("main") or page.body
    if root and (pictures := [each for each in root.css("img") if "alt" not in each.attributes]):
        file.notice_pictures(len(pictures))
    text = _text(file, root)
    title = page.css_first("title")
    if text and title and title.text().strip() and not page.css_first("h1"):
        return f"# {' '.join(title.text().split())}\n\n{text}"
    return text


def cell(file: File, text: str) -> str:
    """A table's value, which help desks export as HTML. A mere mention of <b>, or a <placeholder>, stays."""
    if not _MARKUP.search(text):
        return tidy(_ENTITY.sub(lambda entity: unescape(entity[0]), text)) if "&" in text else text
    source = _NO_TAG.sub("&lt;", text)
    if not re.search(r"<(?:p|div|br|li|tr)\b", source, re.IGNORECASE):
        source = source.replace("\n", "<br>")
    try:
        body = _parse(file, source).body
    except ConfigError:
        file.notice("HTML in its values was left as it is. Install the `documents` extra to have it read")
        return text
    if body and body.css_first("img:not([alt])"):
        file.notice("the pictures in its values were not read")
    return _text(file, body)


def _parse(file: File, source: str) -> "LexborHTMLParser":
    try:
        from selectolax.lexbor import LexborHTMLParser
    except ImportError:
        raise ConfigError.missing_extra("documents", say("Reading HTML")) from None
    _check_nesting(file, source)
    page = LexborHTMLParser(source)
    _apply_styles(file, page)
    for node in reversed(page.css(_NOISE)):
        node.decompose()
    return page


def _check_nesting(file: File, source: str) -> None:
    """Parsing takes time in the square of the depth."""
    depth = 0
    for tag in _NESTING.finditer(source):
        depth = max(depth - 1, 0) if tag[1] else depth + 1
        if depth > 10 * MAX_DEPTH:
            raise file.refusal("its tags are nested deeper than the limit of {limit:,} levels", limit=10 * MAX_DEPTH)


def _apply_styles(file: File, page: "LexborHTMLParser") -> None:
    """Copy to their elements the page's own rules that strike or hide. Those for some screens only do not count."""
    from selectolax.lexbor import SelectolaxError

    rules, depth, selector = [], 0, ""
    for text, brace in re.findall(r"([^{}]*+)([{}]|$)", " ".join(each.text() for each in page.css("style"))):
        if brace == "{":
            depth, selector = depth + 1, text.rpartition("*/")[2].rpartition(";")[2].strip()
        elif brace:
            if depth == 1 and ("line-through" in text or _HIDDEN.search(text)):
                rules.append((selector, text))
            depth = max(depth - 1, 0)
    if len(rules) > MAX_STYLE_RULES:
        file.notice("only the first {limit} style rules that hide or strike text were applied", limit=MAX_STYLE_RULES)
    for selector, style in rules[:MAX_STYLE_RULES]:
        with suppress(SelectolaxError):  # as a browser passes over a selector that it does not know
            for node in page.css(selector) if selector else ():
                node.attrs["style"] = f"{node.attributes.get('style') or ''};{style[:500]}"


def _text(file: File, root: "LexborNode | None") -> str:
    lines = (line.strip() for line in (_children(file, root, 0) if root else "").split("\n"))
    return re.sub(r"\n{3,}", "\n\n", tidy(marks.settled("\n".join(lines)))).strip()


def _children(file: File, node: "LexborNode", depth: int) -> str:
    if depth > MAX_DEPTH:
        return node.text(separator=" ")
    parts, number = [], _number(node, "start", 1)
    for child in node.iter(include_text=True):
        text = _markdown(file, child, depth + 1)
        if child.tag == "li" and text.strip():
            number = _number(child, "value", number)
            text = f"\n{f'{number}.' if node.tag == 'ol' else '-'} {text.strip()}"
            number += 1
        parts.append(text)
    return "".join(parts)


def _markdown(file: File, node: "LexborNode", depth: int) -> str:
    tag = node.tag or ""
    if node.is_text_node:
        return re.sub(r"\s+", " ", node.text_content or "")
    if not node.is_element_node or _is_hidden(file, node):
        return ""
    if tag == "pre":
        return f"\n\n```\n{node.text().strip()}\n```\n\n"
    if tag == "table" and len(node.css("table")) <= 1 and node.css_first("th, td + td"):  # not one that lays out a page
        return f"\n\n{_table(file, node, depth)}\n\n"
    inner = _marked(node, _children(file, node, depth))
    if re.fullmatch("h[1-6]", tag):
        return f"\n\n{'#' * int(tag[1])} {' '.join(inner.split())}\n\n" if inner.strip() else ""
    if tag == "img":
        return f" [{' '.join(label.split())}] " if (label := node.attributes.get("alt")) else ""
    shapes = {"br": "\n", "td": f"{inner} ", "th": f"{inner} "}
    return f"\n\n{inner}\n\n" if _BLOCK.fullmatch(tag) else shapes.get(tag, inner)


def _marked(node: "LexborNode", text: str) -> str:
    look = _attributes(node, "class", "style")
    if node.tag in ("s", "del", "strike") or _STRUCK.search(look):
        return marks.struck(text)
    is_cents = (node.tag in ("sub", "small") or _CENTS.search(look)) and re.fullmatch(r"\d\d", text)
    if node.tag == "sup" or _RAISED.search(look) or is_cents:
        return marks.raised(text)
    return marks.linked(text, node.attributes.get("href") or "") if node.tag == "a" else text


def _is_hidden(file: File, node: "LexborNode") -> bool:
    """A FAQ's answers are often hidden until they are clicked, and those count as shown."""
    if "hidden" not in node.attributes and not _HIDDEN.search(_attributes(node, "style")):
        return False
    around = [each for each in (node, node.parent) if each and each.tag != "body"]
    if node.tag not in ("tr", "td", "th", "span") and (
        "aria-labelledby" in node.attributes
        or any(_OPENS_ON_CLICK.search(_attributes(each, "class", "id", "role")) for each in around)
    ):
        return False
    if node.text().strip():
        file.notice("text that the page hides was left out")
    return True


def _table(file: File, table: "LexborNode", depth: int) -> str:
    rows = [row for row in table.css("tr") if not _is_hidden(file, row)]
    grid: Grid = []
    spans = []
    taken_until = [0] * MAX_COLUMNS  # for each column, the first row that no cell from above covers
    for at, row in enumerate(rows):
        cells: list[str] = []
        for node in (each for each in row.css("th, td") if not _is_hidden(file, each)):
            while len(cells) < MAX_COLUMNS and taken_until[len(cells)] > at:
                cells.append("")
            height, width = _number(node, "rowspan", 1) or len(rows), _number(node, "colspan", 1) or 1
            if len(cells) + width > MAX_COLUMNS:
                raise file.refusal("a table has more than the limit of {limit} columns", limit=MAX_COLUMNS)
            taken_until[len(cells) : len(cells) + width] = [at + height] * width
            if height > 1 or width > 1:
                spans.append(MergedCell(at, len(cells), height, width))
            cells += [_marked(row, _markdown(file, node, depth)).strip(), *[""] * (width - 1)]
        grid.append(cells)
        if len(cells) * len(rows) > MAX_MERGED:
            raise file.refusal("a table has more than the limit of {limit:,} cells", limit=MAX_MERGED)
    width = max((at + 1 for cells in grid for at, text in enumerate(cells) if text), default=0)
    grid = [(cells + [""] * width)[:width] for cells in grid]
    spread(file, grid, spans)
    headers = next((at for at, row in enumerate(rows) if not _is_header(row)), 1)
    caption = "".join(_markdown(file, each, depth) for each in table.css("caption"))
    return caption + markdown_table(grid, headers)


def _is_header(row: "LexborNode") -> bool:
    return not row.css_first("td") or bool(row.parent and row.parent.tag == "thead")


def _attributes(node: "LexborNode", *names: str) -> str:
    return " ".join(node.attributes.get(name) or "" for name in names)


def _number(node: "LexborNode", name: str, default: int) -> int:
    digits = re.match(r"\s*(\d{1,9})", _attributes(node, name))
    return int(digits[1]) if digits else default
