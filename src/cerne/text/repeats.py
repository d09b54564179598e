"""Sentences that the agent says again and again, word for word. Only the last time is worth keeping."""

from functools import lru_cache

from cerne.text.sentences import split_line

MIN_WORDS = 5
MAX_LENGTH = 20_000  # characters


def without_repeats(reply: str, later: set[str]) -> str:
    """The reply less the sentences in `later`, which gains its own. Its opening stays, being the answer itself."""
    if "```" in reply or len(reply) > MAX_LENGTH:  # a line of code is no sentence
        return reply
    lines, is_changed = [], False
    for number, (line, sentences) in enumerate(_split(reply)):
        kept = [each for at, each in enumerate(sentences) if not (number or at) or each not in later]
        is_changed |= len(kept) < len(sentences)
        if kept or not sentences:
            lines.append(line if len(kept) == len(sentences) else " ".join(kept))
    later.update(each for _, sentences in _split(reply) for each in sentences if _is_prose(each))
    return "\n".join(lines).strip() if is_changed else reply


def stock_candidates(reply: str) -> set[str]:
    """The sentences of a reply that has no code."""
    if "```" in reply or len(reply) > MAX_LENGTH:
        return set()
    return {sentence for _, sentences in _split(reply) for sentence in sentences}


@lru_cache(maxsize=512)
def _split(reply: str) -> list[tuple[str, list[str]]]:
    return [(line, list(split_line(line))) for line in reply.split("\n")]


def _is_prose(sentence: str) -> bool:
    """A row of a list or a table belongs to it, however often it comes."""
    return sentence[:1].isalpha() and len(sentence.split(maxsplit=MIN_WORDS)) >= MIN_WORDS
