"""One short line that tells a model what the base is about."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from cerne.knowledge.governance import Version
from cerne.search.analyser import terms
from cerne.text import tokens
from cerne.text.blocks import defuse
from cerne.text.values import clip

MAX_TOKENS = 100
SAMPLE = 500


def describe_subjects(versions: Collection[Version]) -> str:
    """The collections, then the documents' titles or, where those do not fit, a word of each."""
    ordered = sorted(versions, key=lambda each: (each.details.row, each.id))
    sample = ordered[:: -(-len(ordered) // SAMPLE) or 1]
    groups = _commonest(each.details.collection for each in ordered)
    names = _commonest(map(_name, sample))
    if tokens.count(", ".join([*groups, *names])) > MAX_TOKENS:
        names = _commonest(map(_key_word, sample))
    line = ""
    for subject in dict.fromkeys([*groups, *names]):
        longer = f"{line}, {defuse(subject)}" if line else defuse(subject)
        if tokens.count(longer) > MAX_TOKENS:
            return f"{line} and more"
        line = longer
    return line


def _commonest(names: Iterable[str]) -> list[str]:
    return [name for name, _ in Counter(filter(None, names)).most_common()]


def _name(version: Version) -> str:
    """A catalogue's rows go by their file. No figure is given, since the line outlives the version."""
    details, first = version.details, version.passages[0]
    if details.is_item and details.source:
        return PurePosixPath(details.source).stem[:60]
    title = first.heading.partition(" > ")[0] or re.split(r"[\n;.!?]", first.text[:200].strip())[0]
    return clip(re.split(r"\S*\d", title)[0].strip(" :-?"), 60) or version.id[:60]


def _key_word(version: Version) -> str:
    """The title's word that the text repeats most, or else its longest."""
    name, text = _name(version), Counter(terms(version.passages[0].text[:2000]))
    in_title = Counter(terms(name)) if name in version.passages[0].text else Counter()
    words = [word for word in re.findall(r"[^\W\d]{3,}", name.rpartition(":")[2].lower()) if terms(word)]
    return max(words, key=lambda word: ((text - in_title)[terms(word)[0]], len(word)), default="")
