"""The whole bill of long threads through `wrap`, updates included. Each call is priced under the cache, at its time."""

import json
import os
import shutil
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx2
from openai import OpenAI

import cerne
from cerne.diagnose.compare.replay import Meter
from cerne.diagnose.cost import price_of
from cerne.dialects import CHAT
from cerne.dialects.decoder import Decoder
from cerne.plan.profiles import profile_of
from cerne.text.dates import moment

SETUPS = {"defaults": None, "no model": False}
clock = threading.local()


class Agent:
    """A client whose own calls get the recorded replies. Only Cerne's updates reach the URL."""

    def __init__(self, options):
        self.sent, self.reply = None, None
        http = httpx2.Client(transport=httpx2.MockTransport(self._answer))
        self.client = OpenAI(base_url=options.url, api_key=os.environ.get(options.key_env or "", "-"), http_client=http)

    def call(self, engine, body, now, reply, **options):
        clock.now, self.reply = now, reply
        engine.wrap(self.client, user="u", **options).chat.completions.create(**body)
        return self.sent

    def _answer(self, request):
        self.sent = json.loads(request.content)
        return httpx2.Response(200, json={"choices": [{"index": 0, "message": self.reply, "finish_reason": "stop"}]})


def play(options, setup, row):
    """Returns the bill, and what each of the row's questions is then sent with."""
    price, bill, agent = price_of(options.priced_as), Counter(), Agent(options)
    meters = {side: (Meter(profile_of(options.priced_as)), Decoder()) for side in ("everything", "agent")}
    messages, times = row["messages"], [*map(datetime.fromisoformat, row["times"])]
    settings = {"case": {"model": options.model, "timeout": 1800}}
    with tempfile.TemporaryDirectory() as folder:
        with cerne.Engine(Path(folder, "played", "cerne.db"), settings=settings) as engine:
            for index in (index for index, message in enumerate(messages) if message["role"] == "assistant"):
                body = {"model": options.priced_as, "tools": row["tools"], "messages": messages[:index]}
                sent = agent.call(engine, body, times[index], messages[index], session="s", case=SETUPS[setup])
                engine.memory.flush()  # only the updates that are due anyway
                for (side, (meter, decoder)), each in zip(meters.items(), (body, sent), strict=True):
                    usage = meter.measure(
                        decoder.decode(each, CHAT.name, None), times[index], CHAT.message([messages[index]])
                    )
                    bill[side] += price.dollars(usage)
            for spent in engine.cases.spent(days=2):
                bill.update(updates=spent.calls, same=price.dollars(spent.usage))
                bill.update(cheaper=price_of(options.cheaper).dollars(spent.usage))
            if failed := engine.memory.failing():
                raise SystemExit(f"An update failed, so the bill would be too low. {failed[0].error}")
        return bill, list(_asked(agent, row, options, Path(folder), times[-1])) if options.contexts else []


def _asked(agent, row, options, folder, end):
    """Each question is put to its own copy of the store, with whatever the lazy updates have left unread."""
    places = {"same_session": ("s", row["messages"], 1), "next_month": ("later", row["messages"][:1], 30 * 24 * 60)}
    for place, (session, history, minutes) in places.items():
        for probe in row["probes"]:
            shutil.copytree(folder / "played", copy := Path(tempfile.mkdtemp(dir=folder), "copy"))
            messages = [*history, {"role": "user", "content": probe["text"]}]
            with cerne.Engine(copy / "cerne.db") as engine:
                body, reply = (
                    {"model": options.priced_as, "tools": row["tools"], "messages": messages},
                    {"role": "assistant", "content": "…"},
                )
                sent = agent.call(engine, body, end + timedelta(minutes=minutes), reply, session=session, case=False)
            lines = (f"{each['role']}\n{CHAT.message([each]).full_text}" for each in sent["messages"])
            yield {"place": place, **probe}, "\n\n".join(lines)


def compare(rows, model, options):
    with patch("cerne.engine.moment", lambda given: moment(given or clock.now)):
        for setup in SETUPS:
            with ThreadPoolExecutor(8) as pool:
                played = list(pool.map(partial(play, options, setup), rows))
            _report(setup, sum((bill for bill, _ in played), Counter()), len(rows))
            if options.contexts and setup == "defaults":
                _write(options.contexts, [each for _, asked in played for each in asked])
            options.contexts = None


def _report(setup, total, threads):
    same, cheaper = (total["agent"] + total[updates] for updates in ("same", "cheaper"))
    print(
        f"{setup:9} everything ${total['everything'] / threads:.3f} | agent ${total['agent'] / threads:.3f}"
        f" | {total['updates'] / threads:.1f} updates ${total['same'] / threads:.3f}"
        f" | {same / total['everything']:.1%} of everything, or {cheaper / total['everything']:.1%} with the cheaper",
        flush=True,
    )


def _write(folder, asked):
    folder.mkdir(parents=True, exist_ok=True)
    for number, (_, context) in enumerate(asked):
        (folder / f"{number:03}.txt").write_text(context, encoding="utf-8")
    key = {f"{number:03}": probe for number, (probe, _) in enumerate(asked)}
    folder.with_name(f"{folder.name}.key.json").write_text(json.dumps(key, ensure_ascii=False, indent=1), "utf-8")
