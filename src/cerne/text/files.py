"""Text files as people really save them: UTF-8, Windows-1252 or UTF-16, with any line ending."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from cerne.errors import InputError

# Given every code page to choose from, the library takes short Portuguese texts for Baltic or Chinese ones.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError("{path}: {what}.", path=path, what=error.strerror or error) from None
    if len(data) > limit:
        raise InputError("{path}: larger than the limit of {limit:,} bytes.", path=path, limit=limit)
    return data


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), str(path))


def decode(data: bytes, name: str) -> str:
    """The text, with "\\n" line endings."""
    # No threshold, since a valid file may be full of symbols. A declared charset is often left from an earlier save.
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError("{name}: not a text file, or its encoding is not recognised. Save it as UTF-8.", name=name)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
