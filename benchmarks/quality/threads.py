"""A thread is played, and then asked about its own past. It matches strings, so it cannot see a misleading context."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.quality.counting import percent, size
from benchmarks.quality.history import MODEL, pieces_of

WAITS = {"same conversation": timedelta(minutes=1), "a month later": timedelta(days=30)}


def measure(name, threads, ask):
    asked, figures = [each for thread in threads for each in ask(thread)], {}
    for place in WAITS:
        shares, sizes = zip(*((share, tokens) for where, share, tokens in asked if where == place), strict=True)
        figures |= {f"{place}, in view": percent(shares), f"{place}, tokens": fmean(sizes)}
    return figures


def questions(thread, *, settings=None, user="u", flush=lambda engine: engine.flush()):
    """For each question and place, the share of its answer in view and the tokens sent."""
    import cerne

    messages, times = thread["messages"], _times(thread)
    system = [message for message in messages[:1] if message["role"] == "system"]
    with TemporaryDirectory() as folder:
        played, copy = Path(folder, "played.db"), Path(folder, "copy.db")
        with cerne.Engine(played, settings=settings) as engine:
            _play(engine, thread, times, user)
            flush(engine)
        for place, history, session in zip(WAITS, (messages, system), ("s", "later"), strict=True):
            for probe in thread["probes"]:
                body = _body(thread, [*history, {"role": "user", "content": probe["text"]}])
                with cerne.Engine(shutil.copy(played, copy), settings=settings) as engine:
                    sent = engine.prepare(body, user=user, session=session, now=times[-1] + WAITS[place]).request
                text = "\n".join(pieces_of(sent)[1:])
                found = (any(each.casefold() in text.casefold() for each in wanted) for wanted in probe["wanted"])
                yield place, fmean(found), size(text)


def _times(thread):
    """Its own, or a minute to a message."""
    if "times" in thread:
        return [datetime.fromisoformat(at) for at in thread["times"]]
    start = datetime.now(UTC) - timedelta(days=31)
    return [start + timedelta(minutes=number) for number in range(len(thread["messages"]))]


def _play(engine, thread, times, user):
    for index, (message, at) in enumerate(zip(thread["messages"], times, strict=True)):
        if message["role"] == "assistant":
            turn = engine.prepare(_body(thread, thread["messages"][:index]), user=user, session="s", now=at)
            turn.record({"choices": [{"message": message}]})


def _body(thread, messages):
    return {"model": MODEL, "messages": messages, **({"tools": thread["tools"]} if thread["tools"] else {})}
