"""The embedder that runs on this CPU."""

import ctypes
import json
import os
import re
import sys
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from cerne.config.sections import SearchSettings
from cerne.errors import UpstreamError
from cerne.search.vectors import Vector, unit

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
        raise UpstreamError(f"the model {settings.model} could not be fetched ({_cause(error)})") from error
    try:
        return _load(folder)
    except Exception as error:  # tokenizers raises Exception itself
        raise UpstreamError(f"the model could not be loaded ({_cause(error)}); delete {folder} to renew it") from error


class LocalEmbedder:
    def __init__(self, folder: Path) -> None:
        import ctranslate2

        from cerne.search.tokeniser import load_tokeniser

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
            raise UpstreamError(f"the local model failed ({_cause(error)})") from error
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
