"""Every operation, once. A row of `OPERATIONS` makes a library method a route, a command or both.

The functions before the table are the operations that join several calls of the library.
"""

import base64
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cerne.call.archive import Archive
from cerne.call.desk import Desk
from cerne.call.inbox import Inbox
from cerne.case.api import Cases
from cerne.case.memory import Memory
from cerne.case.results import Erasure, Fact
from cerne.diagnose.flags.shelf import export_test, flag_reply, list_tests, remove_test
from cerne.doors.declaration import Operation
from cerne.doors.histories import from_n8n
from cerne.engine import Engine
from cerne.errors import InputError, NotFoundError
from cerne.knowledge.api import Knowledge, Scope
from cerne.knowledge.records import Ingested, PhrasedPassage
from cerne.log.messages import Role
from cerne.plan.digest.maker import Digest
from cerne.text import wire

MIN_DIGEST_TOKENS = 50


@dataclass(frozen=True, slots=True)
class LoggedMessage:
    at: datetime
    role: Role
    text: str
    """With a line for each tool call."""


def digest(engine: Engine, *, items: list[Any], budget: int = 1000, case: bool = False) -> Digest:
    """Fit a history, or any JSON items, into a budget. With `case`, a model writes the state. Nothing is stored."""
    if budget < MIN_DIGEST_TOKENS:
        raise InputError(f"budget: it must be at least {MIN_DIGEST_TOKENS}.")
    wire.check_depth(items)
    return engine.digest(from_n8n(items), budget=budget, case=case)


def add_messages(
    engine: Engine, *, user: str, messages: list[Any], session: str | None = None, at: datetime | None = None
) -> int:
    """Store messages that did not pass through `/prepare`. With `at`, repeating the call adds nothing."""
    wire.check_depth(messages)
    return engine.memory.add(from_n8n(messages), user=user, session=session, at=at)


def reply_parts(engine: Engine, *, text: str, user: str, session: str | None = None) -> list[str]:
    """Cut the agent's reply into messages that WhatsApp takes. There are none if a person took over meanwhile."""
    return Inbox(engine._services, user, session).parts_of(text)


def list_facts(engine: Engine, *, user: str, history: bool = False) -> list[Fact]:
    """List the facts and standing instructions that hold now. With `history`, also those that have ended."""
    return engine.memory.history(user=user) if history else engine.memory.facts(user=user)


def forget(
    engine: Engine,
    id: str | None = None,
    *,
    user: str,
    text: str | None = None,
    person: str | None = None,
    everything: bool = False,
    dry_run: bool = False,
) -> Erasure:
    """Erase a fact, a turn, a phrase, a person or a whole user, from memory and the log. It cannot be undone."""
    if (id is not None) + (text is not None) + (person is not None) + everything != 1:
        raise InputError("Say what to forget with one of: an id, a text, a person, or everything (--all).")
    if id is not None:
        return engine.memory.forget(id, user=user, dry_run=dry_run)
    if person is not None:
        return engine.memory.forget_person(person, user=user, dry_run=dry_run)
    if text is None:
        return engine.forget(user=user, dry_run=dry_run)
    if not (erasure := engine.memory.forget_text(text, user=user, dry_run=dry_run)):
        raise NotFoundError("Nothing was erased: no message or fact of this user's holds that text.")
    return erasure


def forget_user(engine: Engine, *, user: str) -> None:
    """Erase a user from memory and from the log."""
    engine.forget(user=user)


def upload_file(
    engine: Engine,
    *,
    name: str,
    content: str,
    columns: dict[str, str] | None = None,
    exclude: list[str] | None = None,
    header_row: int | None = None,
    replaces: str | None = None,
    dry_run: bool = False,
    collection: str | None = None,
    scope: Scope | None = None,
    priority: int | None = None,
    valid_from: str | None = None,
    valid_until: str | None = None,
) -> Ingested:
    """Load a file, given in Base64, in place of any sent under that name. The answer says how each sheet was read."""
    try:
        data = base64.b64decode("".join(content.split()), validate=True)
    except ValueError:
        raise InputError("content: it must be the file in Base64.") from None
    outcome = engine.knowledge.upload(
        name,
        data,
        columns=columns,
        exclude=exclude,
        header_row=header_row,
        replaces=replaces,
        dry_run=dry_run,
        collection=collection,
        scope=scope,
        priority=priority,
        valid_from=valid_from,
        valid_until=valid_until,
    )
    if outcome.errors:
        raise InputError(outcome.errors[0])
    return outcome


def put_phrasings(engine: Engine, id: str, *, texts: list[str], passage: int = 0) -> list[PhrasedPassage]:
    """Replace the team's and the model's phrasings of one passage."""
    engine.knowledge.set_phrasings(id, texts, passage=passage)
    return engine.knowledge.phrasings(id)


def put_synonyms(engine: Engine, *, groups: list[list[str]]) -> list[list[str]]:
    """Replace all the groups of words that mean the same."""
    engine.knowledge.set_synonyms(groups)
    return engine.knowledge.synonyms()


def list_messages(engine: Engine, id: str) -> list[LoggedMessage]:
    """List a conversation's main branch, from its start."""
    return [LoggedMessage(at, message.role, message.full_text) for at, message in engine.log.messages(id)]


# fmt: off
OPERATIONS = {each.function: each for each in [
    Operation(digest, "call", "POST /digest"),
    Operation(Engine.expand, "call", "POST /expand", key="text"),
    Operation(reply_parts, "call", "POST /gateway/reply", key="parts"),

    Operation(Cases.get, "read", "GET /case"),
    Operation(Cases.versions, "read", "GET /case/versions", key="versions"),
    Operation(Cases.promises, "read", "GET /case/promises", "case promises --due-by 2026-03-01", key="promises"),
    Operation(Cases.matters, "read", "POST /case/matters", "case matters --fields stage=quoted", key="matters",
              page=100, notes={"query": "Words that the case must have.", "status": "Only those in this state."}),
    Operation(Cases.spent, "read", "GET /case/spent", key="spent"),
    Operation(Cases.handoff, "call", "POST /case/handoff", "case handoff --user maria"),
    Operation(Desk.takeover, "call", "GET /case/takeover"),
    Operation(Desk.take_over, "call", "POST /case/takeover", "case take --user maria --speaker Carla --minutes 60",
              notes={"speaker": "Who takes it."}),
    Operation(Desk.give_back, "call", "DELETE /case/takeover", "case give-back --user maria"),
    Operation(Desk.add_reply, "call", "POST /case/replies",
              'case reply "O frete fica por nossa conta." --user maria --speaker Carla'),
    Operation(Cases.add, "correct", "POST /case/entries",
              'case add promise "Enviar a nota fiscal" --due 2026-03-01 --user maria'),
    Operation(Cases.edit, "correct", "PATCH /case/entries/{id}", "case edit e4 --status done --user maria",
              notes={"text": "Its new wording.",
                     "expected": "The entry's line or text as you read it. The edit is refused if it has changed."}),
    Operation(Cases.set_fields, "correct", "PATCH /case/entries/{id}/fields",
              "case set e3 --fields stage=agreed --user maria"),
    Operation(Cases.move, "correct", "POST /case/entries/{id}/move", "case move e2 --to Lúcia --user maria"),
    Operation(Cases.remove, "correct", "DELETE /case/entries/{id}", "case remove e2 --user maria"),

    Operation(add_messages, "call", "POST /memory/messages", key="stored", notes={"session": "The conversation."}),
    Operation(Memory.recall, "call", "POST /memory/recall", 'memory search "qual é o meu plano?" --user maria'),
    Operation(list_facts, "read", "GET /memory/facts", key="facts"),
    Operation(Memory.remember, "correct", "POST /memory/facts", "memory add Profissional --attribute plan --user maria",
              key="facts", without=("at",)),
    Operation(Memory.edit, "correct", "PATCH /memory/facts/{id}", "memory edit 3f9a1c0b7d2e Curitiba --user maria",
              without=("at",)),
    Operation(Memory.release, "correct", "POST /memory/facts/{id}/release?"),
    Operation(Memory.withdraw, "correct", "POST /memory/facts/{id}/withdraw",
              "memory withdraw 3f9a1c0b7d2e --user maria"),
    Operation(Memory.forget, "administer", "DELETE /memory/facts/{id}"),
    Operation(Memory.forget_person, "administer"),
    Operation(forget, "administer", "POST /memory/forget", "memory forget --all --user maria",
              notes={"id": "The id of a fact or of a turn.",
                     "text": "Erase this phrase wherever it occurs.",
                     "everything": "Erase the user: memory and conversations."}),
    Operation(forget_user, "administer", "DELETE /memory/user"),
    Operation(Memory.export, "read", "GET /memory/export"),
    Operation(Memory.stats, "read", "GET /memory/stats"),
    Operation(Memory.audit, "read", "GET /memory/audit", key="records"),
    Operation(Memory.failing, "read", "GET /memory/failing", key="jobs"),
    Operation(Memory.retry, "administer", "POST /memory/retry", key="retried"),

    Operation(Knowledge.documents, "read", "GET /knowledge/documents", "knowledge list --as-of 2025-12-31",
              key="documents", page=50),
    Operation(Knowledge.add, "correct", "PUT /knowledge/documents/{id:path}"),
    Operation(Knowledge.history, "read", "GET /knowledge/documents/{id:path}", "knowledge history returns",
              key="documents"),
    Operation(Knowledge.remove, "administer", "DELETE /knowledge/documents/{id:path}",
              "knowledge remove returns --version 3", key="versions", notes={"version": "Only this version."}),
    Operation(Knowledge.withdraw, "correct", "POST /knowledge/withdraw", "knowledge withdraw returns",
              key="versions", notes={"version": "Only this version."}),
    Operation(Knowledge.files, "read", "GET /knowledge/files", key="files"),
    Operation(Knowledge.withdraw_file, "correct", "POST /knowledge/files/withdraw", key="versions"),
    Operation(upload_file, "correct", "POST /knowledge/files"),
    Operation(Knowledge.search, "call", "POST /knowledge/search",
              'knowledge search "qual o prazo de troca?" --scope channel=whatsapp', key="hits", searches=True),
    Operation(Knowledge.explain, "read", "POST /knowledge/explain", 'knowledge explain "to morrendo de dor de dente"'),
    Operation(Knowledge.phrasings, "read", "GET /knowledge/phrasings/{id:path}", key="passages"),
    Operation(put_phrasings, "correct", "PUT /knowledge/phrasings/{id:path}", key="passages"),
    Operation(Knowledge.synonyms, "read", "GET /knowledge/synonyms", key="groups"),
    Operation(put_synonyms, "correct", "PUT /knowledge/synonyms", key="groups"),
    Operation(Knowledge.lint_report, "correct", "POST /knowledge/lint"),
    Operation(Archive.rules, "read", "GET /knowledge/rules", "knowledge rules --days 30", key="rules"),
    Operation(Archive.unanswered, "read", "GET /knowledge/unanswered", "knowledge unanswered", key="questions"),

    Operation(Archive.conversations, "read", "GET /conversations", key="conversations"),
    Operation(list_messages, "read", "GET /conversations/{id}/messages", key="messages", page=1000),
    Operation(Archive.request, "read", "GET /calls/{id}/request", key="request"),

    Operation(flag_reply, "correct", "POST /calls/{id}/flag",
              'flags add 3f9a1c0b7d2e "Dizer que o prazo é de 30 dias" --must-say "30 dias"',
              notes={"id": "The call's id.", "should": "What the reply should have done, in plain words.",
                     "must_say": "Words that a right reply has.", "must_not_say": "Words that it lacks.",
                     "tool": "A tool that it calls."}),
    Operation(list_tests, "read", "GET /tests", "flags list", key="tests", page=100),
    Operation(export_test, "read", "GET /tests/{id}", without=("mask",)),
    Operation(remove_test, "correct", "DELETE /tests/{id}", "flags remove 3f9a1c0b7d2e"),
]}
# fmt: on
