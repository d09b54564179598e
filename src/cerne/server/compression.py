"""Reading a compressed request body, without ever holding more of it than the limit allows."""

import gzip
import io
import sys
import zlib

from cerne.server.errors import Refusal

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PIECE = 1 << 20


def decompressed(raw: bytes, encoding: str, limit: int) -> bytes:
    if encoding not in ("gzip", "x-gzip", "zstd"):
        raise Refusal(415, f"A body may be compressed with gzip or zstd, not {encoding[:40]!r}.")
    plain = bytearray()
    try:
        with _reader(raw, encoding) as reader:
            while len(plain) <= limit and (piece := reader.read(PIECE)):
                plain += piece
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise Refusal(400, f"The body is not valid {encoding}: {error}") from None
    if len(plain) > limit:
        raise Refusal(413, f"Decompressed, the body is larger than {limit:,} bytes (server.max_body_bytes).")
    return bytes(plain)


def _reader(raw: bytes, encoding: str) -> gzip.GzipFile | zstd.ZstdFile:
    if encoding == "zstd":
        return zstd.ZstdFile(io.BytesIO(raw))
    return gzip.GzipFile(fileobj=io.BytesIO(raw))
