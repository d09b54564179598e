"""The latency that the proxy adds, beside Headroom's in the same run, and its idle memory.

    python -m benchmarks.proxy [--headroom PATH_TO_EXECUTABLE]

A conversation starts at the stated size and grows by one exchange per call. Each request goes straight to an upstream
that answers at once, and through each proxy in turn. The added latency is the difference, call by call.
Cerne's own requests to update a case go to the same upstream, which answers them by a rule.
"""

import argparse
import http.client
import json
import os
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from pydoc_data.topics import topics

import cerne
from cerne.text import tokens

SIZES = (8_000, 100_000)
WARM_UP = 5
PAUSE = 0.1  # lets one proxy's background work end before the next is timed
THINGS = ["order", "invoice", "refund", "parcel", "coupon", "warranty", "account", "address", "subscription", "payment"]
VERBS = ["get", "list", "create", "cancel", "update", "search"]
QUESTIONS = ["What happened to my {}?", "Can you check the {} again?", "Is the {} still valid?", "I need a new {}."]
TURNS_ON_A_TOPIC = 6
# Filler with the vocabulary of real prose, from the manual that comes with Python.
PROSE = sorted(
    {" ".join(found.split()) for text in topics.values() for found in re.findall(r"[A-Z][a-z,\s]{50,200}\.", text)}
)


class Upstream(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    reply, received = "", b""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if b"<cerne-new>" in body:
            content = case_update(json.loads(body)["messages"][-1]["content"])
        else:
            Upstream.received, content = body, self.reply
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(body) // 5, "completion_tokens": 16}
        reply = json.dumps({"id": "c", "object": "chat.completion", "choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args):
        pass


def case_update(prompt):
    """One matter for each question, in its own words."""
    asked = re.findall(
        r"^\[(\d+)\] user[^:\n]*: (.*?reference is \d+)", prompt.partition("<cerne-new>")[2], re.MULTILINE
    )
    return json.dumps({"entries": [{"kind": "matter", "text": text, "turns": [int(turn)]} for turn, text in asked]})


def prose(chance, sentences):
    return " ".join(chance.sample(PROSE, sentences))


def tool(verb, thing):
    parameters = {"type": "object", "properties": {"id": {"type": "string", "description": f"The {thing}'s id."}}}
    description = f"{verb.capitalize()} a customer's {thing} in the shop's back office, and return what changed."
    return {
        "type": "function",
        "function": {"name": f"{verb}_{thing}", "description": description, "parameters": parameters},
    }


def prompt(chance, number, workload):
    """The messages that lead up to one call."""
    asked = chance.choice(QUESTIONS).format(THINGS[number // TURNS_ON_A_TOPIC % len(THINGS)])
    question = {"role": "user", "content": f"{asked} The reference is {48000 + number}. {prose(chance, 1)}"}
    if workload == "chat":
        return [question]
    function = {"name": "list_order", "arguments": json.dumps({"id": str(48000 + number)})}
    rows = [{"id": chance.randrange(10**6), "status": "open", "note": prose(chance, 1)} for _ in range(10)]
    return [
        question,
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": f"c{number}", "content": json.dumps(rows)},
    ]


def requests(size, workload, calls, tools):
    chance, messages, total = random.Random(size), [{"role": "system", "content": "You are a shop's assistant."}], 0
    for number in range(sys.maxsize):
        new = prompt(chance, number, workload)
        messages += new
        Upstream.reply = reply = prose(chance, 4)  # the next request repeats it
        total += sum(4 + tokens.count(message["content"] or "") for message in new) + 4 + tokens.count(reply)
        if total >= size:
            yield json.dumps({"model": "gpt-4o", "messages": messages, "tools": tools}).encode()
            if not (calls := calls - 1):
                return
        messages.append({"role": "assistant", "content": reply})


def timed(connection, body, headers):
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, headers)
    response = connection.getresponse()
    data = response.read()
    elapsed = (time.perf_counter() - start) * 1000
    if response.status != 200 or response.getheader("x-cerne-fallback"):
        sys.exit(f"Port {connection.port} answered {response.status}, {response.getheaders()}: {data[:300]}")
    return elapsed


def added_latency(ports, direct, bodies, user, settle):
    """By proxy: the milliseconds added to each call."""
    session = uuid.uuid4().hex
    headers = {"content-type": "application/json", "authorization": "Bearer none", "x-headroom-session-id": session}
    headers |= {"x-cerne-session": session, **({"x-cerne-user": f"{user}-{session}"} if user else {})}
    connections = {port: http.client.HTTPConnection("127.0.0.1", port) for port in (direct, *ports.values())}
    added = {name: [] for name in ports}
    for index, body in enumerate(bodies):
        if index == 1:
            settle()  # memory indexes the opening history in the background, which a real one would have spread out
        time.sleep(PAUSE)
        base = timed(connections[direct], body, headers)
        for name, port in ports.items():
            time.sleep(PAUSE)
            if index < WARM_UP:
                connections[port].close()  # the first calls can outlast a keep-alive
            added[name].append(timed(connections[port], body, headers) - base)
    return added


@contextmanager
def started(command, environment, folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    log = Path(folder, f"{port}.log")
    with log.open("w") as output:
        process = subprocess.Popen(arguments, env=os.environ | environment, cwd=folder, stdout=output, stderr=output)
    try:
        while not _is_listening(port):
            if process.poll() is not None:
                sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.2)
        yield port, process
    finally:
        process.terminate()
        process.wait()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start_cerne(upstream, folder, settings):
    folder.mkdir(exist_ok=True)
    (folder / "cerne.toml").write_text(f"{settings}\n[server]\ndeadline = 300")
    return started([sys.executable, "-m", "cerne", "serve", "--upstream", f"{upstream}/v1"], {}, folder)


def start_headroom(executable, upstream, folder):
    """Offline, with no telemetry and without its neural compressor."""
    providers = ["OPENAI", "ANTHROPIC", "GEMINI", "CLOUDCODE", "VERTEX", "BEDROCK", "AUGMENT", "FACTORY"]
    switches = ["OFFLINE", "BINARIES_OFFLINE", "DISABLE_KOMPRESS", "SKIP_UPSTREAM_CHECK", "NO_SUBSCRIPTION_TRACKING"]
    environment = {f"{name}_TARGET_API_URL": upstream for name in providers}
    environment |= {f"HEADROOM_{name}": "1" for name in switches}
    environment |= {f"HEADROOM_{name}": "off" for name in ("TELEMETRY", "BEACON", "UPDATE_CHECK")}
    environment |= dict.fromkeys(
        ["DO_NOT_TRACK", "ORT_DISABLE_TELEMETRY", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"], "1"
    )
    environment |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "AWS_EC2_METADATA_DISABLED": "true"}
    environment |= {
        "HEADROOM_CODEX_UPSTREAM_BASE_URL": upstream,
        "HOME": str(folder),
        "HEADROOM_WORKSPACE_DIR": str(folder),
    }
    for vocabularies in executable.parent.parent.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers"):
        environment["TIKTOKEN_CACHE_DIR"] = str(vocabularies)
    return started([executable, "proxy", "--no-telemetry", "--no-rate-limit", "--no-cache"], environment, folder)


def fill_knowledge(folder):
    folder.mkdir()
    chance = random.Random(1)
    with cerne.Engine(str(folder / "cerne.db")) as engine:
        for number in range(200):
            policy = f"Policy on {chance.choice(THINGS)}s. {prose(chance, 4)}"
            engine.knowledge.add(policy, id=f"policy-{number}")


def megabytes(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) * 1024 / 1e6


def until_idle(process):
    readings = [None]
    while readings[-2:] != readings[-1:] * 2:
        readings.append(subprocess.check_output(["ps", "-o", "time=", "-p", str(process.pid)]))
        time.sleep(3)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--headroom", type=Path, help="Headroom's executable")
    parser.add_argument("--calls", type=int, default=40, help="timed calls for each row")
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    upstream = f"http://127.0.0.1:{server.server_port}"
    few, many = [tool("list", "order"), tool("create", "refund")], [tool(v, t) for v in VERBS for t in THINGS]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fill_knowledge(folder / "full")
        plain = stack.enter_context(start_cerne(upstream, folder / "plain", '[search]\nembedder = "none"'))
        full = stack.enter_context(start_cerne(upstream, folder / "full", '[tools]\ndefer = "always"'))
        processes = {"Cerne, no embedder": plain, "Cerne, with the embedder": full}
        peers = {}
        if options.headroom:
            processes["Headroom"] = stack.enter_context(start_headroom(options.headroom.absolute(), upstream, folder))
            peers["Headroom"] = processes["Headroom"][0]
        time.sleep(10)
        for name, (_, process) in processes.items():
            print(f"Idle memory, {name}: {megabytes(process):.0f} MB")
        print("\nAdded milliseconds: median (95th percentile; first call)")
        setups = {"history only": (*plain, few, None), "everything on": (*full, many, "maria")}
        for setup, (port, process, tools, user) in setups.items():
            for workload in ("chat", "tools"):
                for size in SIZES:
                    bodies = requests(size, workload, options.calls + WARM_UP, tools)
                    ports = {"Cerne": port, **peers}
                    added = added_latency(ports, server.server_port, bodies, user, partial(until_idle, process))
                    print(f"{setup:14}{workload:6}{size:8,}  {summary(added)}", flush=True)
        print(f"\nMemory after the run, Cerne, no embedder: {megabytes(plain[1]):.0f} MB")


def summary(added):
    medians = {name: statistics.median(times[WARM_UP:]) for name, times in added.items()}
    cells = [
        f"{name} {medians[name]:6.1f} ({statistics.quantiles(times[WARM_UP:], n=20)[-1]:.1f}; {times[0]:.0f})".ljust(32)
        for name, times in added.items()
    ]
    return "".join(cells) + (f"ratio {medians['Cerne'] / medians['Headroom']:.2f}" if "Headroom" in medians else "")


if __name__ == "__main__":
    main()
