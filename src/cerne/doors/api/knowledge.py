"""The tenant's documents."""

import base64
from typing import Annotated, Literal

from pydantic import Field, StrictInt

from cerne.call.archive import Unanswered
from cerne.doors.api.fields import Limit, Model, Name, Offset, Query
from cerne.doors.api.routing import MISSING, Tenant, new_router
from cerne.errors import InputError
from cerne.knowledge import Document, Finding, Hit, Ingested, PhrasedPassage, SearchReport

router = new_router("knowledge", "/knowledge")

Day = Annotated[Name, Field(examples=["2026-03-01"])]
Conditions = dict[Name, Name | list[Name]]


class NewDocument(Model):
    text: Annotated[str, Field(min_length=1, examples=["Devoluções são aceitas em até 30 dias."])]
    """Plain text or Markdown."""
    version: Name | StrictInt | None = None
    """By default, the next number."""
    valid_from: Day | None = None
    valid_until: Day | None = None
    priority: StrictInt = 0
    """Of two documents in one conflict group, the higher wins."""
    scope: Conditions | None = None
    """It applies only to calls with one of these values."""
    need: Literal["required", "conditional"] = "conditional"
    when: Conditions | None = None
    """An `intent` or `stage` at which it is sent whole, relevant or not."""
    conflict_group: Name = ""
    collection: Name = ""
    title: Name = ""
    source: Name = ""
    phrasings: list[Name] = Field(default_factory=list)
    """Ways in which users ask for it. They are searched, and never sent."""


class NewFile(Model):
    name: Annotated[Name, Field(examples=["faq.csv"])]
    """Its extension says how it is read, and the rest gives its documents their ids."""
    content: Annotated[str, Field(examples=["cGVyZ3VudGE7cmVzcG9zdGEKVGVtIFBpeD87VGVtLgo="])]
    """The file, in Base64."""
    columns: dict[Name, Name] | None = None
    """For a column's name, what it is: `question`, `answer`, `code`, `name`, `content`, a field or `scope_NAME`."""
    exclude: list[Name] | None = None
    """Columns that are never stored or sent."""
    header_row: Annotated[StrictInt, Field(ge=0)] | None = None
    """The number of the row that names the columns, or 0 if none does."""
    dry_run: bool = False
    """Tell how it would be read, and store nothing."""
    collection: Name | None = None
    scope: Conditions | None = None
    priority: StrictInt | None = None
    valid_from: Day | None = None
    valid_until: Day | None = None


class KnowledgeQuery(Model):
    query: Query
    limit: Annotated[Limit, Field(strict=True)] = 3
    scope: dict[Name, Name] | None = None
    collections: list[Name] | None = None
    as_of: Day | None = None
    """Search what was in force then."""


class KnowledgeMessage(Model):
    query: Query
    scope: dict[Name, Name] | None = None
    as_of: Day | None = None


class NewPhrasings(Model):
    texts: Annotated[list[Name], Field(examples=[["posso mandar de volta?"]])]
    passage: Annotated[StrictInt, Field(ge=0)] = 0


class PhrasedPassages(Model):
    passages: list[PhrasedPassage]


class SynonymGroups(Model):
    groups: Annotated[list[list[Name]], Field(examples=[[["devolução", "estorno"]]])]


class UnansweredQuestions(Model):
    questions: list[Unanswered]


class Prompt(Model):
    prompt: Query = ""
    """A system prompt to check with the documents."""
    use_model: bool = True
    """Let the server's model, if it has one, read for contradictions."""


class Documents(Model):
    documents: list[Document]


class Hits(Model):
    hits: list[Hit]
    notices: list[str]
    """Fallbacks that happened, such as searching by words alone."""


class Findings(Model):
    findings: list[Finding]
    checked: str
    """What was compared, by what, and what that cannot find."""


class Removed(Model):
    versions: int


@router.get("/documents")
def list_documents(engine: Tenant, as_of: Day | None = None, limit: Limit = 50, offset: Offset = 0) -> Documents:
    """One for each id, in order: its version in force, or else its newest."""
    return Documents(documents=engine.knowledge.documents(as_of=as_of)[offset : offset + limit])


@router.put("/documents/{id:path}")
def put_document(id: Name, document: NewDocument, engine: Tenant) -> Document:
    """Store a new version. Sending the same again changes nothing."""
    return engine.knowledge.add(id=id, **dict(document))


@router.get("/documents/{id:path}", responses=MISSING)
def get_document(id: Name, engine: Tenant) -> Documents:
    """Every version, in the order in which they were added."""
    return Documents(documents=engine.knowledge.history(id))


@router.delete("/documents/{id:path}", responses=MISSING)
def delete_document(id: Name, engine: Tenant, version: Name | None = None) -> Removed:
    """Delete a document with its history, or one version of it."""
    return Removed(versions=engine.knowledge.remove(id, version=version))


@router.post("/files")
def upload_file(file: NewFile, engine: Tenant) -> Ingested:
    """Load a file, in place of any sent under that name before. The answer says how each sheet was read."""
    try:
        content = base64.b64decode("".join(file.content.split()), validate=True)
    except ValueError:
        raise InputError("content: it must be the file in Base64.") from None
    outcome = engine.knowledge.upload(content=content, **file.model_dump(exclude={"content"}))
    if outcome.errors:
        raise InputError(outcome.errors[0])
    return outcome


@router.post("/search")
def search_knowledge(query: KnowledgeQuery, engine: Tenant) -> Hits:
    """The best passage of each relevant document in force. Often there is none."""
    hits = engine.knowledge.search(**dict(query))
    return Hits(hits=hits, notices=list(filter(None, [engine.embeddings.notice])))


@router.post("/explain")
def explain_knowledge(message: KnowledgeMessage, engine: Tenant) -> SearchReport:
    """What a message would retrieve, what it would not, and why."""
    return engine.knowledge.explain(**dict(message))


@router.get("/phrasings/{id:path}", responses=MISSING)
def get_phrasings(id: Name, engine: Tenant) -> PhrasedPassages:
    """A document's passages, each with the ways of asking under which it is found."""
    return PhrasedPassages(passages=engine.knowledge.phrasings(id))


@router.put("/phrasings/{id:path}", responses=MISSING)
def put_phrasings(id: Name, new: NewPhrasings, engine: Tenant) -> PhrasedPassages:
    """Replace the team's and the model's phrasings of one passage."""
    engine.knowledge.set_phrasings(id, new.texts, passage=new.passage)
    return get_phrasings(id, engine)


@router.get("/synonyms")
def get_synonyms(engine: Tenant) -> SynonymGroups:
    """The groups of words that mean the same."""
    return SynonymGroups(groups=engine.knowledge.synonyms())


@router.put("/synonyms")
def put_synonyms(new: SynonymGroups, engine: Tenant) -> SynonymGroups:
    """Replace them all."""
    engine.knowledge.set_synonyms(new.groups)
    return get_synonyms(engine)


@router.get("/unanswered")
def list_unanswered(engine: Tenant, limit: Limit = 50, offset: Offset = 0) -> UnansweredQuestions:
    """Questions that found no knowledge, or only a doubtful match. The commonest first."""
    return UnansweredQuestions(questions=engine.log.unanswered(limit=limit, offset=offset))


@router.post("/lint")
def lint_knowledge(given: Prompt, engine: Tenant) -> Findings:
    """Duplicates, expired documents and, with a model, contradictions."""
    report = engine.knowledge.lint_report(**dict(given))
    return Findings(findings=report.findings, checked=report.checked)
