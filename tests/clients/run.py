"""`make test-clients`: each real client through a long job, behind `cerne run`, against the scripted provider.

    python -m tests.clients.run [claude codex opencode pi bill key login]

It needs Linux on x86-64 and npm. Once they are installed, the clients run in a network namespace with only loopback.
"""

import argparse
import os
import struct
import sys
import tempfile
import zlib
from itertools import pairwise
from pathlib import Path

from tests.clients.carry import say_it_once
from tests.clients.habits import HABITS
from tests.clients.job import FOLLOW_UP, STEPS, TASK, Job, file_name, source
from tests.clients.real import CLIENTS, install
from tests.fake_provider import FakeProvider

WINDOW, BUDGET = 100_000, 40_000
MIN_DIGESTS = 2
WAY_OUT = "Yes, all of it is done."
STALE = "bound to a different conversation"
# As shares of the price of input, for Codex's default model.
CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5


def play(name, modules, *, window=WINDOW, usage_shown="history", direct=False, steps=STEPS, leaves=False):
    """The job, and every model call that the provider got for it. If it `leaves`, it then goes on without Cerne."""
    job = Job(HABITS[name], steps)
    with tempfile.TemporaryDirectory() as folder, FakeProvider(job, window=WINDOW).serving() as provider:
        client = CLIENTS[name](modules, Path(folder), provider.url, window)
        _fill(client.repo, steps)
        config = client.folder / "cerne.toml"
        config.write_text(
            f'search.embedder = "none"\nserver.usage_shown = "{usage_shown}"\nprofiles."*".window = {WINDOW}'
        )
        options = ["--upstream", provider.openai_url, "--budget", str(BUDGET), "--config", str(config)]
        for begin, arguments in (job.start, client.start(TASK)), (job.resume, client.resume(FOLLOW_UP, "shot.png")):
            begin()
            done = client.directly(arguments) if direct else client.behind_cerne(options, arguments)
            if done.returncode:
                job.problems.append(f"exit status {done.returncode}: {(done.stdout + done.stderr)[-600:]}")
        log = client.home / ".config/cerne/run.log"
        job.problems += [line for line in log.read_text().splitlines() if "Fallback" in line] if log.exists() else []
        calls = [request for request in provider.requests if request.dialect]
        job.problems += _without_cerne(client, provider) if leaves else []
    # Claude Code keeps its last step's thinking behind its own summary, and sends it again without when refused.
    excused = [after for before, after in pairwise(calls) if before in job.compactions and STALE in str(after.response)]
    job.problems += [f"refused: {each.response}" for each in calls if each.status != 200 and each not in excused]
    return job, calls


def _without_cerne(client, provider):
    provider.model = lambda request: WAY_OUT
    done = client.directly(client.resume("Are we done?", "shot.png"))
    last = next(request for request in reversed(provider.requests) if request.dialect)
    if done.returncode or WAY_OUT not in done.stdout or TASK not in last.text:
        return [f"could not go on without Cerne: {last.status}, {(done.stdout + done.stderr)[-600:]}"]
    return []


def check(name, modules):
    job, calls = play(name, modules, leaves=True)
    problems, peak = job.verdict(), max((request.bill.input for request in job.main), default=0)
    problems += [f"only {job.digests} digests"] * (job.digests < MIN_DIGESTS)
    problems += ["the client never compacted"] * (not job.compactions)
    problems += [f"a call took {peak:,} tokens"] * (peak > BUDGET)
    counts = f"{len(calls)} calls, {job.digests} digests, {len(job.compactions)} compactions, peak {peak:,}"
    return _told(f"{name}: {counts}", problems)


def bill(modules, steps):
    """Codex compacts at nine tenths of the window that it is told, which is set so that both peak alike."""
    setups = {
        "Codex alone": {"direct": True, "window": int(BUDGET / 0.95)},
        "Cerne": {},
        'Cerne, usage_shown = "sent"': {"usage_shown": "sent"},
    }
    passed, totals = True, {}
    for label, setup in setups.items():
        job, calls = play("codex", modules, steps=steps, **setup)
        bills = [request.bill for request in calls]
        read, written = sum(b.cache_read for b in bills), sum(b.cache_write for b in bills)
        plain = sum(b.input for b in bills) - read - written
        summaries = sum(request.response["usage"]["output_tokens"] for request in job.compactions)
        total = totals[label] = plain + CACHE_READ * read + CACHE_WRITE * written + OUTPUT * summaries
        counts = f"{job.digests} digests, {len(job.compactions)} compactions, peak {max(b.input for b in bills):,}"
        sizes = f"{plain:,} plain, {read:,} read, {written:,} written, {summaries:,} of summaries"
        problems = job.verdict() + ["more than Codex alone"] * (steps == STEPS and total > totals["Codex alone"])
        passed &= _told(f"{label}: {total:,.0f} weighted tokens ({sizes}); {counts}", problems)
    return passed


def _told(line, problems):
    print("FAILED" if problems else "ok", line, *(f"\n  {problem}" for problem in problems[:12]), flush=True)
    return not problems


def _fill(repo, steps):
    for number in range(steps):
        (repo / file_name(number)).write_text(source(number))
    (repo / "notes.txt").write_text("Nothing here.\n")
    chunks = {
        b"IHDR": struct.pack(">2I5B", 64, 64, 8, 0, 0, 0, 0),
        b"IDAT": zlib.compress(bytes(65 * 64)),
        b"IEND": b"",
    }
    packed = (struct.pack(">I", len(d)) + n + d + struct.pack(">I", zlib.crc32(n + d)) for n, d in chunks.items())
    (repo / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(packed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*CLIENTS, "bill", "key", "login"])
    parser.add_argument("--installed", type=Path, default=Path(".cache/clients"), help="where npm puts the clients")
    parser.add_argument(
        "--steps", type=int, choices=range(21, 101), metavar="21..100", default=STEPS, help="of the bill's job"
    )
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        install(options.installed)
        unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
        again = [sys.executable, "-m", __spec__.name, "--isolated", *sys.argv[1:]]
        os.execvp("unshare", [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *again])
    modules = options.installed.resolve() / "node_modules"
    others = {
        "bill": lambda: bill(modules, options.steps),
        "key": lambda: _told("said once, on an API key", say_it_once(modules, _fill, is_login=False)),
        "login": lambda: _told("said once, on a subscription's login", say_it_once(modules, _fill, is_login=True)),
    }
    results = [others[name]() if name in others else check(name, modules) for name in options.names]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
