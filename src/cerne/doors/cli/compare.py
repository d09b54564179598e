"""`cerne compare`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.progress import Progress, TaskID

from cerne.diagnose.compare import Comparison, Exam, compare, read_expectations
from cerne.diagnose.compare.exam import ASKING
from cerne.doors.cli import common, recordings
from cerne.doors.cli.recordings import ApiOption, MaxCostOption, UrlOption, YesOption, approve, endpoint_of, with_model
from cerne.errors import InputError, UpstreamError

app = common.new_app()

UNFINISHED = Path("cerne-compare.unfinished.jsonl")
_today: Any = partial(typer.Option, rich_help_panel="Beside what you do today", min=1, show_default=False)
_threshold: Any = partial(
    typer.Option, rich_help_panel="Exit with 1 when the third set-up misses", min=0, metavar="PERCENT"
)


@app.command("compare")
def run(
    files: recordings.FilesArgument = None,
    as_json: common.JsonOption = False,
    html: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write a report as one HTML file.")] = None,
    budget: Annotated[int | None, typer.Option(min=1, help="The limit for a whole request, in tokens.")] = None,
    knowledge: Annotated[Path | None, typer.Option(metavar="FOLDER", help="The knowledge base's documents.")] = None,
    priced_as: Annotated[str | None, typer.Option(metavar="MODEL", help="Use this model's window and prices.")] = None,
    again: Annotated[bool, typer.Option("--again", help="Make a store's calls anew, with today's settings.")] = False,
    window: Annotated[int | None, _today(metavar="MESSAGES", help="Keeping only the last messages.")] = None,
    summarise_at: Annotated[int | None, _today(metavar="TOKENS", help="Summarising a history of this size.")] = None,
    agent: recordings.AgentOption = None,
    dates: recordings.DatesOption = None,
    store: common.StoreOption = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
    model: Annotated[str | None, with_model(help="Generate replies with this model, and score them.")] = None,
    url: UrlOption = None,
    api: ApiOption = None,
    expect: Annotated[Path | None, with_model(metavar="FILE", help="Expectations, as TOML, YAML or JSON.")] = None,
    judge: Annotated[str | None, with_model(metavar="MODEL", help="A model at the same URL that judges.")] = None,
    repeats: Annotated[int, with_model(min=1, show_default=True, help="Replies for each case and set-up.")] = 3,
    sample: Annotated[int, with_model(min=1, show_default=True, help="Turns judged in each conversation.")] = 3,
    journal: Annotated[Path | None, with_model(metavar="FILE", help="Keep the answers here, and reuse them.")] = None,
    max_cost: MaxCostOption = None,
    yes: YesOption = False,
    max_billed: Annotated[float | None, _threshold(help="The most input billed, against full context.")] = None,
    min_in_view: Annotated[float | None, _threshold(help="The least in view: values, requests or plan.")] = None,
    min_pass: Annotated[float | None, _threshold(help="The fewest generated replies that pass.")] = None,
) -> None:
    """Replay conversations with full context, with retrieval, and with retrieval and a digest. No model is needed.

    Example: cerne compare chats.jsonl --budget 6000 --window 20 --html report.html
    """
    settings, exam = common.settings_from(config), None
    if html and not html.parent.is_dir():
        raise InputError(f"{html}: its folder does not exist.")
    if model:
        endpoint = endpoint_of(model, url, api, settings)
        exam = Exam(
            model=endpoint,
            expectations=read_expectations(expect) if expect else (),
            judge=endpoint.model_copy(update={"name": judge}) if judge else None,
            repeats=repeats,
            sample=sample,
            journal=journal or UNFINISHED,
            approve=partial(approve, limit=max_cost, yes=yes),
        )
    elif expect or judge or min_pass is not None:
        raise InputError("--expect, --judge and --min-pass score generated replies, so they need --model.")
    transcripts = recordings.load(files, store, config, tenant, agent, dates)
    with _progress() as progress, _resumable(exam):
        comparison = compare(
            transcripts,
            settings=settings,
            budget=budget,
            knowledge=knowledge,
            priced_as=priced_as,
            window=window,
            summarise_at=summarise_at,
            again=again,
            exam=exam,
            progress=progress,
        )
    _show(comparison, as_json, html)
    if exam and not journal:
        UNFINISHED.unlink(missing_ok=True)
    missed = _missed(comparison, max_billed, min_in_view, min_pass)
    for problem in missed:
        common.warn(f"failed: {problem}")
    raise typer.Exit(int(bool(missed)))


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal. In a log, a line for each tenth of the slow stage."""
    console, tasks = common.console(stderr=True), dict[str, TaskID]()
    bars = Progress(console=console, transient=True, disable=not console.is_terminal)

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=total)
            bars.start()
        bars.update(tasks[stage], completed=done, visible=done < total)
        if not console.is_terminal and stage == ASKING and 10 * done // total > 10 * (done - 1) // total:
            common.warn(f"{stage}: {done} of {total}")
        if done == total and console.is_terminal:
            bars.stop()

    try:
        yield advance
    finally:
        if console.is_terminal:
            bars.stop()


@contextmanager
def _resumable(exam: Exam | None) -> Iterator[None]:
    try:
        yield
    except (UpstreamError, KeyboardInterrupt):
        if exam and exam.journal and exam.journal.exists():
            common.warn(f"The answers so far are in {exam.journal}. Run the same command to go on.")
        raise


def _show(comparison: Comparison, as_json: bool, html: Path | None) -> None:
    if as_json:
        common.print_json(comparison.to_dict())
    else:
        common.console().print(comparison)
    if html:
        try:
            html.write_text(comparison.to_html(), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{html}: {error.strerror or error}.") from None


def _missed(comparison: Comparison, billed: float | None, in_view: float | None, passed: float | None) -> list[str]:
    outcome, missed = comparison.outcomes[-1], []
    if billed is not None and outcome.billed_percent > billed:
        missed.append(f"input is billed at {outcome.billed_percent:g}%, above --max-billed {billed:g}.")
    if in_view is not None and outcome.least_in_view is not None and outcome.least_in_view < in_view:
        missed.append(f"the lowest share in view is {outcome.least_in_view:g}%, below --min-in-view {in_view:g}.")
    if passed is not None and comparison.scores and (score := comparison.scores.arms["digested"].pass_percent) < passed:
        missed.append(f"{score:g}% of the replies passed, below --min-pass {passed:g}.")
    return missed
