"""The stylesheet and the icon. They need no key, so that the page which asks for one has them too."""

from fastapi import Response

from cerne.doors.ui.rendering import HEADERS, asset
from cerne.doors.ui.visit import new_router
from cerne.errors import NotFoundError

router = new_router()

_TYPES = {"style.css": "text/css", "icon.svg": "image/svg+xml"}
_FOR_GOOD = {"cache-control": "public, max-age=31536000, immutable"}  # pages name an asset with its hash


@router.get("/{name:path}")
def static(name: str) -> Response:
    if name not in _TYPES:
        raise NotFoundError("There is no such page.")
    return Response(asset(name), headers=HEADERS | _FOR_GOOD, media_type=_TYPES[name])
