"""The commands of `cerne knowledge` that help questions to find their answers."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cerne.doors.cli import common
from cerne.doors.cli.common import ConfigOption, JsonOption, StoreOption, TenantOption, printable
from cerne.knowledge import Considered
from cerne.text import files
from cerne.text.values import clip

MAX_SYNONYM_BYTES = 1_000_000

app = common.new_app()


@app.command()
def explain(
    query: Annotated[str, typer.Argument(help="A message, as a user would write it.")],
    scope: Annotated[list[str] | None, typer.Option(help="NAME=VALUE, such as channel=whatsapp. Repeatable.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """Show what a message would retrieve, what it would not, and why.

    Example: cerne knowledge explain "to morrendo de dor de dente"
    """
    with common.open_engine(store, config, tenant) as engine:
        report = engine.knowledge.explain(query, scope=common.scope_from(scope))
    for notice in report.notices:
        common.warn(notice)
    if as_json:
        common.print_json(asdict(report))
        return
    lines = [*(f"Also searched: {each}" for each in report.variants), *map(_considered, report.passages)]
    typer.echo(printable("\n".join(lines)) or ("No documents." if report.asks else "It does not ask for anything."))


@app.command()
def phrasings(
    id: Annotated[str, typer.Argument(help="The document's id.")],
    add: Annotated[list[str] | None, typer.Option(help="A way of asking for it. Repeatable.")] = None,
    remove: Annotated[list[str] | None, typer.Option(help="One to take away. Repeatable.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """List or edit the ways of asking under which a document is found.

    Example: cerne knowledge phrasings returns --add "posso mandar de volta?"
    """
    with common.open_engine(store, config, tenant) as engine:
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
        passages = knowledge.phrasings(id)
    if as_json:
        common.print_json([asdict(each) for each in passages])
        return
    for passage in passages:
        lines = [f"  {each.text} ({each.author})" for each in passage.phrasings]
        typer.echo(printable("\n".join([clip(passage.heading or passage.text, 100), *lines])))


@app.command()
def phrase(store: StoreOption = None, config: ConfigOption = None, tenant: TenantOption = "default") -> None:
    """Have the configured model write the missing phrasings now. A server does this by itself.

    Example: cerne knowledge phrase
    """
    with common.open_engine(store, config, tenant) as engine:
        count = engine.knowledge.phrase(progress=lambda stage, done, total: common.warn(f"{stage}: {done} of {total}"))
    typer.echo(f"Wrote phrasings for {count:,} passages.")


@app.command()
def synonyms(
    file: Annotated[Path | None, typer.Argument(help="A group on each line, with commas. It replaces all.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
) -> None:
    """List or replace the groups of words that mean the same.

    Example: cerne knowledge synonyms synonyms.txt
    """
    with common.open_engine(store, config, tenant) as engine:
        if file:
            lines = files.read_text(file, MAX_SYNONYM_BYTES).splitlines()
            engine.knowledge.set_synonyms(line for line in lines if line.strip())
        typer.echo(printable("\n".join(", ".join(group) for group in engine.knowledge.synonyms())) or "No synonyms.")


@app.command()
def unanswered(
    limit: Annotated[int, typer.Option(min=1, help="The most questions to show.")] = 50,
    store: StoreOption = None,
    config: ConfigOption = None,
    tenant: TenantOption = "default",
    as_json: JsonOption = False,
) -> None:
    """List users' questions that found nothing, or only a doubtful match, the commonest first.

    Example: cerne knowledge unanswered
    """
    with common.open_engine(store, config, tenant) as engine:
        found = engine.log.unanswered(limit=limit)
    if as_json:
        common.print_json([asdict(each) for each in found])
    else:
        typer.echo(printable("\n".join(f"{each.count:>5}  {each.text}" for each in found)) or "None.")


def _considered(each: Considered) -> str:
    signs = [f"words: {', '.join(each.words)}"] * bool(each.words) + [f"like: {each.phrasing}"] * bool(each.phrasing)
    first = f"{'+' if each.retrieved else '-'} {each.hit.score:.2f}  {each.hit.id}: {each.reason}"
    return "\n        ".join([first, *signs])
