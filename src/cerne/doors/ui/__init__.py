"""The inspector: pages rendered on the server, with no script. Routes are plain functions, so they run in threads."""

from fastapi import APIRouter, Response

from cerne.doors.ui import (
    calls,
    cases,
    conversations,
    doctor,
    editor,
    flags,
    knowledge,
    overview,
    rules,
    signing,
    uploads,
)
from cerne.doors.ui.rendering import HEADERS, asset
from cerne.doors.ui.visit import new_router
from cerne.errors import NotFoundError

__all__ = ["router"]

_TYPES = {"style.css": "text/css", "icon.svg": "image/svg+xml"}
_FOR_GOOD = {"cache-control": "public, max-age=31536000, immutable"}  # pages name an asset with its hash
_assets = new_router(needs_key=False)


@_assets.get("/{name:path}")
def static(name: str) -> Response:
    """These need no key, so that the page which asks for one has them too."""
    if name not in _TYPES:
        raise NotFoundError("There is no such page.")
    return Response(asset(name), headers=HEADERS | _FOR_GOOD, media_type=_TYPES[name])


router = APIRouter(include_in_schema=False)
for _view in (overview, conversations, calls, doctor, flags, cases, knowledge, editor, uploads, rules, signing):
    router.include_router(_view.router)
router.include_router(_assets)  # last, since it takes any other path
