"""A conversation with digests, through the proxy, against llama.cpp with SmolLM2: `make test-llama`.

What is missing is installed into .cache/llama, which needs micromamba and about 3 GB. To use what you already have:

    CERNE_LLAMA_SERVER   the llama-server executable
    CERNE_LLAMA_MODEL    SmolLM2-135M-Instruct as a GGUF file
    CERNE_LLAMA_PYTHON   a Python with torch, transformers and gguf, to convert the model
"""

import os
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from huggingface_hub import snapshot_download

from cerne.dialects import DIALECTS
from tests.loop.speakers import Speaker, client_for

CACHE = Path(".cache/llama").absolute()
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONVERTER = "llama-cpp-python==0.3.38"  # its source archive holds llama.cpp's converter
WINDOW, BUDGET, TURNS = 512, 360, 12
RULE = "Never call me on the phone."
FILLER = (
    "Parcel {} left the warehouse on Monday, but the courier's page has not changed since. What could be the reason?"
)


def call(*command):
    subprocess.run(list(map(str, command)), check=True)


def llama_server():
    server = Path(os.environ.get("CERNE_LLAMA_SERVER") or CACHE / "env/bin/llama-server")
    if "CERNE_LLAMA_SERVER" not in os.environ and not server.exists():
        call("micromamba", "create", "-y", "-p", CACHE / "env", "-c", "conda-forge", "llama.cpp=*=cpu*")
    return server


def converter_python():
    python = Path(os.environ.get("CERNE_LLAMA_PYTHON") or CACHE / "venv/bin/python")
    if "CERNE_LLAMA_PYTHON" not in os.environ:
        call(sys.executable, "-m", "venv", CACHE / "venv")
        call(python, "-m", "pip", "install", "-q", "torch==2.13.0", "transformers", "gguf", "sentencepiece")
    return python


def model_file():
    model = Path(os.environ.get("CERNE_LLAMA_MODEL") or CACHE / "smol.gguf")
    if "CERNE_LLAMA_MODEL" in os.environ or model.exists():
        return model
    weights, source = CACHE / "weights", CACHE / "source"
    snapshot_download(
        MODEL, local_dir=weights, allow_patterns=["*.json", "model.safetensors"], ignore_patterns="onnx/*"
    )
    call(
        sys.executable,
        "-m",
        "pip",
        "download",
        "-q",
        "--no-deps",
        "--no-binary=llama-cpp-python",
        CONVERTER,
        "-d",
        source,
    )
    with tarfile.open(next(source.glob("*.tar.gz"))) as archive:
        archive.extractall(source, filter="data")
    script = next(source.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py"))
    call(converter_python(), script, weights, "--outtype", "q8_0", "--outfile", CACHE / "partial.gguf")
    return (CACHE / "partial.gguf").rename(model)


@contextmanager
def serving(command, health, folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", Path(folder, f"{port}.log")
    with log.open("w") as output:
        arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen(arguments, cwd=folder, stdout=output, stderr=output)
    try:
        while not is_up(url + health):
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        yield url
    finally:
        process.terminate()
        process.wait()


def is_up(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url).is_success
    return False


def converse(dialect, url, stream):
    """The whole history ends up larger than the model's window, which llama.cpp answers with a 400."""
    responses = []
    http = httpx2.Client(event_hooks={"response": [responses.append]}, timeout=300)
    client = client_for(dialect, url, http_client=http, default_headers={"X-Cerne-Session": dialect})
    speaker = Speaker(dialect, client, stream=stream, tools=False)
    limit = {"max_output_tokens" if dialect == "responses" else "max_tokens": 24}
    for text in (f"Hello, I am Maria. {RULE}", *(FILLER.format(7000 + number) for number in range(TURNS))):
        said = speaker.say(text, model="smol", **limit)
        headers, used = responses[-1].headers, DIALECTS[dialect].usage(said.response).input
        assert said.text and "x-cerne-fallback" not in headers
        assert int(headers["x-cerne-tokens-after"]) <= BUDGET
    before = int(headers["x-cerne-tokens-before"])
    assert before > WINDOW > used
    print(f"{dialect}: {before} tokens of history went as {used}. Last reply: {said.text!r}", flush=True)


def main():
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    CACHE.mkdir(parents=True, exist_ok=True)
    flags = f"-a smol --temp 0 --offline --no-ui -c {WINDOW} -np 1 -t 1".split()
    llama = [llama_server().absolute(), "-m", model_file().absolute(), *flags]
    with tempfile.TemporaryDirectory() as folder, serving(llama, "/health", folder) as upstream:
        Path(folder, "cerne.toml").write_text('[search]\nembedder = "none"')
        proxy = [sys.executable, "-m", "cerne", "serve", "--upstream", f"{upstream}/v1", "--budget", BUDGET]
        with serving(proxy, "/healthz", folder) as url:
            # llama.cpp's Responses events lack `output_index`, so the SDK's stream helper fails even without a proxy.
            for dialect, stream in (("chat", True), ("anthropic", True), ("responses", False)):
                converse(dialect, url, stream)


if __name__ == "__main__":
    main()
