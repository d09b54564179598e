"""The library's door onto the one path."""

import copy
import importlib
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

from cerne.background.loan import Loan
from cerne.background.models import BackgroundModel, Models
from cerne.background.worker import Worker
from cerne.call import run, takeover
from cerne.call.archive import Archive
from cerne.call.backlog import Backlog
from cerne.call.bursts import Bursts
from cerne.call.desk import Desk
from cerne.call.left_out import WarmConversations
from cerne.call.refusals import fallback, without_erased
from cerne.call.services import FixedLayers, Services, ToolIndexes
from cerne.call.standalone import digest_of
from cerne.call.turn import Turn
from cerne.case.erasure import Eraser
from cerne.case.keeper import Keeper
from cerne.case.memory import Memory
from cerne.case.merging import settle
from cerne.case.results import Erasure
from cerne.case.retention import Retention
from cerne.config import Settings, as_settings, load_settings
from cerne.config.sections import ProjectSettings
from cerne.config.tenants import Tenants
from cerne.dialects import dialect_named
from cerne.dialects.decoder import Decoder
from cerne.dialects.redaction import redacted, redacted_piece
from cerne.errors import InputError, NotFoundError, TakenOverError
from cerne.knowledge import Knowledge
from cerne.knowledge.bases import Bases
from cerne.log.calls import CallStore
from cerne.log.conversations import Log
from cerne.log.entries import ConversationOwner
from cerne.log.episode import MAX_SPEAKER
from cerne.log.erasure import LogEraser
from cerne.log.messages import Message
from cerne.plan.digest.maker import Digest, Digester
from cerne.plan.input import Options
from cerne.plan.profiles import profile_of
from cerne.search.embeddings import Embeddings
from cerne.store import Store, keys
from cerne.store.tables import jobs
from cerne.text import wire
from cerne.text.dates import moment
from cerne.tools.index import TenantTools, ToolIndex
from cerne.tools.project import Project

Client = TypeVar("Client")

MAX_NAME = 512


class Engine:
    """Decides what a model sees on each call. Threads may share one.

    `store` is a file's path, a postgresql:// URL or ":memory:"; by default, that of the settings.
    Names with an underscore are for Cerne's own doors, and may change.
    """

    def __init__(
        self,
        store: str | Path | None = None,
        *,
        settings: Settings | Mapping[str, Any] | None = None,
        tenant: str = "default",
    ) -> None:
        settings, tenant = as_settings(settings), _name("tenant", tenant) or "default"
        self._embeddings = Embeddings(settings.search)
        self._projects: dict[ProjectSettings, tuple[Project, FixedLayers]] = {}
        self.store = Store(store or settings.store)
        self._tenants = Tenants(settings, tenant, {key.tenant for key in keys.stored(self.store).values()})
        self._models = Models(self.store, self._tenants)
        log, eraser = Log(self.store, _revive), LogEraser(self.store, _revive, redacted, redacted_piece)
        self._worker = Worker(self.store, self._tenants)
        self._backlog = Backlog(eraser.loaded)
        self._keeper = Keeper(self._models, self._embeddings, self._worker)
        self._eraser, self._retention = Eraser(self._keeper, eraser, self._forget_cached), Retention(self._keeper)
        self._bases, self._tools = Bases(self._embeddings, self._models, self._worker), TenantTools(self._embeddings)
        self._shared: dict[str, Any] = {
            "decoder": Decoder(),
            "log": log,
            "calls": CallStore(self.store, lambda model: profile_of(model, settings.profiles)),
            "eraser": eraser,
            "digester": Digester(settings.context.prune),
            "retention": self._retention,
            "warm": WarmConversations(),
            "tool_indexes": ToolIndexes(self._embeddings),
        }
        try:
            settle(self.store)
            self._become(tenant)
        except BaseException:
            self.close()
            raise

    @classmethod
    def from_config(cls, path: str | Path = "cerne.toml", *, tenant: str = "default") -> Self:
        return cls(settings=load_settings(Path(path)), tenant=tenant)

    def for_tenant(self, tenant: str) -> Self:
        """Another tenant's view of the same store and caches, with its own settings. Closing either closes both."""
        other = copy.copy(self)
        other._become(tenant)
        return other

    def prepare(
        self,
        request: wire.Json,
        *,
        user: str | None = None,
        session: str | None = None,
        budget: int | None = None,
        serve_tools: bool = False,
        scope: Mapping[str, str] | None = None,
        now: datetime | None = None,
        dialect: str | None = None,
        coding_client: bool = False,
        strict: bool = True,
        shadow: bool = False,
        local: bool = True,
        case: bool | str | None = None,
        loan: Loan | None = None,
        words: str | None = None,
        speaker: str | None = None,
        side: bool | None = None,
        delegated: bool = False,
        fallback: str | None = None,
    ) -> Turn:
        """Turn a provider's request body into the one to send. The caller's dict is not changed.

        While a person has the conversation, the message is logged and a TakenOverError is raised.
        `serve_tools` promises that the caller hands calls to `turn.own_tools` back to the turn.
        `coding_client` says that the client is an agent that always sends its whole history.
        Unless `strict`, required items past the budget give the smallest valid request rather than a BudgetError.
        `shadow` marks the report of a request that will not be sent. Unless `local`, no project file is written.
        `case` is as in `wrap`. `loan` is how `wrap` and the proxy lend the call's own upstream to the background work.
        `words` is what the person said, where the newest message wraps it in a template.
        `speaker` is their name, where several people write under one user.
        `side` says whether this is a side call, which is sent as it is and not stored. By default, its structure does.
        `delegated` says that another agent wrote its user's messages, so that they teach nothing.
        `fallback` only logs a request that went out as it was, and names the cause: "deadline", "store" or "error".
        """
        pace = "off" if shadow else self.settings.case.pace(case)
        model = case if isinstance(case, str) else self.settings.case.model
        options = Options(
            now=moment(_checked("now", now, datetime)),
            user=_name("user", user),
            session=_name("session", session),
            budget=_budget(budget),
            serve_tools=serve_tools,
            scope={str(key): str(value) for key, value in (_checked("scope", scope, Mapping) or {}).items()},
            coding_client=coding_client,
            strict=strict,
            shadow=shadow,
            local=local,
            pace=pace,
            loan=loan.for_call(request, model) if loan and pace != "off" and isinstance(request, dict) else None,
            words=_checked("words", words, str),
            speaker=" ".join((_name("speaker", speaker) or "").split())[:MAX_SPEAKER],
            side=_checked("side", side, bool),
            delegated=delegated,
            fallback=fallback,
        )
        turn = Turn(self._services, run.prepare(self._services, request, dialect, options))
        if options.loan:
            self._models.lend(self.tenant, options.loan.for_anyone())
            self.knowledge.phrase_soon(is_lent=True)
        self._retention.run_soon()
        return turn

    def wrap(
        self,
        client: Client,
        *,
        user: str | None = None,
        session: str | None = None,
        budget: int | None = None,
        scope: Mapping[str, str] | None = None,
        case: bool | str | None = None,
        side: bool | None = None,
    ) -> Client:
        """The official OpenAI, Anthropic or Google client, sync or async, with Cerne inside. Cheap for each session.

        The client's own model keeps the case, when an update repays its cost. With `case=True` it also does so when
        a conversation goes quiet, a string names a cheaper model for that, and with False it spends nothing.
        """
        from cerne.loop import wrap

        self.settings.case.pace(case)  # a wrong option fails now, and not in the first call
        return wrap(self, client, user=user, session=session, budget=budget, scope=scope, case=case, side=side)

    def expand(self, handle: str, *, user: str | None = None, session: str | None = None) -> str:
        """The original of something that was left out."""
        return self.log.expand(handle, user=_name("user", user), session=_name("session", session))

    def fallback(
        self,
        request: wire.Json,
        *,
        user: str | None = None,
        session: str | None = None,
        dialect: str | None = None,
        budget: int | None = None,
    ) -> wire.Json:
        """What to send when `prepare` fails: the same object, unless it is too long, or holds what must not go.

        That is erased text and stale thinking. `budget` stands in for a window that is only a guess. Does no I/O.
        If a person had the conversation when this process last saw it, a TakenOverError is raised.
        """
        if self._would_interrupt(request, user, session, dialect):
            raise TakenOverError
        return self._made_safe(request, user, session, dialect, budget)

    def digest(self, messages: Sequence[Any], *, budget: int = 1000, case: bool = False) -> Digest:
        """Messages of any dialect, or any other JSON items, in at most `budget` tokens. Nothing is stored.

        With `case`, this tenant's model writes the state, and this waits for it. `maker` says who did.
        """
        model = self._background_model if case else None
        return digest_of(self._services.digester, messages, _budget(budget) or 1000, model)

    def compact(self, *, session: str, user: str | None = None) -> None:
        """Make the conversation's next call digest all but its last turns."""
        log = self._services.log
        conversation = log.of_session(self._owner(user, session))

        def ask() -> None:
            if not conversation.entries:
                raise NotFoundError("There is no conversation in the session {session} yet.", session=repr(session))
            conversation.state.pending = conversation.state.pending or "compact"
            with log.saving(conversation):
                pass

        log.change(conversation, ask)

    def forget(self, *, user: str, dry_run: bool = False) -> Erasure:
        """Erase a user from the log, its digests and reports, and from memory.

        If nothing was held about them, a NotFoundError is raised.
        """
        return self.memory.forget_user(user, dry_run=dry_run)

    def start(self) -> None:
        """For a server: resume the background work that a crash left, and load what the first call would wait for."""
        self._keeper.webhooks.schedule_promises()
        self._worker.start()
        self._services.eraser.loaded.load()
        self._retention.run_soon()
        self._embeddings.warm_soon()
        self.digest([{"role": "user", "content": "Hi, I am Ana. Meu pedido é o 1234, e nunca me ligue."}])
        importlib.import_module("cerne.case.recall.ranking")  # and numpy, which recall needs
        self.knowledge.warm()

    def flush(self) -> None:
        """Wait for the background work: memory, webhooks, and an update of every case that has unread turns."""
        self.cases.flush()
        self.memory.flush()
        self.knowledge.flush()
        self._worker.drain(["webhook"], jobs.c.tenant == self.tenant)

    def close(self) -> None:
        if not self.store.closed:
            self._backlog.close()
            self._worker.stop()
            self._keeper.views.clear()
            self._embeddings.close()
            self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _resume(
        self,
        request: wire.Json,
        *,
        user: str | None = None,
        session: str | None = None,
        scope: Mapping[str, str] | None = None,
        dialect: str | None = None,
        report: str | None = None,
        side: bool | None = None,
    ) -> Turn | None:
        """The turn that any process prepared for this request, to record its answer. `report` is its report's id."""
        who, pace = (_name("user", user), _name("session", session)), self.settings.case.pace()
        options = Options(moment(None), *who, scope=scope or {}, local=False, pace=pace, side=side)
        prepared = run.resume(self._services, request, dialect, options, report)
        return Turn(self._services, prepared) if prepared else None

    def _would_interrupt(self, request: wire.Json, user: str | None, session: str | None, dialect: str | None) -> bool:
        return takeover.would_interrupt(self._services, request, dialect, self._owner(user, session))

    def _made_safe(
        self, request: wire.Json, user: str | None, session: str | None, dialect: str | None, budget: int | None
    ) -> wire.Json:
        return fallback(self._services, request, dialect, self._owner(user, session), _budget(budget))

    def _without_erased(self, request: wire.Json, user: str | None, dialect: str, *, is_speech: bool) -> wire.Json:
        return without_erased(self._services, request, dialect, self._owner(user, None), is_speech=is_speech)

    def _owner(self, user: str | None, session: str | None) -> ConversationOwner:
        return ConversationOwner(self.tenant, _name("user", user), _name("session", session))

    def _postpone(self, user: str | None, session: str | None, size: int, write: Callable[[], object]) -> None:
        """Log a turn once the store is back."""
        self._backlog.add(ConversationOwner(self.tenant, user, session), size, write)

    def _catch_up(self, user: str | None, session: str | None) -> None:
        self._backlog.catch_up(ConversationOwner(self.tenant, user, session))

    def _background_model(self) -> BackgroundModel | None:
        """The configured `[model]`, or else the one that this tenant's last call lent."""
        return self._models.of(self.tenant)

    def _become(self, tenant: str) -> None:
        self.tenant: str = _name("tenant", tenant) or "default"
        if "/" in self.tenant:
            raise InputError("A tenant's name cannot be empty or contain '/': {name}.", name=repr(self.tenant))
        self.settings: Settings = self._tenants.of(self.tenant)
        self.project, fixed = self._project_of(self.settings.project)
        keeper = self._keeper.of(self.tenant)
        self.knowledge: Knowledge = Knowledge(self.store, self._embeddings, self.settings, self.tenant, self._bases)
        self.tools: ToolIndex = self._tools.of(self.tenant)
        self.memory: Memory = Memory(keeper, self._eraser, self._retention, self.tenant)
        self._services = Services(
            **self._shared,
            settings=self.settings,
            keeper=keeper,
            project=self.project,
            fixed=fixed,
            tenant=self.tenant,
            knowledge=self.knowledge,
            memory=self.memory,
        )
        self.cases: Desk = Desk(self._services)
        self.log = Archive(self._services)
        self.bursts = Bursts(self._services)

    def _project_of(self, settings: ProjectSettings) -> tuple[Project, FixedLayers]:
        """Tenants with the same files, or none, share what was read."""
        if settings not in self._projects:
            project = Project(settings, self._embeddings)
            self._projects[settings] = project, FixedLayers(self.store, project)
        return self._projects[settings]

    def _forget_cached(self) -> None:
        self._services.log.forget_cached()
        self._services.decoder.forget()


def _revive(dialect: str, body: bytes) -> Message:
    return dialect_named(dialect).unmarked(wire.load(body))


def _checked(name: str, value: Any, kind: type) -> Any:
    if value is not None and not isinstance(value, kind):
        raise InputError(
            "`{name}` must be a {wanted}, not {kind}.",
            name=name,
            wanted=kind.__name__,
            kind=type(value).__name__,
        )
    return value


def _name(name: str, value: Any) -> str | None:
    """A number is accepted, since ids often are one. An empty name is no name."""
    text = str(value) if type(value) is int else _checked(name, value, str)
    if text and (len(text) > MAX_NAME or "\0" in text or wire.well_formed(text) != text):
        raise InputError("`{name}` must be well-formed text of at most {limit} characters.", name=name, limit=MAX_NAME)
    return text or None


def _budget(value: Any) -> int | None:
    if value is not None and (type(value) is not int or value < 1):
        raise InputError("`budget` must be a positive whole number of tokens, not {value}.", value=repr(value))
    return value
