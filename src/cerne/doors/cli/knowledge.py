"""`cerne knowledge`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import rich.progress
import typer
from rich.table import Table

from cerne.doors.cli import common, ingested
from cerne.doors.cli import search as finding
from cerne.doors.cli.common import ConfigOption, JsonOption, StoreOption, TenantOption, printable
from cerne.errors import InputError
from cerne.knowledge import Document, Progress
from cerne.text import files

MAX_PROMPT_BYTES = 2_000_000

ScopeOption = Annotated[
    list[str] | None, typer.Option("--scope", help="NAME=VALUE, such as channel=whatsapp. Repeatable.")
]
AsOfOption = Annotated[str | None, typer.Option("--as-of", help="Use the versions in force on this date.")]
CollectionOption = Annotated[str | None, typer.Option("--collection", help="By default, a file's top folder.")]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option("--column", help="NAME=ROLE: read a column as question, answer, content or a field. Repeatable."),
]
ExcludeOption = Annotated[list[str] | None, typer.Option("--exclude", help="A column to leave out. Repeatable.")]
HeaderRowOption = Annotated[
    int | None, typer.Option("--header-row", min=0, help="The row that names the columns, or 0 if none does.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show how the files would be read, and store nothing.")]
IdArgument = Annotated[str, typer.Argument(help="The document's id.")]

app = common.new_app()
app.add_typer(finding.app)


@app.callback()
def _knowledge() -> None:
    """Load, search and check what the agent may consult.

    Example: cerne knowledge sync ./policies
    """


@app.command()
def add(
    paths: Annotated[list[Path], typer.Argument(help="Markdown, text, HTML, PDF, DOCX, CSV, XLSX, JSON or folders.")],
    id: Annotated[str | None, typer.Option(help="By default, the file's name without its extension.")] = None,
    version: Annotated[str | None, typer.Option(help="By default, the next number.")] = None,
    valid_from: Annotated[str | None, typer.Option(help="Its first day in force.")] = None,
    valid_until: Annotated[str | None, typer.Option(help="Its last day in force.")] = None,
    priority: Annotated[int | None, typer.Option(help="Between conflicting rules, the higher wins.")] = None,
    scope: ScopeOption = None,
    need: Annotated[str | None, typer.Option(help="`required` is always sent; the default is `conditional`.")] = None,
    collection: CollectionOption = None,
    column: ColumnOption = None,
    exclude: ExcludeOption = None,
    header_row: HeaderRowOption = None,
    dry_run: DryRunOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """Load files. Options override their front matter and columns. Exits with 1 if a file was refused.

    Example: cerne knowledge add returns.md --valid-from 2026-03-01
    """
    with common.open_engine(store, config, tenant) as engine, _progress() as progress:
        outcome = engine.knowledge.add_files(
            paths,
            progress=progress,
            id=id,
            version=version,
            valid_from=valid_from,
            valid_until=valid_until,
            priority=priority,
            scope=",".join(scope) if scope else None,
            need=need,
            collection=collection,
            columns=_columns(column),
            exclude=exclude,
            header_row=header_row,
            dry_run=dry_run,
        )
    ingested.report(outcome, as_json, dry_run)


@app.command()
def sync(
    folder: Annotated[Path, typer.Argument(help="Read with its subfolders.")],
    collection: CollectionOption = None,
    column: ColumnOption = None,
    exclude: ExcludeOption = None,
    header_row: HeaderRowOption = None,
    dry_run: DryRunOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """Follow a folder: index what changed, and withdraw what is gone. Exits with 1 if a file was refused.

    Example: cerne knowledge sync ./policies
    """
    with common.open_engine(store, config, tenant) as engine, _progress() as progress:
        outcome = engine.knowledge.sync(
            folder,
            progress=progress,
            collection=collection,
            columns=_columns(column),
            exclude=exclude,
            header_row=header_row,
            dry_run=dry_run,
        )
    ingested.report(outcome, as_json, dry_run)


@app.command()
def search(
    query: Annotated[str, typer.Argument(help="A question, as a user would ask it.")],
    limit: Annotated[int, typer.Option(min=1, help="The most documents to show.")] = 3,
    scope: ScopeOption = None,
    collection: Annotated[list[str] | None, typer.Option(help="Search only here. Repeatable.")] = None,
    as_of: AsOfOption = None,
    threshold: Annotated[float | None, typer.Option(min=0, max=1, help="0 shows the irrelevant too.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """Show the passages that a question would bring in.

    Example: cerne knowledge search "qual o prazo de troca?" --scope channel=whatsapp
    """
    here = common.scope_from(scope)
    with common.open_engine(store, config, tenant) as engine:
        hits = engine.knowledge.search(
            query, limit=limit, scope=here, collections=collection or None, as_of=as_of, threshold=threshold
        )
        if engine.embeddings.notice:
            common.warn(engine.embeddings.notice)
    if as_json:
        common.print_json([asdict(hit) for hit in hits])
        return
    shown = [
        f"{hit.score:.2f}  {hit.id} (version {hit.version})  {hit.heading}".rstrip() + f"\n{hit.text}" for hit in hits
    ]
    typer.echo(printable("\n\n".join(shown)) or "Nothing relevant.")


@app.command("list")
def list_documents(
    as_of: AsOfOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """List the documents, each in its current version.

    Example: cerne knowledge list --as-of 2025-12-31
    """
    with common.open_engine(store, config, tenant) as engine:
        _show(engine.knowledge.documents(as_of=as_of), as_json)


@app.command()
def history(
    id: IdArgument,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """List every version of a document.

    Example: cerne knowledge history returns
    """
    with common.open_engine(store, config, tenant) as engine:
        _show(engine.knowledge.history(id), as_json)


@app.command()
def remove(
    id: IdArgument,
    version: Annotated[str | None, typer.Option(help="Only this version.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
) -> None:
    """Delete a document with its history, or one version of it.

    Example: cerne knowledge remove returns --version 3
    """
    with common.open_engine(store, config, tenant) as engine:
        removed = engine.knowledge.remove(id, version=version)
    typer.echo(printable(f"Removed {removed} version{'s' * (removed > 1)} of {id}."))


@app.command()
def lint(
    prompt: Annotated[Path | None, typer.Option(help="A file with a system prompt to check too.")] = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Do not ask the configured model.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """Find duplicates, expired documents and, with a model, contradictions. Exits with 1 if there are any.

    Example: cerne knowledge lint --prompt system.txt
    """
    text = files.read_text(prompt, MAX_PROMPT_BYTES) if prompt else ""
    with common.open_engine(store, config, tenant) as engine:
        report = engine.knowledge.lint_report(prompt=text, use_model=not no_model)
    findings = report.findings
    if as_json:
        common.print_json([asdict(each) for each in findings])
    else:
        typer.echo(printable("\n".join(f"{each.kind}: {each.message}" for each in findings)) or "No problems found.")
    common.warn(report.checked)
    raise typer.Exit(1 if findings else 0)


@app.command()
def reindex(
    everything: Annotated[bool, typer.Option("--all", help="Also those that seem up to date.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
) -> None:
    """Embed the chunks that have no vector, or another embedder's.

    Example: cerne knowledge reindex
    """
    with common.open_engine(store, config, tenant) as engine, _progress() as progress:
        count = engine.knowledge.reindex(everything=everything, progress=progress)
    typer.echo(f"Embedded {count:,} chunks.")


@contextmanager
def _progress() -> Iterator[Progress]:
    console = common.console(stderr=True)
    columns = (*rich.progress.Progress.get_default_columns(), rich.progress.MofNCompleteColumn())
    stages: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(stage)
            bars.update(stages[stage], completed=done, total=total)
            if not console.is_terminal and stage != "Reading" and done < total:
                common.warn(f"{stage}: {done:,} of {total:,}")

        yield advance


def _columns(pairs: list[str] | None) -> dict[str, str]:
    if malformed := [each for each in pairs or () if "=" not in each]:
        raise InputError(f"--column takes NAME=ROLE, such as 'Dúvida=question', not '{malformed[0]}'.")
    return dict(each.rsplit("=", 1) for each in pairs or ())


def _show(documents: list[Document], as_json: bool) -> None:
    if as_json:
        common.print_json([asdict(each) for each in documents])
        return
    table = Table("Id", "Version", "Status", "From", "Until", "Priority", "Collection", "Scope", box=None)
    table.columns[0].overflow = "fold"
    for each in documents:
        dates = [moment.date() if moment else "" for moment in (each.valid_from, each.valid_until)]
        scope = ", ".join(f"{name}={'|'.join(values)}" for name, values in each.scope.items())
        status = each.status.replace("_", " ") + (", required" if each.need == "required" else "")
        table.add_row(*map(printable, (each.id, each.version, status, *dates, each.priority, each.collection, scope)))
    common.console().print(table if documents else "No documents. Add some with `cerne knowledge add FILE`.")
