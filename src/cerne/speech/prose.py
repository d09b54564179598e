"""The sentences that the user typed, as against code, logs, letters and anything else pasted among them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cerne.speech.letters import any_of, fold
from cerne.speech.sentence import QUOTED

LONGEST_LINE = 8_000
LONGEST_SENTENCE = 1_500
READ_AT_EACH_END = 20_000
"""Nobody types more than this. Of a longer message, what the user wrote is before the paste or after it."""

_BLOCK = re.compile(r'(?P<fence>```+|~~~+|""")|<(?P<tag>[A-Za-z][\w:-]{0,40}+)(?: [^<>\n]{0,300})?>|<!--')
_OWN_TAGS = re.compile(r"user[_-]?(?:query|message|request|input|prompt)|task|feedback", re.IGNORECASE)
"""What coding clients wrap the user's own words in."""
_LONG_QUOTE = re.compile(r'(?:^|(?<=: ))["“][^"“”\n]{0,2000}+\n[^"“”]{0,4000}+["”]', re.MULTILINE)

_BULLET = re.compile(r"\s*(?:[-*•–]|\d{1,2}[.)])\s+(?:\[[ x]\] )?")
_RULER = re.compile(r"\s*[-=_*]{3,}\s*")
_NOT_PROSE = re.compile(
    any_of(r"""
        \s*[>|], (?:\t|[ ]{4}), \s*(?://|/\*|\*/|--[ ]|\$[ ]|@@|\+|[{}]|["'][\w-]+["']:), #+[ ]?[a-z!],
        #[ ](?:TODO|NOTE|FIXME), \W{0,2}\d{1,4}[-/:]\d\d[-/:\]]\S*\s, [A-Z][a-z]{2}[ ]+\d+[ ]\d\d:, \[[\w .:-]{1,30}\],
        \W?(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|TRACE|FAIL(?:ED)?|npm[ ](?:ERR|WARN))\b,
        (?:[\w.]{0,60}(?:Error|Exception|Warning)|error|warning|hint|fatal|remote|help):, [\w./-]{1,200}:\d+[:-],
        [\w.\[\]]{1,60}[ ]?[+:]?=[ ]?\S, (?:def|class|import|return|const|let|var|function|raise|assert)[ ].*[(=:;{]
    """)
)
_SPEAKER = re.compile(
    r"(?:cliente|atendente|vendedor|usuario|customer|agent|user|assistant|system|human|bot|ele|ela|[qa])\s?:\s"
)
_LETTER = re.compile(
    any_of(r"""
        (?:from|de|to|para): .{0,80}@, (?:subject|assunto):\s, \W*(?:forwarded|original) message,
        \W*mensagem (?:encaminhada|original), \W*encaminhad[ao]\W*$, begin forwarded,
        (?:on|em) .{5,120} (?:wrote|escreveu):
    """)
)
_OUTPUT = any_of("""
    logs?, errors?, erros?, output, saida, traceback, stack ?trace, code, codigo, snippet, diff, config, script,
    warnings?
""")
_WRITING = any_of("""
    e-?mails?, messages?, mensage(?:m|ns), msg, texts?, textos?, letter, carta, issue, ticket, readme, article, artigo,
    documents?, documento, docs?, transcript, transcricao, conversation, conversa, review, avaliacao, comments?,
    comentario, post, paragraphs?, paragrafo, sentences?, frases?, essay, redacao, story, historia, poem, poema,
    lyrics, letra, draft, rascunho, trecho, excerpt, passage, bio, resume, curriculo, template, modelo, prompt,
    examples?, exemplos?, description, descricao, report, relato, reclamacao, complaint, manual, contrato, contract,
    policy, said, says, wrote, writes, sent(?: me)?, replied, reads, disse, diz, dizia, dizendo, escreveu, mandou,
    enviou, falou, respondeu, recebi, received, translate, tradu[zc][ai]?r?, summari[sz]e, resum[ai]r?, proofread,
    rewrite, reescrev[ae], revis[ae], rephrase, paraphrase
""")
_PASTE_FOLLOWS = re.compile(rf"\b(?:(?P<output>{_OUTPUT})|{_WRITING})\b[^:.!?]{{0,60}}:(?=\s|$)")
_NO_PASTE_AFTER_ALL = re.compile(
    any_of(r"""
        \b(?:rules?|regras?|constraints?|preferences?|preferencias?|remember|lembre|always|never|sempre|nunca)\b,
        \b(?:meu|my|novo|new) (?:\w+ )?(?:e-?mail|documento)\b, \b(?:i|eu|como|ja) (?:said|disse|falei)\b,
        ^(?:when|whenever|for|in|on|about|quando|para|sobre|nos?|nas?)\b, ^\W*e-?mail:, \b(?:zip|postal|tracking) code:
    """)
)
_BACK_TO_THE_AGENT = re.compile(
    any_of(r"""
        (?:anyway|enfim|btw|by the way|alias|ah|oh)\b, .{0,80}\b(?:above|acima)\b,
        (?:please |por favor.? |can you |pode )?(?:fix|summari[sz]e|translate|investigate|implement|draft|explain)\b,
        (?:por favor.? |pode )?(?:corri[jg]|resum|tradu[zc]|investig|implement|explic|expliq)\w+\b,
        (?:what (?:do you|should i)|how (?:do|should) i|o que (?:voce acha|eu faco|eu respondo))
    """)
)
_ASIDE = re.compile(r"[.!?] (?=(?:And|Also|But|Oh|By the way|E|Ah|Mas|Por favor)\b)")
"""Where the user goes on after quoting an error in the middle of a line."""
_ABBREVIATION = re.compile(
    r"(?:\b(?i:av|al|dra?|sra?|mrs?|ms|st|ave|rd|apto?|ap|n|nr|num|(?<=order )no|tel|prof|vs|e\.g|i\.e)|\b[A-Z])$"
)
_SENTENCE_END = re.compile(rf"{QUOTED}|(?P<end>[.!?…]++)[)*_]{{0,3}}(?P<gap>\s|$)?")


class Typed(NamedTuple):
    text: str
    heading: str
    """The line that introduces the list which this sentence is in, such as "Rules:"."""


def typed_sentences(message: str) -> Iterator[Typed]:
    text = _LONG_QUOTE.sub("", _ends(_without_blocks(message.replace("\r\n", "\n"))))
    heading = ""
    for line in _unwrapped(_own_lines(text.split("\n"))):
        bullet = _BULLET.match(line)
        line = line[bullet.end() if bullet else 0 :].strip()
        for sentence in _split(line) if not line.startswith("#") else ():
            if len(sentence) <= LONGEST_SENTENCE:
                yield Typed(sentence, heading if bullet or ": " in sentence[:30] else "")
        if line and not bullet and ": " not in line[:30]:
            heading = line[-200:] if line.rstrip("*").endswith(":") or line.startswith("#") else ""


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
        done = at = at if tag and _OWN_TAGS.fullmatch(tag) else end + len(closing) if end >= 0 else len(text)
        kept.append("\n---\n" if done > block.end() else "\n\n")
    return re.sub(rf"</(?i:{_OWN_TAGS.pattern})>", "\n\n", "".join([*kept, text[done:]]))


def _ends(text: str) -> str:
    if len(text) <= 2 * READ_AT_EACH_END:
        return text
    return text[:READ_AT_EACH_END].rpartition("\n")[0] + "\n" + text[-READ_AT_EACH_END:].partition("\n")[2]


def _own_lines(lines: list[str]) -> Iterator[str]:
    if any(_is_indented_prose(line) for line in lines[:1]):
        lines = [line.strip() for line in lines]
    at = 0
    while at < len(lines):
        line, at = lines[at], at + 1
        folded = fold(line[:LONGEST_LINE])
        if _LETTER.match(folded):
            at = _end_of_writing(lines, at)
        elif len(line) > LONGEST_LINE or _SPEAKER.match(folded) or not _is_prose(line):
            yield ""
        elif intro := _paste_intro(folded):
            colons = folded.count(":", 0, intro.end())
            yield ":".join(line.split(":")[:colons])
            rest = folded[intro.end() :].strip()
            if rest[:1] in ('"', "“", "`"):
                yield line.split(":", colons)[-1]
            elif intro["output"] and (aside := _ASIDE.search(line.split(":", colons)[-1])):
                yield aside.string[aside.end() :]
            else:
                at = _end_of_paste(lines, at, is_output=bool(intro["output"]), has_begun=bool(rest))
        else:
            yield line


def _is_indented_prose(first_line: str) -> bool:
    return first_line.startswith(("    ", "\t")) and first_line.strip()[:1].isupper()


def _is_prose(line: str) -> bool:
    if bullet := _BULLET.match(line):
        return not _NOT_PROSE.match(line, bullet.end())
    return not (_NOT_PROSE.match(line) or line.rstrip().endswith(("{", "}", ");")))


def _paste_intro(line: str) -> re.Match[str] | None:
    for intro in _PASTE_FOLLOWS.finditer(line) if ":" in line else ():
        sentence = re.split(r"[.!?] ", line[max(intro.start() - 200, 0) : intro.end()])[-1]
        rest = line[intro.end() : intro.end() + 200]
        is_one_value = len(rest.split()) == 1
        is_a_remark = intro["output"] in ("code", "codigo", "config", "script") and re.match(r"(?: \w+){3}", rest)
        if not (is_one_value or is_a_remark or _NO_PASTE_AFTER_ALL.search(sentence)):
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
        if _RULER.fullmatch(lines[end]) or (not lines[end - 1].strip() and _BACK_TO_THE_AGENT.match(fold(lines[end]))):
            return end
    return len(lines)


def _unwrapped(lines: Iterator[str]) -> Iterator[str]:
    """Joins the lines of a paragraph that an editor wrapped."""
    held: list[str] = []
    for line in lines:
        if held and not (len(held[-1]) > 60 and held[-1][-1].isalpha() and line.lstrip()[:1].islower()):
            yield "\n".join(held)
            held = []
        held.append(line)
    yield "\n".join(held)


def _split(line: str) -> Iterator[str]:
    start = 0
    for stop in _SENTENCE_END.finditer(line):
        is_abbreviation = stop["end"] == "." and _ABBREVIATION.search(line[max(stop.start() - 10, 0) : stop.start()])
        is_initial_at_the_end = is_abbreviation and re.match(r"(?:I|Eu|My|Meu|Minha)\b", line[stop.end() :][:7])
        if stop["gap"] is not None and (is_initial_at_the_end or not is_abbreviation):
            yield line[start : stop.end()].strip()
            start = stop.end()
    if rest := line[start:].strip():
        yield rest
