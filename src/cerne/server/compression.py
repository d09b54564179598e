"""Reading a compressed request body, without ever holding more of it than the limit allows."""

import gzip
import io
import zlib

import zstandard

from cerne.server.errors import Refusal

PIECE = 1 << 20


def decompressed(raw: bytes, encoding: str, limit: int) -> bytes:
    if encoding not in ("gzip", "x-gzip", "zstd"):
        raise Refusal(415, f"A body may be compressed with gzip or zstd, not {encoding[:40]!r}.")
    plain = bytearray()
    try:
        with _reader(raw, encoding) as reader:
            while len(plain) <= limit and (piece := reader.read(PIECE)):
                plain += piece
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise Refusal(400, f"The body is not valid {encoding}: {error}") from None
    if len(plain) > limit:
        raise Refusal(413, f"Decompressed, the body is larger than {limit:,} bytes (server.max_body_bytes).")
    return bytes(plain)


def _reader(raw: bytes, encoding: str) -> gzip.GzipFile | zstandard.ZstdDecompressionReader:
    if encoding == "zstd":
        return zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
    return gzip.GzipFile(fileobj=io.BytesIO(raw))
