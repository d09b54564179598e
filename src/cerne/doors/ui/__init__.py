"""The inspector: pages rendered on the server, with no script. Routes are plain functions, so they run in threads."""

from fastapi import APIRouter

from cerne.doors.ui import assets, calls, cases, conversations, doctor, knowledge, memory, overview, questions, queue

__all__ = ["router"]

router = APIRouter(include_in_schema=False)
for _view in (
    overview,
    questions,
    conversations,
    calls,
    doctor,
    cases,
    memory,
    knowledge,
    queue,
    assets,
):  # `assets` takes any other path
    router.include_router(_view.router)
