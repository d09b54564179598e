"""One short line that tells a model what it could search for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from cerne import tokens
from cerne.toolbox.definitions import Definition
from cerne.toolbox.synonyms import subject_of

MAX_TOKENS = 50
_LONGEST_NAME = 80


def describe_kinds(tools: Sequence[Definition]) -> str:
    """The subjects in the tools' names, the one that covers the most tools first. The same tools give the same line."""
    line = ""
    for subject in _subjects([subject_of(title) for title in sorted(tool.title[:_LONGEST_NAME] for tool in tools)]):
        longer = f"{line}, {subject}" if line else subject
        if tokens.count(longer) > MAX_TOKENS:
            return f"{line} and more"
        line = longer
    return line


def _singular(word: str, spelled: set[str]) -> str:
    return next(
        (
            form
            for form in (word.removesuffix("s"), word.removesuffix("ies") + "y")
            if form not in (word, "new") and form in spelled
        ),
        word,
    )


def _subjects(names: list[list[str]]) -> Iterator[str]:
    spelled = {word for name in names for word in name}
    names = [[_singular(word, spelled) for word in name] for name in names]
    told: set[str] = set()
    while names := [name for name in names if name]:
        # Among equals the last word wins, since names tend to run from verb to noun.
        word, count = Counter(word for name in names for word in dict.fromkeys(reversed(name))).most_common(1)[0]
        pairs = Counter(pair for name in names for pair in pairwise(name) if word in pair).most_common(1)
        subject = pairs[0][0] if pairs and pairs[0][1] > 0.7 * count else (word,)
        yield " ".join(subject)
        told.update(subject)
        if count > 20 and count > len(names) / 3:  # a server's prefix, which hides the subjects under it
            names = [[each for each in name if each not in told] for name in names]
        else:
            names = [name for name in names if word not in name]
