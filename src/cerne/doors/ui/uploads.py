"""A form with one file."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from email import message_from_bytes, policy
from typing import Annotated

import anyio.to_thread
from fastapi import Depends

from cerne.doors.ui.visit import Visiting
from cerne.errors import InputError

MAX_PARTS = 20


@dataclass(frozen=True, slots=True)
class Upload:
    name: str
    content: bytes
    fields: Mapping[str, str]


async def _upload(visit: Visiting) -> Upload:
    """The server's own limit on a body applies."""
    kind = visit.request.headers.get("content-type", "").encode("latin-1")
    upload = await anyio.to_thread.run_sync(_parsed, kind, await visit.request.body())
    visit.check(upload.fields)
    if not upload.name:
        raise InputError("Choose a file.")
    return upload


def _parsed(kind: bytes, body: bytes) -> Upload:
    """Split here, since the e-mail parser would take a file apart line by line."""
    fields, name, content = defaultdict[str, str](str), "", b""
    boundary = message_from_bytes(b"content-type: " + kind[:500], policy=policy.HTTP).get_boundary()
    for part in (b"\r\n" + body).split(f"\r\n--{boundary}".encode(errors="replace"), MAX_PARTS)[1:-1]:
        head, _, value = part.partition(b"\r\n\r\n")
        headers = message_from_bytes(head[:2000].strip(), policy=policy.HTTP)
        if (filename := headers.get_filename()) is not None:
            name, content = filename, value
        else:
            fields[str(headers.get_param("name", header="content-disposition"))] = value.decode(errors="replace")
    return Upload(name, content, fields)


Uploaded = Annotated[Upload, Depends(_upload)]
