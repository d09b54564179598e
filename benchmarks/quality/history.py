"""Recorded agent runs, replayed call by call under a budget."""

import json
import re
from collections import Counter

from benchmarks.quality.counting import SLACK, percent, size

MODEL, READ_PRICE, WRITE_PRICE = "gpt-5.6", 0.1, 1.25
CHAT_BUDGET, BUDGETS = 6000, {"history-coding": 16_000, "history-sessions": 24_000}
REQUESTS, MIN_WORDS, OPENING_WORDS = 20, 5, 30
REACH = 100  # characters on each side of a value

_TOKEN = re.compile(r"\w+(?:[./@:-]\w+)*")
_NOT_A_WORD = re.compile(r"\d|\w[_./@]\w|[a-z][A-Z]")


class Meter:
    """One conversation's input, under a cache that keeps every prefix of whole messages."""

    def __init__(self):
        self.cache, self.tokens, self.cost = {}, 0, 0.0

    def send(self, pieces):
        node, total = self.cache, 0
        for piece in pieces:
            length = size(piece) + 2
            self.cost += length * (READ_PRICE if piece in node else WRITE_PRICE)
            node, total = node.setdefault(piece, {}), total + length
        self.tokens += total
        return total


def arguments_in(message):
    return [call["function"]["arguments"] for call in message.get("tool_calls") or ()]


def said_in(message):
    content = message.get("content") or ""
    texts = [part.get("text", "") for part in content] if isinstance(content, list) else [content]
    return "\n".join([*texts, *arguments_in(message)])


def pieces_of(request):
    return [json.dumps(request.get("tools", [])), *(f"{m['role']}\n{said_in(m)}" for m in request["messages"])]


def values_in(text):
    found = _TOKEN.findall(re.sub(r"\\[nt]", " ", text))
    return {token for token in found if len(token) > 4 and _NOT_A_WORD.search(token)}


def neighbours(value, text):
    """The ordinary words that stand near the value, anywhere in the text."""
    spans = (found.span() for found in re.finditer(re.escape(value), text))
    around = " ".join(f"{text[max(start - REACH, 0) : start]} {text[end : end + REACH]}" for start, end in spans)
    return {
        word for word in _TOKEN.findall(re.sub(r":|\\n", " ", around)) if len(word) > 2 and not _NOT_A_WORD.search(word)
    }


def is_usable(value, everything, sent):
    if value not in sent:
        return False
    original = neighbours(value, everything)
    return not original or not original.isdisjoint(neighbours(value, sent))


def requests_kept(messages, sent):
    """For each of the user's last requests, whether its opening is in view word for word."""
    said = [said_in(message).split() for message in messages if message["role"] == "user"]
    openings = [" ".join(words[:OPENING_WORDS]) for words in said if len(words) >= MIN_WORDS]
    flat = " ".join(" ".join(sent).split())
    return [opening in flat for opening in openings[-REQUESTS:]]


def replay(run, prepare, budget, totals, steps):
    full, actual, seen = Meter(), Meter(), set()
    for position, message in enumerate(run["messages"]):
        if message["role"] == "assistant":
            request = {"model": MODEL, "tools": run["tools"], "messages": run["messages"][:position]}
            prepared = prepare(json.loads(json.dumps(request)))
            whole, sent = pieces_of(request), pieces_of(prepared)
            totals.update(calls=1, over=actual.send(sent) > SLACK * budget)
            reused = values_in("\n".join(arguments_in(message))) & seen
            is_over = full.send(whole) > budget
            kept = requests_kept(request["messages"], sent) if is_over else []
            totals.update(requests=len(kept), kept=sum(kept))
            if is_over and reused:
                offered = {tool["function"]["name"] for tool in prepared.get("tools", ())}
                can_call = offered >= {call["function"]["name"] for call in message["tool_calls"]}
                steps.append(can_call and all(is_usable(v, "\n".join(whole), "\n".join(sent)) for v in reused))
        seen |= values_in(said_in(message))
    totals.update(tokens=actual.tokens, all_tokens=full.tokens, cost=actual.cost, all_cost=full.cost)


def measure(name, runs, start):
    budget, totals, steps = BUDGETS.get(name, CHAT_BUDGET), Counter(), []
    for run in runs:
        replay(run, start(budget), budget, totals, steps)
    return {
        "steps whole": percent(steps),
        "requests kept": 100 * totals["kept"] / max(totals["requests"], 1),
        "tokens": 100 * totals["tokens"] / totals["all_tokens"],
        "billed": 100 * totals["cost"] / totals["all_cost"],
        "over budget": 100 * totals["over"] / totals["calls"],
    }
