import argparse
import contextlib
import threading

from .provider import FakeProvider

parser = argparse.ArgumentParser(description="Serve the strict fake provider on loopback, and print its URL.")
parser.add_argument("--port", type=int, default=0)
parser.add_argument("--reply", default="ok", help="what the model always says")
options = parser.parse_args()

with FakeProvider(lambda request: options.reply, keep=1).serving(options.port) as fake:
    print(fake.url, flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        threading.Event().wait()
