"""`cerne knowledge`: the commands that read files or show progress, and how knowledge is printed."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated

import rich.progress
import typer
from rich.table import Table

from cerne.call.rule_use import RuleUse
from cerne.call.unanswered import Unanswered
from cerne.doors.cli import commands, common
from cerne.doors.cli.commands import show, table
from cerne.doors.cli.common import JsonOption, printable
from cerne.engine import Engine
from cerne.errors import InputError
from cerne.knowledge.api import Knowledge
from cerne.knowledge.records import Considered, Document, Hit, Ingested, PhrasedPassage, Progress, SearchReport, Sheet
from cerne.text import files
from cerne.text.values import clip

MAX_PROMPT_BYTES, MAX_SYNONYM_BYTES = 2_000_000, 1_000_000
PREVIEW_DOCUMENTS, PREVIEW_CHARACTERS = 10, 600

_HELP = "Load, search and check what the agent may consult.\n\nExample: cerne knowledge sync ./policies"
_OF_FILES = {
    "collection": "By default, a file's top folder.",
    "column": "NAME=ROLE: read a column as question, answer, content or a field.",
    "dry_run": "Show how the files would be read, and store nothing.",
}
group = commands.Group("knowledge", _HELP)
app = group.app


@group.command(
    "knowledge add returns.md --valid-from 2026-03-01",
    paths="Markdown, text, HTML, PDF, DOCX, CSV, XLSX, JSON or folders.",
    id="By default, the file's name without its extension.",
    scope="NAME=VALUE, such as channel=whatsapp.",
    need="`required` is always sent; the default is `conditional`.",
    **_OF_FILES,
)
def add(
    engine: Engine,
    paths: list[Path],
    *,
    id: str | None = None,
    version: str | None = None,
    valid_from: str | None = None,
    valid_until: str | None = None,
    priority: int | None = None,
    scope: list[str] | None = None,
    need: str | None = None,
    condition: str | None = None,
    collection: str | None = None,
    column: list[str] | None = None,
    exclude: list[str] | None = None,
    header_row: int | None = None,
    dry_run: bool = False,
    as_json: JsonOption = False,
) -> None:
    """Load files. Options override their front matter and columns. Exits with 1 if a file was refused."""
    with _progress() as progress:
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
            condition=condition,
            collection=collection,
            columns=_columns(column),
            exclude=exclude,
            header_row=header_row,
            dry_run=dry_run,
        )
    _report(outcome, as_json, dry_run)


@group.command("knowledge sync ./policies", folder="Read with its subfolders.", **_OF_FILES)
def sync(
    engine: Engine,
    folder: Path,
    *,
    collection: str | None = None,
    column: list[str] | None = None,
    exclude: list[str] | None = None,
    header_row: int | None = None,
    dry_run: bool = False,
    as_json: JsonOption = False,
) -> None:
    """Follow a folder: index what changed, and withdraw what is gone. Exits with 1 if a file was refused."""
    with _progress() as progress:
        outcome = engine.knowledge.sync(
            folder,
            progress=progress,
            collection=collection,
            columns=_columns(column),
            exclude=exclude,
            header_row=header_row,
            dry_run=dry_run,
        )
    _report(outcome, as_json, dry_run)


@group.command("knowledge lint --prompt system.txt", prompt="A file with a system prompt to check too.")
def lint(
    engine: Engine,
    *,
    prompt: Path | None = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Do not ask the configured model.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Find duplicates, expired documents and, with a model, contradictions. Exits with 1 if there are any."""
    text = files.read_text(prompt, MAX_PROMPT_BYTES) if prompt else ""
    report = engine.knowledge.lint_report(prompt=text, use_model=not no_model)
    lines = [f"{each.kind}: {each.message}" for each in report.findings]
    show(report.findings, as_json, lambda: "\n".join(lines) or "No problems found.")
    common.warn(report.checked)
    raise typer.Exit(1 if report.findings else 0)


@group.command("knowledge reindex", everything="Also those that seem up to date.")
def reindex(engine: Engine, *, everything: bool = False) -> None:
    """Embed the chunks that have no vector, or another embedder's."""
    with _progress() as progress:
        count = engine.knowledge.reindex(everything=everything, progress=progress)
    typer.echo(f"Embedded {count:,} chunks.")


@group.command(
    'knowledge phrasings returns --add "posso mandar de volta?"', add="A way of asking.", remove="One to take away."
)
def phrasings(
    engine: Engine, id: str, *, add: list[str] | None = None, remove: list[str] | None = None
) -> list[PhrasedPassage]:
    """List or edit the ways of asking under which a document is found."""
    knowledge, before = engine.knowledge, engine.knowledge.phrasings(id)
    editable = {each.text for passage in before for each in passage.phrasings if each.author != "document"}
    if unknown := set(remove or ()) - editable:
        raise typer.BadParameter(f"'{min(unknown)}' is not a phrasing of the team's or the model's.")
    for passage in before:
        kept = [each.text for each in passage.phrasings if each.text not in (remove or ())]
        if len(kept) < len(passage.phrasings):
            knowledge.set_phrasings(id, kept, passage=passage.number)
    for text in add or ():
        knowledge.add_phrasing(id, text)
    return knowledge.phrasings(id)


@group.command("knowledge phrase")
def phrase(engine: Engine) -> None:
    """Have the configured model write the missing phrasings now. A server does this by itself."""
    count = engine.knowledge.phrase(progress=lambda stage, done, total: common.warn(f"{stage}: {done} of {total}"))
    typer.echo(f"Wrote phrasings for {count:,} passages.")


@group.command("knowledge synonyms synonyms.txt", file="A group on each line, with commas. It replaces all.")
def synonyms(engine: Engine, file: Path | None = None) -> None:
    """List or replace the groups of words that mean the same."""
    if file:
        lines = files.read_text(file, MAX_SYNONYM_BYTES).splitlines()
        engine.knowledge.set_synonyms(line for line in lines if line.strip())
    typer.echo(printable("\n".join(", ".join(group) for group in engine.knowledge.synonyms())) or "No synonyms.")


@group.view(list[Document])
def _documents(documents: list[Document], _: Engine) -> Table | str:
    rows = []
    for each in documents:
        dates = [moment.date() if moment else "" for moment in (each.valid_from, each.valid_until)]
        scope = ", ".join(f"{name}={'|'.join(values)}" for name, values in each.scope.items())
        status = each.status.replace("_", " ") + (", required" if each.need == "required" else "")
        rows.append((each.id, each.version, status, *dates, each.priority, each.collection, scope))
    columns = ("Id", "Version", "Status", "From", "Until", "Priority", "Collection", "Scope")
    return table(columns, rows, "No documents. Add some with `cerne knowledge add FILE`.")


@group.view(list[Hit])
def _hits(hits: list[Hit], _: Engine) -> str:
    shown = [
        f"{hit.score:.2f}  {hit.id} (version {hit.version})  {hit.heading}".rstrip() + f"\n{hit.text}" for hit in hits
    ]
    return "\n\n".join(shown) or "Nothing relevant."


@group.view(SearchReport)
def _explained(report: SearchReport, _: Engine) -> str:
    for notice in report.notices:
        common.warn(notice)
    lines = [*(f"Also searched: {each}" for each in report.variants), *map(_considered, report.passages)]
    lines += [f"rule {each.id}: {'sent' if each.sent else 'not sent'}; {each.reason}" for each in report.rules]
    return "\n".join(lines) or ("No documents." if report.asks else "It does not ask for anything.")


@group.view(list[PhrasedPassage])
def _passages(passages: list[PhrasedPassage], _: Engine) -> str:
    lines = []
    for passage in passages:
        lines.append(clip(passage.heading or passage.text, 100))
        lines += [f"  {each.text} ({each.author})" for each in passage.phrasings]
    return "\n".join(lines)


@group.view(list[RuleUse])
def _rules(found: list[RuleUse], _: Engine) -> Table | str:
    rows = ((each.id, each.conversations, each.loaded, each.tokens, each.condition) for each in found)
    return table(["id", "conversations", "loaded", "tokens", "condition"], rows, "There are no rules.")


@group.view(list[Unanswered])
def _unanswered(found: list[Unanswered], _: Engine) -> str:
    return "\n".join(f"{each.count:>5}  {each.text}" for each in found) or "None."


@group.view(Knowledge.remove, json=lambda count: {"versions": count})
def _removed(count: int, _: Engine) -> str:
    return f"Removed {count} version{'s' * (count > 1)}."


def _considered(each: Considered) -> str:
    signs = [f"words: {', '.join(each.words)}"] * bool(each.words) + [f"like: {each.phrasing}"] * bool(each.phrasing)
    first = f"{'+' if each.retrieved else '-'} {each.hit.score:.2f}  {each.hit.id}: {each.reason}"
    return "\n        ".join([first, *signs])


def _report(outcome: Ingested, as_json: bool, dry_run: bool) -> None:
    if as_json:
        common.print_json(outcome)
    else:
        for message in (*outcome.notices, *(f"error: {error}" for error in outcome.errors)):
            common.warn(message)
        counts = [f"{len(getattr(outcome, fate)):,} {fate}" for fate in ("added", "updated", "unchanged", "withdrawn")]
        typer.echo(f"Documents: {', '.join(counts)}. Files refused: {len(outcome.errors)}.")
        for sheet in outcome.sheets:
            typer.echo(printable(_reading(sheet)))
        if dry_run:
            _preview(outcome.texts)
    raise typer.Exit(1 if outcome.errors else 0)


def _reading(sheet: Sheet) -> str:
    kind, words = ("a FAQ", {"title": "question", "text": "answer"}) if sheet.kind == "faq" else ("a catalogue", {})
    place = f"{sheet.file}, sheet '{sheet.name}'" if sheet.name else sheet.file
    header = f", header in row {' and '.join(map(str, sheet.header_rows))}" if sheet.header_rows else ""
    columns = "".join(f"\n  {name}: {words.get(role, role)}" for name, role in sheet.columns.items())
    example = textwrap.indent(sheet.example[:PREVIEW_CHARACTERS], "  > ")
    return f"\n{place}: {kind} of {sheet.documents:,} row{'s' * (sheet.documents != 1)}{header}{columns}\n{example}"


def _preview(texts: dict[str, str]) -> None:
    for id, text in islice(texts.items(), PREVIEW_DOCUMENTS):
        shown = text[:PREVIEW_CHARACTERS] + "…" * (len(text) > PREVIEW_CHARACTERS)
        typer.echo(printable(f"\n{id}\n{textwrap.indent(shown, '  > ')}"))
    typer.echo("\nThis was a dry run: nothing was stored. With --json, it gives every text in full.")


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
