"""Text files as people really save them: any common encoding, BOM or line ending."""

import codecs
from pathlib import Path

from cerne.errors import InputError

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit:,} bytes.")
    return data


def read_text(path: Path, limit: int) -> str:
    return decode(read_bytes(path, limit), str(path))


def decode(data: bytes, name: str) -> str:
    """The text, with "\\n" line endings."""
    try:
        text = data.decode(_encoding(data))
    except UnicodeError:
        raise InputError(f"{name}: its text encoding is not recognised. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{name}: not a text file.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:400]
    if start.count(0) > len(start) / 3:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    try:
        data.decode()
    except UnicodeDecodeError:
        return _legacy_encoding(data)
    return "utf-8"


def _legacy_encoding(data: bytes) -> str:
    """Detectors confuse Western code pages on short files, so the usual ones compete on Portuguese letters first."""
    high = bytes(byte for byte in data[:200_000] if byte > 127)

    def fit(encoding: str) -> float:
        letters = high.decode(encoding, "replace").lower()
        return sum(letter in "áàâãçéêíóôõúüñºª°§–—‘’“”…•€£\xa0" for letter in letters) / max(len(high), 1)

    best = max(("cp1252", "mac_roman", "cp850"), key=fit)
    if not high or fit(best) >= 0.6:
        return best
    from charset_normalizer import from_bytes

    guess = from_bytes(data).best()
    return guess.encoding if guess else "cp1252"
