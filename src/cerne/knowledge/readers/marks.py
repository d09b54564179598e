"""What type and position tell a reader, written so that plain text still says it."""

import re

_UP, _DOWN = "\ufdd0", "\ufdd1"  # noncharacters, which no document holds
_RAISED = re.compile(f"{_UP}([^{_UP}{_DOWN}]*+){_DOWN}")
_AMOUNT = re.compile(rf"(R\$|€|[$£]){_DOWN}? ?\d[\d.,]*(?<![.,]\d\d)$")
_ORDINALS = {"o": "º", "a": "ª", "os": "ºs", "as": "ªs", **{each: each for each in ("st", "nd", "rd", "th", "º", "ª")}}
_SENTENCE = re.compile(r"\S(?:[^\n.!?]|[.!?](?! ))*+[.!?]?")
_ADDRESS = re.compile(r"https?://|mailto:|tel:", re.IGNORECASE)


def struck(text: str) -> str:
    """Sentence by sentence, so that the mark survives wherever the text is cut."""

    def mark(sentence: re.Match[str]) -> str:
        words = sentence[0].rstrip()
        return f"~~{words}~~{sentence[0][len(words) :]}"

    if not "".join(text.split("~~")[::2]).strip():
        return text  # all of it is marked already
    return _SENTENCE.sub(mark, text.replace("~~", ""))


def linked(text: str, address: str) -> str:
    """Only an address that a customer could follow is worth its tokens."""
    if not _ADDRESS.match(address) or not text.strip() or _ADDRESS.sub("", address).rstrip("/") in text:
        return text
    words = text.rstrip()
    return f"{words} ({address}){text[len(words) :]}"


def raised(text: str) -> str:
    """A superscript means nothing without what precedes it, so it is only marked here, for `settled`."""
    return f"{_UP}{text}{_DOWN}"


def settled(text: str) -> str:
    """With superscripts spelled out: R$ 49,90, m², 1º, and 30^1 for any other."""
    text = text.replace(_DOWN + _UP, "").replace("~~~~", "")
    spelled = _RAISED.sub(lambda found: _spelled(text[max(found.start() - 24, 0) : found.start()], found[1]), text)
    return spelled.replace(_UP, "").replace(_DOWN, "")


def _spelled(before: str, text: str) -> str:
    word = text.strip()
    if re.fullmatch(r"\d\d", word) and (amount := _AMOUNT.search(before)):
        mark = "" if before.endswith((",", ".")) else "," if amount[1] in ("R$", "€") else "."
        return mark + text.lstrip()
    if word in ("2", "3") and re.search(r"(?<![^\W\d])(?:[kcm]?m|ft|in)$", before):
        return text.translate(str.maketrans("23", "²³"))
    if word in _ORDINALS and re.search(r"(?:\d\.?|\b[nN]\.?)$", before):
        return text.replace(word, _ORDINALS[word])
    return f"^{text}" if before[-1:].strip() and re.fullmatch(r"-?\w[^$]*", text) else text
