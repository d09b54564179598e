"""The memory of a server with 50 tenants, beside that of a server with one.

    python -m benchmarks.tenants [--embedder none]

Every tenant has the same load: its own key, time zone and intents, 20 documents, and 3 customers of 4 calls each.
"""

import argparse
import random
import re
import tempfile
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import httpx2

from benchmarks.proxy import QUESTIONS, THINGS, Upstream, prose, start_cerne

DOCUMENTS, CUSTOMERS, CALLS = 20, 3, 4


def settings_of(names, embedder):
    lines = [f'search.embedder = "{embedder}"']
    for name in names:
        lines.append(f'tenants.{name}.memory.timezone = "America/Sao_Paulo"')
        lines.append(f'tenants.{name}.knowledge.intents.refund.examples = ["my money back from {name}", "a refund"]')
    return "\n".join([*lines, "[server.keys]", *(f'{name} = "key-of-{name}"' for name in names)])


def work(http, name):
    chance, key = random.Random(name), {"x-cerne-key": f"key-of-{name}"}
    for number in range(DOCUMENTS):
        text = f"About each {THINGS[number % len(THINGS)]} at {name}. {prose(chance, 3)}"
        http.put(f"/cerne/v1/knowledge/documents/d{number}", json={"text": text}, headers=key).raise_for_status()
    for customer in range(CUSTOMERS):
        messages, headers = [], key | {"x-cerne-user": f"customer-{customer}"}
        for _ in range(CALLS):
            messages.append({"role": "user", "content": chance.choice(QUESTIONS).format(chance.choice(THINGS))})
            Upstream.reply = prose(chance, 3)
            answer = http.post("/v1/chat/completions", json={"model": "gpt-4o", "messages": messages}, headers=headers)
            assert "x-cerne-fallback" not in answer.raise_for_status().headers
            messages.append(answer.json()["choices"][0]["message"])


def megabytes(count, upstream, embedder):
    names = [f"shop{number}" for number in range(count)]
    with (
        tempfile.TemporaryDirectory() as folder,
        start_cerne(upstream, Path(folder), settings_of(names, embedder)) as (port, _),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as http,
    ):
        for name in names:
            work(http, name)
        metrics = http.get("/metrics", headers={"x-cerne-key": f"key-of-{names[0]}"}).text
    return float(re.search(r"(?m)^process_resident_memory_bytes (\S+)", metrics)[1]) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedder", choices=["local", "none"], default="local")
    embedder = parser.parse_args().embedder
    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        one, fifty = (megabytes(count, f"http://127.0.0.1:{upstream.server_port}", embedder) for count in (1, 50))
        upstream.shutdown()
    print(f"Resident: {one:.0f} MB for one tenant, {fifty:.0f} MB for 50: {fifty / one:.2f} times.")
    raise SystemExit(fifty > 1.5 * one)


if __name__ == "__main__":
    main()
