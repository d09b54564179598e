"""Token counts, and the providers' prompt caches."""

import hashlib
import json
import re
from functools import lru_cache
from itertools import accumulate

import toktok

from .script import Bill

LOOK_BACK = 20
IMAGE_TOKENS = 765
READS = {r"gpt-4o": 0.5, r"gpt-4\.1": 0.25, r"(opus|sonnet)-5[-.]5|gpt-6\.[12]": 0.05, "": 0.1}
WRITES = {3600: 2, 43200: 2.5}  # by the seconds that they live
DEAR = {r"haiku-5[-.]5": (100_000, 5), r"gpt-(5\.[4-9](?!-mini|-nano)|6)": (272_000, 2)}


@lru_cache(maxsize=8192)
def count(text):
    return toktok.batch_count([text.encode(errors="replace").decode()], "o200k_base", threads=1)[0]


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def chained(previous, value):
    return hashlib.sha256((previous + canonical(value)).encode(errors="surrogatepass")).hexdigest()[:24]


def cost_of(request):
    """Of an answered request's input, in tokens at the model's base price."""
    model, bill = request.body["model"], request.bill
    read = next(price for pattern, price in READS.items() if re.search(pattern, model))
    plain = bill.input - bill.cache_read - bill.cache_write
    dear = (times for pattern, (size, times) in DEAR.items() if re.search(pattern, model) and bill.input > size)
    return (plain + read * bill.cache_read + WRITES.get(bill.seconds, 1.25) * bill.cache_write) * next(dear, 1)


class Prompt:
    """A request as the model reads it: a row of pieces, with the hash and the size of each prefix."""

    def __init__(self, model):
        self.seed = model
        self.hashes, self.sizes, self.texts, self.tools = [], [], [], []
        self.last_text = ""
        self.breakpoints = []  # (position, seconds)

    def add(self, value, tokens, text=""):
        self.seed = chained(self.seed, value)
        self.hashes.append(self.seed)
        self.sizes.append(tokens)
        if text:
            self.texts.append(text)

    def add_tool(self, name, definition):
        self.tools.append(name)
        self.add(definition, count(canonical(definition)))

    @property
    def totals(self):
        return list(accumulate(self.sizes))


class Cache:
    def __init__(self):
        self._entries = {}  # prefix hash: (last use, seconds that it lives)

    def at_breakpoints(self, prompt, now, minimum, look_back=LOOK_BACK):
        """Only what a breakpoint wrote can be read, and only from a breakpoint at most `look_back` pieces later."""
        totals = prompt.totals
        reach = {at for end, _ in prompt.breakpoints for at in range(max(end - look_back + 1, 0), end + 1)}
        hit = max((at for at in reach if self._alive(prompt.hashes[at], now)), default=None)
        read = written = 0
        if hit is not None:
            read = written = totals[hit]
            self._entries[prompt.hashes[hit]] = (now, self._entries[prompt.hashes[hit]][1])
        for at, seconds in prompt.breakpoints:
            if totals[at] >= minimum:
                self._entries[prompt.hashes[at]] = (now, seconds)
                written = max(written, totals[at])
        return Bill(totals[-1], read, written - read, prompt.breakpoints[-1][1] if prompt.breakpoints else 0)

    def by_prefix(self, prompt, now, seconds, minimum=1024):
        """Any prefix of an earlier request is read, in steps of 128 tokens, and writing is free."""
        totals = prompt.totals
        read = max((size for key, size in zip(prompt.hashes, totals, strict=True) if self._alive(key, now)), default=0)
        self._entries.update(dict.fromkeys(prompt.hashes, (now, seconds)))
        return Bill(totals[-1], read // 128 * 128 if read >= minimum else 0)

    def _alive(self, key, now):
        return key in self._entries and now - self._entries[key][0] < self._entries[key][1]
