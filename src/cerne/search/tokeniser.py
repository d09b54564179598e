"""Text as the local model's ids.

`tokenizers` takes 300 MB to hold the default model's vocabulary, and a dict takes 40. So for a Unigram model it only
cleans and splits the text, and the words are cut into pieces here, with the same result.
"""

import json
import math
import re
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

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
