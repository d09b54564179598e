"""How clients reach the proxy: compressed bodies, WebSocket attempts and Azure's routes."""

import gzip
import json

import openai
import pytest
import zstandard
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.loop.speakers import PATHS, body_for

COMPRESSORS = {"gzip": gzip.compress, "zstd": zstandard.compress}


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_a_compressed_body_is_read_up_to_the_limit(serve, provider, encoding):
    proxy, compress = serve(max_body_bytes=100_000), COMPRESSORS[encoding]
    raw = json.dumps(body_for("responses", "Hello.", tools=False)).encode()

    def post(content):
        return proxy.http.post(PATHS["responses"], content=content, headers={"Content-Encoding": encoding})

    assert "x-cerne-report" in post(compress(raw[:20]) + compress(raw[20:])).headers
    assert post(compress(raw + b" " * 5_000_000)).status_code == 413
    assert post(compress(raw)[:-12]).status_code == post(raw).status_code == 400
    (received,) = provider.requests
    assert received.raw == raw
    assert "content-encoding" not in received.headers


def test_a_websocket_is_told_to_use_http(proxy, provider):
    with pytest.raises(InvalidStatus) as refusal:
        connect(proxy.url.replace("http", "ws") + PATHS["responses"], proxy=None)
    assert refusal.value.response.status_code == 426
    assert not provider.requests


@pytest.mark.parametrize("suffix", ["", "/openai", "/openai/v1/"])
def test_azures_routes_go_through_the_loop(serve, provider, suffix):
    proxy = serve(upstream=provider.url + suffix)
    client = openai.AzureOpenAI(azure_endpoint=proxy.url, api_key="k", api_version="2024-10-21", max_retries=0)
    client.chat.completions.create(model="support", messages=[{"role": "user", "content": "Oi!"}])
    client.responses.create(model="support", input="Olá!")
    assert [request.path for request in provider.requests] == [
        "/openai/deployments/support/chat/completions?api-version=2024-10-21",
        "/openai/responses?api-version=2024-10-21",
    ]
    assert provider.requests[0].headers["api-key"] == "k"
    assert len(proxy.conversations()) == 2
