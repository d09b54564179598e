"""`cerne calibrate`: choosing a threshold from labelled questions."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from cerne.doors.cli import common
from cerne.errors import InputError
from cerne.knowledge.drafts import Calendar, canonical
from cerne.knowledge.readers import File
from cerne.knowledge.readers.tables import tables_in
from cerne.text.folding import fold

USABLE = 0.6
"""A threshold must be right this often about both kinds of question."""


@dataclass(frozen=True, slots=True)
class TradeOff:
    threshold: float
    answered: float
    """The share of the questions that have an answer and get it."""
    silent: float
    """The share of the unrelated questions that get nothing."""

    @property
    def is_usable(self) -> bool:
        return min(self.answered, self.silent) >= USABLE


@dataclass(frozen=True, slots=True)
class Scored:
    """`related` has the score of each right answer, or None where it was not found. `unrelated` has the best scores."""

    related: Sequence[float | None]
    unrelated: Sequence[float | None]

    def __post_init__(self) -> None:
        if not self.related or not self.unrelated:
            raise InputError("Calibrating needs both questions that have an answer and questions that have none.")

    def at(self, threshold: float) -> TradeOff:
        answered, noisy = (
            sum(score is not None and score >= threshold for score in scores) / len(scores)
            for scores in (self.related, self.unrelated)
        )
        return TradeOff(threshold, answered, 1 - noisy)

    def best(self) -> TradeOff:
        """The highest sum of both shares, in the middle of the widest gap that gives it. A usable one, if any is."""
        edges = sorted({0.0, 1.0, *(score for score in (*self.related, *self.unrelated) if score is not None)})
        options = [(self.at(round((low + high) / 2, 3)), high - low) for low, high in pairwise(edges)]
        return max(options, key=lambda each: (each[0].is_usable, round(each[0].answered + each[0].silent, 9), each[1]))[
            0
        ]


if TYPE_CHECKING:
    from cerne.engine import Engine

MAX_BYTES = 10_000_000
FEW = 20
_COLUMNS = {
    "text": "question pergunta query text texto message mensagem",
    "wanted": "wanted expected esperado document documento relevant relevante",
    "user": "user usuario",
    "scope": "scope",
}
_YES, _NO = ("yes", "sim", "true", "verdadeiro"), ("", "no", "nao", "false", "falso", "none", "nenhum", "-")

app = common.new_app()


@dataclass(frozen=True, slots=True)
class Labelled:
    place: str
    text: str
    wanted: str
    """A document's id, a yes or a no."""
    user: str
    scope: dict[str, str]


@app.command(no_args_is_help=True)
def calibrate(
    questions: Annotated[Path, typer.Argument(help="A table with the columns `question` and `wanted`.")],
    memory: Annotated[bool, typer.Option("--memory", help="Calibrate memory instead of knowledge.")] = False,
    user: Annotated[str, typer.Option(help="Whose memory, for rows without a `user` column.")] = "",
    scope: Annotated[
        list[str] | None, typer.Option(help="NAME=VALUE, as calls have it. A `scope` column adds to it.")
    ] = None,
    store: common.StoreOption = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
    as_json: common.JsonOption = False,
) -> None:
    """Pick the relevance threshold from your own labelled questions, and show the trade-off.

    `wanted` is the id of the document that answers, or `yes` for any, or empty when nothing should be found.

    Example: cerne calibrate questions.csv
    """
    rows = _read(questions, user, common.scope_from(scope))
    with common.open_engine(store, config, tenant) as engine:
        scored = _score_memory(engine, rows) if memory else _score_knowledge(engine, rows)
        section, current = ("memory", engine.settings.memory) if memory else ("knowledge", engine.settings.knowledge)
        if engine._embeddings.notice:
            common.warn(engine._embeddings.notice)
    if min(len(scored.related), len(scored.unrelated)) < FEW:
        common.warn(f"With fewer than {FEW} questions of each kind, this is a rough guide.")
    best, now = scored.best(), scored.at(current.threshold)
    curve = [scored.at(step) for step in sorted({best.threshold, now.threshold, *(n / 10 for n in range(1, 10))})]
    if as_json:
        steps = [asdict(each) for each in curve]
        chosen = {"recommended": asdict(best), "usable": best.is_usable, "current": asdict(now)}
        common.print_json({"section": section, **chosen, "curve": steps})
    elif best.is_usable:
        _show(curve, recommended=best, current=now)
        typer.echo(f"\nIn cerne.toml:\n\n[{section}]\nthreshold = {best.threshold:g}")
    else:
        _show(curve, current=now)
        typer.echo(f"\n{_unusable(scored, memory)}")


def _read(path: Path, user: str, scope: dict[str, str]) -> list[Labelled]:
    file = File(path, path.name, {}, Calendar(UTC), MAX_BYTES)
    roles = {name: role for role, names in _COLUMNS.items() for name in names.split()}
    rows = []
    for place, values in (record for table in tables_in(file) for record in table.records):
        named: dict[str | None, Any] = {roles.get(canonical(name)): value for name, value in values.items()}
        if "text" not in named:
            raise file.refusal("it has no `question`", place)
        pairs = [each for each in re.split("[,;]", str(named.get("scope", ""))) if each.strip()]
        if not all("=" in each for each in pairs):
            raise file.refusal("its scope should look like channel=whatsapp, product=pro", place)
        text, wanted, whose = (str(each) for each in (named["text"], named.get("wanted", ""), named.get("user", user)))
        rows.append(Labelled(f"{path}, {place}", text, wanted, whose, scope | common.scope_from(pairs)))
    if not any(row.wanted for row in rows):
        raise file.refusal(
            "it needs a `wanted` column, with the id of the document that answers each question, or `yes`"
        )
    return rows


def _score_knowledge(engine: "Engine", rows: list[Labelled]) -> Scored:
    documents = {each.id: each for each in engine.knowledge.documents()}
    related: list[float | None] = []
    unrelated: list[float | None] = []
    for row in rows:
        wanted = documents.get(row.wanted)
        if not wanted and fold(row.wanted) not in (*_YES, *_NO):
            raise InputError(f"{row.place}: there is no document '{row.wanted}'. See `cerne knowledge list`.")
        scope = row.scope or {name: values[0] for name, values in (wanted.scope if wanted else {}).items()}
        hits = engine.knowledge.search(row.text, limit=engine.settings.knowledge.passages, scope=scope, threshold=0)
        score = next((hit.score for hit in hits if not wanted or hit.id == wanted.id), None)
        (related if wanted or fold(row.wanted) in _YES else unrelated).append(score)
    return Scored(related, unrelated)


def _score_memory(engine: "Engine", rows: list[Labelled]) -> Scored:
    if nameless := next((row for row in rows if not row.user), None):
        raise InputError(f"{nameless.place}: whose memory? Pass --user, or add a `user` column.")
    scores = [(fold(row.wanted) not in (*_NO, "0"), engine.memory.relevance(row.text, user=row.user)) for row in rows]
    return Scored([score for related, score in scores if related], [score for related, score in scores if not related])


def _unusable(scored: Scored, memory: bool) -> str:
    said = f"No threshold is usable: none is right about {USABLE:.0%} of both kinds of question."
    if missed := sum(score is None for score in scored.related):
        said += f" Of {len(scored.related)} answers, {missed} are not found at any threshold."
    advice = "Check the labels and the user." if memory else "Check the labels and the scope, or add phrasings."
    return f"{said} {advice}"


def _show(curve: list[TradeOff], **marked: TradeOff) -> None:
    table = Table("Threshold", "Answered", "Silent when unrelated", "", box=None)
    for each in curve:
        marks = [name for name in marked if marked[name] == each]
        table.add_row(f"{each.threshold:g}", f"{each.answered:.0%}", f"{each.silent:.0%}", ", ".join(marks))
    common.console().print(table)
