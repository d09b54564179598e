"""The answers that were paid for, kept as they arrive so that an interrupted run can go on."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cerne import files, wire
from cerne.errors import InputError
from cerne.wire import Json

MAX_BYTES = 200_000_000
_HEADER = b'{"journal":"cerne compare"}\n'


class Journal:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._answers: dict[str, Json] = {}
        data = files.read_bytes(path, MAX_BYTES) if path and path.exists() else b""
        if data and not data.startswith(_HEADER):
            raise InputError(f"{path} is not a journal of `cerne compare`, so it was left alone. Name another file.")
        for line in data.splitlines()[1:]:
            with suppress(ValueError, LookupError, TypeError):  # the line that an interruption cut short
                entry = wire.parse(line)
                self._answers[entry["key"]] = entry["answer"]

    def __contains__(self, key: str) -> bool:
        return key in self._answers

    def answer(self, key: str, ask: Callable[[], Json]) -> Json:
        if key not in self._answers:
            self._append(b"")  # a file that cannot be written should fail before anything is paid for
            self._answers[key] = ask()
            self._append(b"\n" + wire.dump({"key": key, "answer": self._answers[key]}))
        return self._answers[key]

    def _append(self, data: bytes) -> None:
        if not self._path:
            return
        try:
            with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(data if file.tell() else _HEADER + data)
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror or error}.") from None


def key_of(*parts: object) -> str:
    return hashlib.blake2b(wire.dump(parts), digest_size=16).hexdigest()
