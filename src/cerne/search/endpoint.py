"""Any OpenAI-compatible `/embeddings`."""

import os
from collections.abc import Sequence

import httpx2

from cerne.config.sections import SearchSettings
from cerne.errors import UpstreamError
from cerne.search.index import Vector, unit
from cerne.text import wire

BATCH = 64
PROBE = "hello"
"""Some providers answer a bad key with a 400 too. If they refuse even this, no text is at fault."""
_BAD_INPUT = (400, 413, 422)


class EndpointEmbedder:
    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings
        key = os.environ.get(settings.key_env or "")
        self._client = httpx2.Client(headers={"authorization": f"Bearer {key}"} if key else {})

    def embed(self, texts: Sequence[str], *, urgent: bool) -> list[Vector | None]:
        timeout = self._settings.timeout * (1 if urgent else 10)
        return [vector for at in range(0, len(texts), BATCH) for vector in self._batch(texts[at : at + BATCH], timeout)]

    def close(self) -> None:
        self._client.close()

    def _batch(self, texts: Sequence[str], timeout: float, *, is_half: bool = False) -> list[Vector | None]:
        response = self._post(texts, timeout)
        if response.status_code in _BAD_INPUT and (is_half or self._post([PROBE], timeout).is_success):
            half = len(texts) // 2  # one text can spoil a batch, so halve it until that one is alone
            if not half:
                return [None]
            return self._batch(texts[:half], timeout, is_half=True) + self._batch(texts[half:], timeout, is_half=True)
        if not response.is_success:
            raise UpstreamError(
                "the embeddings endpoint answered with status {status_code}", status_code=response.status_code
            )
        try:
            items = wire.parse(response.content)["data"]
            found = {item.get("index", position): item["embedding"] for position, item in enumerate(items)}
            return [unit(found.get(position) or ()) for position in range(len(texts))]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UpstreamError("the embeddings endpoint answered in an unexpected shape") from None

    def _post(self, texts: Sequence[str], timeout: float) -> httpx2.Response:
        settings = self._settings
        body: wire.Json = {"model": settings.model, "input": list(texts)}
        if settings.dimensions:
            body["dimensions"] = settings.dimensions
        try:
            return self._client.post(f"{str(settings.url).rstrip('/')}/embeddings", json=body, timeout=timeout)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise UpstreamError("the embeddings endpoint failed ({kind})", kind=type(error).__name__) from None
