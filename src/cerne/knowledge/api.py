"""`engine.knowledge`."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from zoneinfo import ZoneInfo

from cerne.config import Settings
from cerne.errors import ConfigError, InputError, NotFoundError, UpstreamError
from cerne.knowledge.bases import Bases
from cerne.knowledge.documents import DocumentStore, version_of
from cerne.knowledge.drafts import FIELDS, UPLOAD, Calendar, draft, phrasings_from
from cerne.knowledge.governance import Version, newest, situation, statuses
from cerne.knowledge.live import LiveSource
from cerne.knowledge.records import (
    Document,
    Finding,
    Hit,
    Ingested,
    LintReport,
    LiveQuery,
    PhrasedPassage,
    Phrasing,
    Progress,
    SearchReport,
    Status,
    StoredFile,
)
from cerne.lang.texts import say
from cerne.log.offers import CHAT_ROOM, KNOWLEDGE_SHARE, Change, Matter, Offer, Question, Retrieval
from cerne.search.embeddings import Embeddings
from cerne.speech import is_small_talk
from cerne.store import Store
from cerne.store.tables import documents
from cerne.text.dates import from_seconds, moment

if TYPE_CHECKING:
    from cerne.knowledge.finder import Finder
    from cerne.knowledge.ingest import Ingest
    from cerne.knowledge.lint import Judge
    from cerne.knowledge.phrasings import PhrasingStore
    from cerne.knowledge.rules import Rulebook
    from cerne.knowledge.snapshot import Snapshot

Scope: TypeAlias = Mapping[str, str | Sequence[str]]


class Knowledge:
    """A tenant's documents and live sources. Until there are any, it loads nothing and costs one small query a turn."""

    def __init__(self, store: Store, embeddings: Embeddings, settings: Settings, tenant: str, bases: Bases) -> None:
        self._shelf = DocumentStore(store, tenant)
        self._embeddings = embeddings
        self._settings = settings.knowledge
        self._model = settings.model
        self._room = int(KNOWLEDGE_SHARE * max(settings.context.history_target or 0, CHAT_ROOM))
        self._calendar = Calendar(ZoneInfo(self._settings.timezone), self._settings.date_order)
        self._bases = bases

    def add(
        self,
        text: str,
        *,
        id: str,
        version: str | int | None = None,
        valid_from: date | str | None = None,
        valid_until: date | str | None = None,
        priority: int = 0,
        scope: Scope | None = None,
        need: Literal["required", "conditional"] = "conditional",
        when: Scope | None = None,
        conflict_group: str = "",
        collection: str = "",
        title: str = "",
        source: str = "",
        phrasings: Sequence[str] | str = (),
        condition: str = "",
    ) -> Document:
        """Store text or Markdown as a new version of `id`. Adding the same again changes nothing."""
        given = locals()
        try:
            calendar = self._calendar.judging_by([valid_from, valid_until], str(text))
            stated = draft(text, {name: given[name] for name in FIELDS}, calendar)
        except InputError as error:
            raise InputError("The document '{id}' was not added: {error}.", id=str(id)[:100], error=error) from None
        self._finder.writer.save({stated.id: [stated]})
        self.phrase_soon()
        versions = self.history(stated.id)
        return next(
            each for each in versions[::-1] if each.text == stated.text and stated.version in (None, each.version)
        )

    def add_files(
        self,
        paths: str | Path | Iterable[str | Path],
        *,
        columns: Mapping[str, str] | None = None,
        exclude: Iterable[str] | None = None,
        header_row: int | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
        **fields: Any,
    ) -> Ingested:
        """Load files and folders. `fields` are as in `add`, and override what the files say.

        For tables, `columns` maps names to what they are, such as "question" or "answer", `exclude` names columns to
        leave out, and `header_row` is the header's number, or 0 for none. A `dry_run` stores nothing.
        """
        ingest = self._new_ingest(fields, columns, exclude, header_row)
        ingest.include(map(Path, [paths] if isinstance(paths, str | Path) else paths))
        return self._ingest(ingest, dry_run, progress)

    def upload(
        self,
        name: str,
        content: bytes,
        *,
        columns: Mapping[str, str] | None = None,
        exclude: Iterable[str] | None = None,
        header_row: int | None = None,
        replaces: str | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
        **fields: Any,
    ) -> Ingested:
        """Like `add_files`, for a file that is not on disk.

        It takes the place of what was uploaded under that name, or of the file that it `replaces`, and its columns are
        read as they were then.
        """
        ingest = self._new_ingest(fields, columns, exclude, header_row)
        ingest.include_content(name, content, self._shelf, replaces)
        return self._ingest(ingest, dry_run, progress)

    def sync(
        self,
        folder: str | Path,
        *,
        columns: Mapping[str, str] | None = None,
        exclude: Iterable[str] | None = None,
        header_row: int | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
        **fields: Any,
    ) -> Ingested:
        """Like `add_files`, and also withdraw what came from files that are no longer in the folder."""
        if not Path(folder).is_dir():
            raise InputError("{folder}: not a folder.", folder=folder)
        ingest = self._new_ingest(fields, columns, exclude, header_row)
        ingest.include([Path(folder)])
        return self._ingest(ingest, dry_run, progress, Path(folder))

    def files(self) -> list[StoredFile]:
        """List the files that have documents in use."""
        stated = defaultdict(list)
        for row in self._shelf.from_files():
            stated[row.origin.removeprefix(UPLOAD)].append(row)
        return [
            StoredFile(
                name=name,
                documents=len({row.id for row in rows}),
                changed_at=from_seconds(max(row.added_at for row in rows)),
            )
            for name, rows in sorted(stated.items())
        ]

    def revise(self, id: str, version: str, text: str, **fields: Any) -> None:
        """Store a version again, with this text and these fields changed. One that starts later leaves it in force."""
        from cerne.knowledge.revising import revise

        revise(self._shelf, self._finder.writer, self._calendar, id, version, text, fields)
        self.phrase_soon()

    def withdraw(self, id: str, *, version: str | int | None = None) -> int:
        """Take a document or one version out of use, keep its history, and count the versions that went."""
        chosen = [] if version is None else [documents.c.version == str(version)]
        if not (withdrawn := self._shelf.withdraw(documents.c.id == id, *chosen)):
            raise NotFoundError("There is no document '{id}' in use.", id=id)
        return withdrawn

    def withdraw_file(self, name: str) -> int:
        """Take all that came from a file out of use, and count the versions that went."""
        if not (withdrawn := self._shelf.withdraw(documents.c.origin.in_([name, UPLOAD + name]))):
            raise NotFoundError("There is no file '{name}'.", name=name)
        return withdrawn

    def remove(self, id: str, *, version: str | int | None = None) -> int:
        """Delete a document with its history, or one version of it, and count the versions that went."""
        if not (removed := self._shelf.remove(id, None if version is None else str(version))):
            if version is None:
                raise NotFoundError("There is no document '{id}'.", id=id)
            raise NotFoundError("There is no document '{id}' in version {version}.", id=id, version=version)
        return removed

    def search(
        self,
        query: str,
        *,
        limit: int = 3,
        scope: Mapping[str, str] | None = None,
        collections: Collection[str] | None = None,
        as_of: date | str | None = None,
        threshold: float | None = None,
    ) -> list[Hit]:
        """The best passage of each relevant document in force, the best first. Often there is none."""
        if not isinstance(query, str) or not isinstance(limit, int) or limit < 1:
            raise InputError("A search takes a text, and a limit of at least 1.")
        at = self._seconds(as_of)
        if is_small_talk(query) or not query.strip() or not (snapshot := self._snapshot()):
            return []
        threshold = self._settings.threshold if threshold is None else threshold
        names = [collections] if isinstance(collections, str) else collections
        return self._finder.search(
            snapshot, query, limit=limit, threshold=threshold, scope=scope or {}, collections=names, as_of=at
        )

    def explain(
        self, query: str, *, scope: Mapping[str, str] | None = None, as_of: date | str | None = None
    ) -> SearchReport:
        """What a message would retrieve on its own, what it would not, and why."""
        from cerne.knowledge.finder import retriever
        from cerne.knowledge.trial import explained

        if not isinstance(query, str):
            raise InputError("A search takes a text.")
        at, snapshot = self._seconds(as_of), self._snapshot()
        if snapshot is None:
            asks = bool(query.strip()) and not is_small_talk(query)
            return SearchReport(asks=asks, threshold=self._settings.threshold, passages=[], variants=[], notices=[])
        question = Question(query, moment() if at is None else from_seconds(at), self._room, scope=scope or {})
        report = explained(self._finder, self._phrasings, retriever(snapshot, question.scope, at), question)
        if book := self.rulebook(question.scope, question.now):
            report.rules.extend(book.explain(self._embeddings, question))
        return report

    def phrasings(self, id: str) -> list[PhrasedPassage]:
        """A document's passages, each with the ways of asking under which it is found."""
        return [
            PhrasedPassage(
                number=number,
                heading=passage.heading,
                text=passage.text,
                phrasings=tuple(Phrasing(each.text, each.author) for each in stored),
            )
            for number, (passage, stored) in enumerate(self._phrasings.read(self._editable(id)[0]))
        ]

    def add_phrasing(self, id: str, text: str, *, passage: int | None = None) -> None:
        """Make a passage answer to this way of asking. By default, the document's passage that is closest to it."""
        key, later = self._editable(id, passage)
        if not (texts := _phrasings_from([text])):
            raise InputError("A phrasing needs some text.")
        self._phrasings.add(key, texts[0], passage, later)

    def set_phrasings(
        self, id: str, texts: Sequence[str] | str, *, passage: int = 0, seen: Sequence[str] | None = None
    ) -> None:
        """Replace the team's and the model's phrasings of one passage. Those that the document states stay.

        With those that the editor had `seen`, whatever another person added or removed meanwhile stays so.
        """
        key, later = self._editable(id, passage)
        self._phrasings.replace(key, passage, _phrasings_from(texts), later, seen)

    def synonyms(self) -> list[list[str]]:
        """List the groups of words that mean the same."""
        return self._shelf.synonyms()

    def set_synonyms(self, groups: Iterable[Sequence[str] | str]) -> None:
        """Replace the tenant's groups of words that mean the same, such as ["canal", "endodontia"]."""
        from cerne.knowledge.asking import checked_synonyms

        self._shelf.set_synonyms(checked_synonyms(groups))

    def phrase(self, *, progress: Progress | None = None) -> int:
        """Have the model write the missing phrasings now. Returns how many passages got some."""
        if not self._finder.phraser.model():
            raise ConfigError("Phrasings need a [model] in the settings, and knowledge.phrased_passages above 0.")
        return self._finder.phraser.run(progress)

    def phrase_soon(self, *, is_lent: bool = False) -> None:
        """The same in the background, if there is a model. `is_lent` says that a call has just lent one."""
        if (is_lent or self._model) and (state := self._shelf.state()):
            self._finder.phraser.wake(state)

    def flush(self) -> None:
        """Wait until the model, if there is one, has written its phrasings."""
        if self._shelf.state():
            self._finder.phraser.flush()

    def documents(self, *, as_of: date | str | None = None) -> list[Document]:
        """List the documents by id, each in its version in force, or else its newest."""
        return [each[_shown(each)] for _, each in sorted(self._versions(None, self._seconds(as_of)).items())]

    def history(self, id: str) -> list[Document]:
        """List every version of a document, in the order in which they were added."""
        if not (found := self._versions([id], None)):
            raise NotFoundError("There is no document '{id}'.", id=id)
        return [document for versions in found.values() for document in versions.values()]

    def lint(self, *, prompt: str = "", use_model: bool = True) -> list[Finding]:
        """Duplicates, expired documents and, with a model, contradictions, in the base and a system prompt."""
        return self.lint_report(prompt=prompt, use_model=use_model).findings

    def lint_report(self, *, prompt: str = "", use_model: bool = True) -> LintReport:
        """Find duplicates, expired documents and, with a model, contradictions, and say what was checked."""
        from cerne.knowledge.choices import choices_of
        from cerne.knowledge.lint import key_of, lint

        snapshot = self._snapshot()
        status = snapshot.standing(time.time()).status if snapshot else {}
        report = lint(status, self._settings.intents, prompt, self.judge() if use_model else None)
        accepted = set(choices_of(self._shelf).accepted)
        report.findings[:] = [each for each in report.findings if key_of(each) not in accepted]
        notices = self._finder.missing_vectors(snapshot.embedders) if snapshot else []
        report.findings.extend(Finding(kind="unembedded", documents=(), message=notice) for notice in notices)
        return report

    def judge(self) -> "Judge | None":
        """The model that reads for contradictions: the configured one, or else the one that a call has lent."""
        from cerne.background.llm import ChatModel
        from cerne.knowledge.lint import Borrowed

        if self._model:
            return ChatModel.configured(self._model)
        return Borrowed(lent) if (lent := self._bases.models.of(self._shelf.tenant)) else None

    def accept(self, key: str) -> None:
        """For the inspector: the finding with this key is no fault, and is not listed again."""
        from cerne.knowledge.choices import choosing

        with choosing(self._shelf) as choices:
            choices.accepted.append(key)

    def reindex(self, *, everything: bool = False, progress: Progress | None = None) -> int:
        """Embed the chunks that have no vector or another embedder's, or all of them. Returns how many."""
        if self._embeddings.identity is None:
            raise ConfigError('There is nothing to reindex with: search.embedder is "none".')
        rows = self._shelf.unembedded(self._embeddings.identity, foreign=True, everything=everything)
        if (done := self._finder.writer.embed(rows, progress)) < len(rows):
            cause = self._embeddings.notice or say("The embedder refused the rest.")
            raise UpstreamError(
                "Only {done:,} of {n:,} chunks were embedded. {cause}", done=done, n=len(rows), cause=cause
            )
        return done

    def register(
        self, name: str, function: Callable[[LiveQuery], object], *, timeout: float = 2, lifetime: float = 300
    ) -> None:
        """Make a function a live source, for the intents that name it. It returns text, JSON's types or None."""
        if not callable(function) or timeout <= 0 or lifetime <= 0:
            raise InputError(
                "The live source '{name}' needs a function, and a timeout and a lifetime above 0.", name=name
            )
        self._bases.registered.setdefault(self._shelf.tenant, {})[name] = LiveSource(function, timeout, lifetime)

    def for_one_call(self) -> "Knowledge":
        """A copy that asks the store once which documents there are, so that all of a call sees the same ones."""
        pinned = copy.copy(self)
        pinned._snapshot = cache(self._snapshot)  # type: ignore[method-assign]
        return pinned

    def gather(self, question: Question) -> Retrieval:
        """What to offer the model for a user's message."""
        snapshot = self._snapshot()
        if snapshot and self._model:
            self._finder.phraser.wake(snapshot.state)
        if not (snapshot or self._settings.intents):
            return Retrieval()
        return self._finder.gather(snapshot, question, self._bases.registered.get(self._shelf.tenant, {}))

    def rulebook(self, scope: Mapping[str, str], now: datetime) -> "Rulebook | None":
        """The rules that are in force and in scope, if there are any."""
        if not ((snapshot := self._snapshot()) and snapshot.rules):
            return None
        from cerne.knowledge.retrieval import Retriever
        from cerne.knowledge.rules import Rulebook

        book = Rulebook(Retriever(snapshot, snapshot.standing(now.timestamp()), situation(scope)))
        return book if book.winners else None

    def gather_rules(self, question: Question, matter: Matter) -> Retrieval:
        """The rules to send for the matter in hand."""
        book = self.rulebook(question.scope, question.now)
        return book.gather(self._embeddings, question, matter) if book else Retrieval()

    def is_answered(self, text: str, scope: Mapping[str, str]) -> bool:
        """Whether some rule or document in that scope fits it."""
        if (book := self.rulebook(scope, moment())) and book.fits(self._embeddings, text):
            return True
        snapshot = self._snapshot()
        return snapshot is not None and self._finder.is_answered(snapshot, text, scope)

    def look_up(self, question: Question) -> Retrieval:
        """For the model's own search."""
        snapshot = self._snapshot()
        return self._finder.look_up(snapshot, question) if snapshot else Retrieval()

    def subjects(self, scope: Mapping[str, str], now: datetime) -> str:
        """For the model's search tool: what is in force and in scope, in a line."""
        snapshot = self._snapshot()
        return snapshot.subjects(snapshot.standing(now.timestamp()), situation(scope)) if snapshot else ""

    def changes(self, question: Question) -> list[Change]:
        """Which of the passages and readings in view no longer hold."""
        if not any(key.startswith("knowledge:") for key in question.in_view):
            return []
        from cerne.knowledge.offers import changes_in

        return changes_in(self._snapshot(), question)

    def outdated(self, question: Question, drawn: Collection[str], visible: Iterable[str]) -> list[Offer]:
        """What holds in place of the old figures in view, which replies took from the passages with these keys."""
        if not (drawn and (snapshot := self._snapshot())):
            return []
        from cerne.knowledge.figures import outdated

        return list(outdated(snapshot, question, drawn, visible))

    def warm(self) -> None:
        """Load the index now, so that the first message does not wait for it."""
        if snapshot := self._snapshot():
            snapshot.standing(time.time())
            self.phrase_soon()

    @property
    def _finder(self) -> "Finder":
        return self._bases.of(self._shelf.tenant)

    @property
    def _phrasings(self) -> "PhrasingStore":
        from cerne.knowledge.phrasings import PhrasingStore

        return PhrasingStore(self._shelf, self._embeddings)

    def _editable(self, id: str, passage: int | None = None) -> tuple[str, list[str]]:
        """The key of the version that `documents` shows, and those of later ones that wait for their date."""
        if not (versions := self._versions([id], None).get(id)):
            raise NotFoundError("There is no document '{id}'.", id=id)
        key = _shown(versions).key
        if passage is not None and passage not in range(count := len(self._phrasings.read(key))):
            raise NotFoundError(
                "The document '{id}' has no passage {passage}. Its last is number {last}.",
                id=id,
                passage=passage,
                last=count - 1,
            )
        return key, [each.key for each in versions if versions[each].status == "scheduled" and each.key != key]

    def _snapshot(self) -> "Snapshot | None":
        state = self._shelf.state()
        return self._finder.snapshot(state) if state else None

    def _new_ingest(
        self,
        fields: Mapping[str, Any],
        columns: Mapping[str, str] | None,
        exclude: Iterable[str] | None,
        header_row: int | None,
    ) -> "Ingest":
        from cerne.knowledge.ingest import Ingest, given_layout

        return Ingest(self._calendar, self._settings, fields, given_layout(columns, exclude, header_row))

    def _ingest(
        self, ingest: "Ingest", dry_run: bool, progress: Progress | None = None, mirrored: Path | None = None
    ) -> Ingested:
        outcome = ingest.run(self._shelf, self._finder.writer, progress, mirrored, dry_run)
        if dry_run:
            return outcome
        self._finder.writer.embed(self._shelf.unembedded(self._embeddings.identity), progress)
        self.phrase_soon()
        outcome.notices += filter(
            None, [self._embeddings.notice, *self._finder.missing_vectors(self._shelf.embedders())]
        )
        return outcome

    def _seconds(self, as_of: date | str | None) -> float | None:
        try:
            return None if as_of is None else self._calendar.seconds(as_of, end=True)
        except InputError as error:
            raise InputError("as_of: {error}.", error=error) from None

    def _versions(self, ids: list[str] | None, at: float | None) -> dict[str, dict[Version, Document]]:
        texts: dict[str, dict[Version, str]] = defaultdict(dict)
        for row in sorted(self._shelf.rows(ids, text=True), key=lambda row: row.number):
            texts[row.id][version_of(row)] = row.text
        found = {}
        for id, versions in texts.items():
            status = statuses(list(versions), time.time() if at is None else at, looking_back=at is not None)
            found[id] = {each: self._document(each, status[each], text) for each, text in versions.items()}
        return found

    def _document(self, version: Version, status: Status, text: str) -> Document:
        times = {name: getattr(version, name) for name in ("valid_from", "valid_until", "added_at")}
        values: dict[str, Any] = {
            name: at and from_seconds(at).astimezone(self._calendar.zone) for name, at in times.items()
        }
        values |= {name: getattr(version.details, name) for name in FIELDS if hasattr(version.details, name)}
        return Document(id=version.id, version=version.version, status=status, text=text, **values)


def _shown(versions: Mapping[Version, Document]) -> Version:
    current = [each for each, document in versions.items() if document.status in ("in_force", "expired")]
    return current[0] if current else newest(list(versions))


def _phrasings_from(texts: object) -> tuple[str, ...]:
    try:
        return phrasings_from(texts)
    except InputError as error:
        raise InputError("phrasings: {error}.", error=error) from None
