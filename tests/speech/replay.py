"""Reads the cases in cases/*.txt, which are model-written and model-labelled, and plays them as memory would.

A case is a line: messages parted by " // ", then " => " and everything that should hold at the end, parted by " | ".
A message may open with the assistant's question in [[brackets]], and "\\n" is a line break. What holds is
`attribute=value`, or `rule~`, `task~` (not lasting) or `hint~` (inferred) with words of the instruction, or `nothing`.
"""

import re
import zlib
from pathlib import Path

from cerne.speech import claims_in, revokes
from cerne.text.folding import fold

FOLDER = Path(__file__).parent / "cases"


def read(path):
    return [line for line in path.read_text("utf-8").splitlines() if line and not line.startswith("#")]


def name(case):
    """Its first words and a checksum, which stay the same when other cases are added."""
    return "-".join([*re.findall("[a-z0-9]+", fold(case))[:5], f"{zlib.crc32(case.encode()):08x}"])


def messages(case):
    for turn in case.rpartition(" => ")[0].replace("\\n", "\n").split(" // "):
        asked, _, text = turn[2:].partition("]] ") if turn.startswith("[[") else ("", "", turn)
        yield asked, text


def held_after(case):
    held, said = [], list(messages(case))
    for at, (asked, text) in enumerate(said):
        held = [old for old in held if not (old.kind == "instruction" and revokes(text, old.text))]
        for claim in claims_in(text, asked=asked, earlier=said[:at]):
            held = [old for old in held if not _ends(claim, old)] + [claim] * (claim.kind != "retraction")
    return held


def _ends(claim, old):
    if claim.attribute != old.attribute:
        return False
    return fold(claim.value) == fold(old.value) or (not claim.value if claim.kind == "retraction" else claim.single)


def mistakes(case):
    """What was missed, and what was invented."""
    wanted = [want for want in case.rpartition(" => ")[2].split(" | ") if want != "nothing"]
    held = held_after(case)
    missed = [want for want in wanted if not any(_is(claim, want) for claim in held)]
    return missed, [f"{_sort(claim)}: {claim.text}" for claim in held if not any(_is(claim, want) for want in wanted)]


def _sort(claim):
    if claim.kind == "fact":
        return claim.attribute
    return "hint" if claim.inferred else "rule" if claim.lasting else "task"


def _is(claim, want):
    if "~" in want:
        sort, part = want.split("~")
        return _sort(claim) == sort and part in claim.text
    return want == f"{claim.attribute}={claim.value}" and claim.value in claim.text
