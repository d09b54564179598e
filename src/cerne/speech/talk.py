"""Which words of a message are the user's own and not pasted, and whether they say anything or ask for work."""

import re
from collections.abc import Iterator

from cerne.lang.phrases import PASTED, TALK, Phrase
from cerne.text.folding import fold

LONGEST_LINE = 8_000
READ_AT_EACH_END = 20_000
"""Nobody types more than this. Of a longer message, what the user wrote is before the paste or after it."""

_BLOCK = re.compile(r'(?P<fence>```+|~~~+|""")|<(?P<tag>[A-Za-z][\w:-]{0,40}+)(?: [^<>\n]{0,300})?>|<!--')
_LONG_QUOTE = re.compile(r'(?:^|(?<=: ))["“][^"“”\n]{0,2000}+\n[^"“”]{0,4000}+["”]', re.MULTILINE)

BULLET = re.compile(r"\s*(?:[-*•–]|\d{1,2}[.)])\s+(?:\[[ x]\] )?")
_RULER = re.compile(r"\s*[-=_*]{3,}\s*")
_PASTE_FOLLOWS = Phrase(r"\b(?:(?P<output>{pasted.output})|{pasted.writing})\b[^:.!?]{0,60}:(?=\s|$)")
_NEXT_SENTENCE = re.compile(r"[.!?] +(?=(.{1,20}))")


def own_words(text: str) -> str:
    """A message without its pasted or forwarded text, quoted e-mail, code and a program's output."""
    text = _LONG_QUOTE.sub("", _ends(_without_blocks(text.replace("\r\n", "\n"))))
    unlabelled = PASTED.own_label.any_case.sub("", text, count=1) if _has_one_speaker(text) else text
    lines = _own_lines(unlabelled.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join("" if _RULER.fullmatch(line) else line for line in lines)).strip()


def _has_one_speaker(text: str) -> bool:
    return not any(PASTED.speaker.regex.match(fold(line[:20])) for line in text.split("\n")[1:])


def _without_blocks(text: str) -> str:
    """Fences and tags go with what they hold. An unclosed fence runs to the end; an unclosed tag is just a word."""
    closed = set(re.findall(r"</([\w:-]{1,41})>", text))
    kept, done, at = [], 0, 0
    while block := _BLOCK.search(text, at):
        at, tag = block.end(), block["tag"]
        if tag and tag not in closed:
            continue
        closing = f"</{tag}>" if tag else block["fence"] or "-->"
        end = text.find(closing, at)
        if tag and end < 0:
            closed.discard(tag)
            continue
        kept.append(text[done : block.start()])
        is_own = tag and PASTED.own_tags.any_case.fullmatch(tag)
        done = at = at if is_own else end + len(closing) if end >= 0 else len(text)
        kept.append("\n---\n" if done > block.end() else "\n\n")
    return re.sub(rf"</(?i:{PASTED.own_tags.source})>", "\n\n", "".join([*kept, text[done:]]))


def _ends(text: str) -> str:
    if len(text) <= 2 * READ_AT_EACH_END:
        return text
    return text[:READ_AT_EACH_END].rpartition("\n")[0] + "\n" + text[-READ_AT_EACH_END:].partition("\n")[2]


def _own_lines(lines: list[str]) -> Iterator[str]:
    if lines[0].startswith(("    ", "\t")) and lines[0].strip()[:1].isupper():  # indented prose
        lines = [line.strip() for line in lines]
    at, has_spoken, greets = 0, False, PASTED.greeting.regex.match
    while at < len(lines):
        line, at = lines[at], at + 1
        folded = fold(line[:LONGEST_LINE])
        greets_again = has_spoken and not lines[at - 2].strip() and greets(folded)  # people greet once
        if greets_again or PASTED.letter.regex.match(folded) or PASTED.headers.regex.match(fold(_head(lines, at - 1))):
            at = _end_of_writing(lines, at)
        elif len(line) > LONGEST_LINE or PASTED.speaker.regex.match(folded) or not _is_prose(line):
            at = _end_of_output(lines, at)
            yield ""
        elif intro := _paste_intro(folded):
            own, at = _around_paste(lines, at, folded, intro)
            yield from own
        elif pointer := _pointer(folded):
            letter = next((m for m in _NEXT_SENTENCE.finditer(line, pointer.end()) if greets(fold(m[1]))), None)
            yield line[: letter.start(1)] if letter else line
            at = _end_of_paste(lines, at, is_output=False, has_begun=bool(letter))
        else:
            has_spoken = has_spoken or len(line.split()) > (6 if greets(folded) else 1)
            yield line


def _head(lines: list[str], at: int) -> str:
    return "\n".join(line[:200] for line in lines[at : at + 4]) if ":" in lines[at][:5] else ""


def _around_paste(lines: list[str], at: int, folded: str, intro: re.Match[str]) -> tuple[list[str], int]:
    """The user's own part of the line that introduces a paste, and where the paste ends."""
    *before, after = lines[at - 1].split(":", folded.count(":", 0, intro.end()))
    rest = folded[intro.end() :].strip()
    if rest[:1] in ('"', "“", "`"):
        return [":".join(before), after], at
    if intro["output"] and (aside := PASTED.aside.regex.search(after)):
        return [":".join(before), after[aside.end() :]], at
    return [":".join(before)], _end_of_paste(lines, at, is_output=bool(intro["output"]), has_begun=bool(rest))


def _pointer(line: str) -> re.Match[str] | None:
    """With no colon, "is this e-mail real?" still says that what follows is someone else's."""
    return None if PASTED.no_paste_after_all.regex.search(line) else PASTED.points_at_a_text.regex.search(line)


def _end_of_output(lines: list[str], at: int) -> int:
    """A program prints plain sentences too. After two lines of its output, the rest of the paragraph is its own."""
    if at == len(lines) or not lines[at].strip() or _is_prose(lines[at]):
        return at
    ends = (end for end in range(at, len(lines)) if not lines[end].strip() or _returns(lines[end]))
    return next(ends, len(lines))


def _returns(line: str) -> bool:
    return (_turns_to_the_agent(line) or line.rstrip().endswith("?")) and _is_prose(line)


def _turns_to_the_agent(line: str) -> bool:
    return bool(PASTED.back_to_the_agent.regex.match(fold(line[:200])))


def _is_prose(line: str) -> bool:
    if bullet := BULLET.match(line):
        return not PASTED.not_prose.regex.match(line, bullet.end())
    return not (PASTED.not_prose.regex.match(line) or line.rstrip().endswith(("{", "}", ");")))


def _paste_intro(line: str) -> re.Match[str] | None:
    for intro in _PASTE_FOLLOWS.regex.finditer(line) if ":" in line else ():
        sentence = re.split(r"[.!?] ", line[max(intro.start() - 200, 0) : intro.end()])[-1]
        rest = line[intro.end() : intro.end() + 200]
        is_one_value = len(rest.split()) == 1
        is_a_remark = intro["output"] in PASTED.words.also_a_subject and re.match(r"(?: \w+){3}", rest)
        if not (is_one_value or is_a_remark or PASTED.no_paste_after_all.regex.search(sentence)):
            return intro
    return None


def _end_of_paste(lines: list[str], at: int, *, is_output: bool, has_begun: bool) -> int:
    """A program's output ends at a blank line. Writing has paragraphs, and ends when the user clearly returns."""
    while not has_begun and at < len(lines) and not lines[at].strip():
        at += 1
    if at < len(lines) and _RULER.fullmatch(lines[at]):  # what stands in for a block, or opens one
        closing = (end for end in range(at + 1, len(lines)) if _RULER.fullmatch(lines[end]))
        return next(closing, at) + 1
    if is_output:
        return next((end for end in range(at, len(lines)) if not lines[end].strip()), len(lines))
    return _end_of_writing(lines, at)


def _end_of_writing(lines: list[str], at: int) -> int:
    for end in range(at + 1, len(lines)):
        if _RULER.fullmatch(lines[end]) or (not lines[end - 1].strip() and _turns_to_the_agent(lines[end])):
            return end
    return len(lines)


_LONGEST_SMALL_TALK = 240
_WORD = re.compile(r"[^\W_]+")

_TEMPLATE = re.compile(r"\s*<(?!log|output|error|html)[a-z_]+>", re.IGNORECASE)
"""A program that hands an agent its task may put all of it in tags."""


def is_small_talk(text: str) -> bool:
    """Whether it holds nothing but greetings, thanks and acknowledgements."""
    return _only(TALK.small_talk.whole, text)


def asks_for_work(text: str) -> bool:
    """False for a mere go-ahead and for a paste with no words of the user's own. They leave the task as it was."""
    return not is_go_ahead(text) and bool(_TEMPLATE.match(text) or own_words(text))


def is_go_ahead(text: str) -> bool:
    """Whether it holds nothing but small talk and leave to continue: "ok, go on"."""
    return _only(TALK.no_work.whole, text)


def sounds_like_a_rule(text: str) -> bool:
    """Whether the user's own words have a "never" or the like. That keeps a line longer, and states nothing."""
    return bool(TALK.rule.whole.search(fold(text))) and bool(TALK.rule.whole.search(fold(own_words(text))))


def _only(phrases: re.Pattern[str], text: str) -> bool:
    if len(text) > _LONGEST_SMALL_TALK:
        return text.isspace()
    rest = phrases.sub("", " ".join(_WORD.findall(fold(text)))).split()
    return all(word in TALK.words.courteous or re.sub(r"(.)\1+", r"\1", word) in TALK.words.courteous for word in rest)
