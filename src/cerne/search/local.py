"""The embedder that runs on this CPU.

`tokenizers` takes about 280 MB to hold the default model's vocabulary, and a dict takes 40. So for a Unigram model it
only cleans and splits the text, and the words are cut into pieces here, with the same result. `fastembed` loads that
vocabulary whole, which alone is more memory than all of this embedder takes.
"""

import ctypes
import json
import math
import os
import re
import sys
import uuid
from array import array
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from cerne.config.sections import SearchSettings
from cerne.errors import UpstreamError
from cerne.search.index import Vector, unit

_UNKNOWN_PENALTY = 10  # as in `tokenizers`


def load_tokeniser(file: Path, window: int) -> Callable[[str], list[int]]:
    """It gives at most `window` ids for a text, the opening and closing marks included."""
    spec = json.loads(file.read_bytes()) | {"padding": None, "truncation": None}
    if _is_plain_unigram(spec):
        return _Unigram(spec, window)
    whole = Tokenizer.from_str(json.dumps(spec))
    whole.enable_truncation(window)
    return lambda text: list(whole.encode(text).ids)


def _is_plain_unigram(spec: dict[str, Any]) -> bool:
    model, rules = spec["model"], ("normalized", "single_word", "rstrip")
    is_unigram = model.get("type") == "Unigram" and model["unk_id"] is not None and not model.get("byte_fallback")
    has_steps = all(spec[step] for step in ("normalizer", "pre_tokenizer", "post_processor"))
    return is_unigram and has_steps and not any(mark[rule] for mark in spec["added_tokens"] for rule in rules)


class _Unigram:
    def __init__(self, spec: dict[str, Any], window: int) -> None:
        self._scores = array("d", (score for _, score in spec["model"]["vocab"]))
        # Copied in one go, since pieces left among the parsed lists would keep all their memory from being freed.
        pieces = json.dumps([piece for piece, _ in spec["model"].pop("vocab")])
        self._ids = {piece: id for id, piece in enumerate(json.loads(pieces))}
        self._longest = max(map(len, self._ids))
        self._unknown, self._unknown_score = spec["model"]["unk_id"], min(self._scores) - _UNKNOWN_PENALTY
        wordless = {"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0]]}
        self._steps = Tokenizer.from_str(json.dumps(spec | {"model": wordless, "added_tokens": []}))
        self._opening, self._closing = self._steps.encode("").ids
        self._room = window - 2
        self._marks = {mark["content"]: mark["id"] for mark in spec["added_tokens"]}
        marks = ("(?<!\\s)\\s*+" * mark["lstrip"] + re.escape(mark["content"]) for mark in spec["added_tokens"])
        self._mark = re.compile(f"({'|'.join(marks) or '(?!)'})")

    def __call__(self, text: str) -> list[int]:
        ids: list[int] = []
        for at, part in enumerate(self._mark.split(text)):
            ids += [self._marks[part.lstrip()]] if at % 2 else self._of_words(part)
        return [self._opening, *ids[: self._room], self._closing]

    def _of_words(self, text: str) -> list[int]:
        words = self._steps.pre_tokenizer.pre_tokenize_str(self._steps.normalizer.normalize_str(text))
        return [id for word, _ in words[: self._room] for id in self._of_word(word)]

    def _of_word(self, word: str) -> list[int]:
        """The likeliest way to cut it, by Viterbi's algorithm. A run of unknown characters is one piece."""
        best = [(0.0, 0, 0)] + [(-math.inf, 0, 0)] * len(word)  # up to each place: score, last piece's start and id
        for start in range(len(word)):
            for end in range(start + 1, min(start + self._longest, len(word)) + 1):
                id = self._ids.get(word[start:end])
                if id is not None or end == start + 1:
                    score = best[start][0] + (self._unknown_score if id is None else self._scores[id])
                    if score > best[end][0]:
                        best[end] = score, start, self._unknown if id is None else id
        ids: list[int] = []
        end = len(word)
        while end:
            _, end, id = best[end]
            if id != self._unknown or ids[-1:] != [id]:
                ids.append(id)
        return ids[::-1]


BATCH = 16
WORKERS = min(os.cpu_count() or 1, 4)
FORMAT = 1
_NO_VOCABULARY = b'["0"]'


def open_local(settings: SearchSettings, *, download: bool) -> "LocalEmbedder | None":
    """None when the model is not here yet and may not be fetched."""
    name = re.sub(r"[^\w.-]+", "--", settings.model).strip(".-")
    folder = (settings.cache or _user_cache() / "cerne") / f"{name}-int8-{FORMAT}"
    try:
        if not folder.exists():
            if not download:
                return None
            from cerne.search.convert import install

            install(settings.model, folder)
    except Exception as error:  # the hub's client, the disk and the converter each raise their own
        raise UpstreamError(
            "the model {model} could not be fetched ({error})", model=settings.model, error=_cause(error)
        ) from error
    try:
        return _load(folder)
    except Exception as error:  # tokenizers raises Exception itself
        raise UpstreamError(
            "the model could not be loaded ({error}); delete {folder} to renew it", error=_cause(error), folder=folder
        ) from error


class LocalEmbedder:
    def __init__(self, folder: Path) -> None:
        import ctranslate2

        window = json.loads((folder / "sentence_bert_config.json").read_bytes())["max_seq_length"]
        self._ids_of = load_tokeniser(folder / "tokenizer.json", window)
        _drop_vocabulary(folder / "vocabulary.json")
        # One thread for each batch: threads that share a batch spin while they wait, and stall on a busy machine.
        self._encoder = ctranslate2.Encoder(str(folder), inter_threads=WORKERS, intra_threads=1)
        _release_freed_memory()

    def embed(self, texts: Sequence[str], *, urgent: bool) -> list[Vector | None]:
        ids = [self._ids_of(text) for text in texts]
        if len(ids) <= BATCH:
            return self._forward(ids)
        order = sorted(range(len(ids)), key=lambda position: len(ids[position]))  # like lengths need little padding
        batches = [[ids[position] for position in order[at : at + BATCH]] for at in range(0, len(order), BATCH)]
        with ThreadPoolExecutor(WORKERS) as pool:
            vectors = [vector for batch in pool.map(self._forward, batches) for vector in batch]
        return [vectors[position] for position in np.argsort(order)]

    def close(self) -> None:
        """The model stays loaded for the process's other engines."""

    def _forward(self, batch: list[list[int]]) -> list[Vector | None]:
        try:
            states = np.asarray(self._encoder.forward_batch(batch).last_hidden_state)
        except (RuntimeError, ValueError) as error:
            raise UpstreamError("the local model failed ({error})", error=_cause(error)) from error
        return [unit(state[: len(ids)].mean(axis=0)) for state, ids in zip(states, batch, strict=True)]


_load = lru_cache(maxsize=1)(LocalEmbedder)


def _drop_vocabulary(file: Path) -> None:
    """The converter has to write one, and the encoder would hold it in 20 MB, although it is only ever given ids."""
    with suppress(OSError):  # a read-only folder works as it is
        if file.stat().st_size > len(_NO_VOCABULARY):
            scratch = file.with_name(uuid.uuid4().hex)
            scratch.write_bytes(_NO_VOCABULARY)
            scratch.replace(file)


def _release_freed_memory() -> None:
    """glibc keeps what loading the model freed, unless it is asked to give it back."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _user_cache() -> Path:
    if chosen := os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA"):
        return Path(chosen)
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
