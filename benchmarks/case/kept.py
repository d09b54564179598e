"""Whether what a customer asks about later is in view, and whether the facts are right. Both match strings."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cerne
from benchmarks.quality import retrieval
from benchmarks.quality.counting import percent, size

AGENT = "gpt-5.6"
WAITS = {"same conversation": timedelta(minutes=1), "a month later": timedelta(days=30)}


def questions(threads, model, options):
    for name, settings in (("case", {"model": model}), ("built-in digest", {})):
        asked = [each for thread in threads for each in _asked(thread, settings)]
        for place in WAITS:
            shares, sizes = zip(*((share, tokens) for where, share, tokens in asked if where == place), strict=True)
            print(f"{name}, {place}: {percent(shares):.1f}% in view, in {fmean(sizes):,.0f} tokens", flush=True)


def facts(cases, model, options):
    def learn(settings, sessions):
        with cerne.Engine(":memory:", settings=settings) as engine:
            for number, session in enumerate(sessions):
                at = datetime.fromisoformat(session["at"])
                engine.memory.add(session["messages"], user="u", session=f"s{number}", at=at)
            _flush(engine)
            return [fact.text for fact in engine.memory.facts(user="u")]

    for name, settings in (("case", {"model": model}), ("rules", {})):
        figures = retrieval.facts(name, cases, lambda sessions, settings=settings: learn(settings, sessions))
        print(f"{name}: {figures['passed']:.1f}% passed", flush=True)


def _asked(thread, settings):
    """Each question is put to its own copy of the store."""
    messages, last = thread["messages"], datetime.fromisoformat(thread["times"][-1])
    with TemporaryDirectory() as folder:
        played, copy = Path(folder, "played.db"), Path(folder, "copy.db")
        with cerne.Engine(played, settings=settings) as engine:
            _play(engine, thread)
        for place, history, session in zip(WAITS, (messages, messages[:1]), ("s", "later"), strict=True):
            for probe in thread["probes"]:
                body = _body(thread, [*history, {"role": "user", "content": probe["text"]}])
                with cerne.Engine(shutil.copy(played, copy), settings=settings) as engine:
                    sent = engine.prepare(body, user="u", session=session, now=last + WAITS[place]).request
                text = "\n".join(map(_text, sent["messages"]))
                found = (any(each.casefold() in text.casefold() for each in wanted) for wanted in probe["wanted"])
                yield place, fmean(found), size(text)


def _play(engine, thread):
    for index, (message, at) in enumerate(zip(thread["messages"], thread["times"], strict=True)):
        if message["role"] == "assistant":
            body = _body(thread, thread["messages"][:index])
            turn = engine.prepare(body, user="u", session="s", now=datetime.fromisoformat(at))
            turn.record({"choices": [{"message": message}]})
    _flush(engine)


def _flush(engine):
    engine.flush()
    if failed := [case.error for case in engine.cases.all() if case.error]:
        raise SystemExit(f"An update failed. {failed[0]}")


def _body(thread, messages):
    return {"model": AGENT, "tools": thread["tools"], "messages": messages}


def _text(message):
    arguments = (call["function"]["arguments"] for call in message.get("tool_calls") or ())
    return "\n".join([message["role"], message.get("content") or "", *arguments])
