"""Telling what loading files did, and how each table was read."""

import textwrap
from dataclasses import asdict
from itertools import islice

import typer

from cerne.doors.cli import common
from cerne.doors.cli.common import printable
from cerne.knowledge import Ingested, Sheet

PREVIEW_DOCUMENTS = 10
PREVIEW_CHARACTERS = 600


def report(outcome: Ingested, as_json: bool, dry_run: bool) -> None:
    if as_json:
        common.print_json(asdict(outcome))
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
