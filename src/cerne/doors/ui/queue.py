"""The background work, and every job that is failing."""

from fastapi import Response

from cerne.doors.ui.paging import PageNumber, page_of
from cerne.doors.ui.visit import Form, Visiting, new_router

router = new_router()


@router.get("/queue")
def queue(visit: Visiting, page: PageNumber = 1) -> Response:
    memory = visit.engine.memory
    return visit.page("queue", stats=memory.stats(), page=page_of(memory.failing(), page))


@router.post("/queue/retry")
def retry(visit: Visiting, form: Form) -> Response:
    visit.engine.memory.retry()
    return visit.done("retried", "/queue")
