"""Conversations and their reports."""

from datetime import datetime

from cerne.call.archive import ConversationInfo
from cerne.doors.api.fields import Limit, Model, Name, Offset, UserInQuery
from cerne.doors.api.reports import Report
from cerne.doors.api.routing import MISSING, Exact, Tenant, new_router
from cerne.log.messages import Role

router = new_router("log")


class Conversations(Model):
    conversations: list[ConversationInfo]


class LoggedMessage(Model):
    at: datetime
    role: Role
    text: str
    """With a line for each tool call."""


class Messages(Model):
    messages: list[LoggedMessage]


class Reports(Model):
    reports: list[Report]


@router.get("/conversations")
def list_conversations(
    engine: Tenant, user: UserInQuery | None = None, limit: Limit = 50, offset: Offset = 0
) -> Conversations:
    """The most recently active first."""
    return Conversations(conversations=engine.log.conversations(user=user, limit=limit, offset=offset))


@router.get("/conversations/{id}/messages", responses=MISSING)
def list_messages(id: Name, engine: Tenant, limit: Limit = 1000, offset: Offset = 0) -> Messages:
    """The main branch, from its start."""
    page = engine.log.messages(id)[offset : offset + limit]
    return Messages(messages=[LoggedMessage(at=at, role=each.role, text=each.full_text) for at, each in page])


@router.get("/conversations/{id}/reports", response_model=Reports, responses=MISSING)
def list_reports(id: Name, engine: Tenant, limit: Limit = 1000, offset: Offset = 0) -> Exact:
    """The oldest first, without their items."""
    return Exact({"reports": [each.to_dict(items=False) for each in engine.log.reports(id)[offset : offset + limit]]})


@router.get("/reports/{id}", response_model=Report, responses=MISSING)
def get_report(id: Name, engine: Tenant, texts: bool = False) -> Exact:
    """Every item of one call, with its fate and the reason. With `texts`, also what came in and what went out."""
    return Exact(engine.log.report(id).to_dict(texts=texts))
