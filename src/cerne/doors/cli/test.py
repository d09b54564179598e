"""`cerne test`."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cerne.config import Settings
from cerne.diagnose.compare.result import Attempt
from cerne.diagnose.flags.frozen import read_tests
from cerne.diagnose.flags.rerun import Changes, Examiner, Reruns, run_tests
from cerne.diagnose.flags.shelf import stored_test, stored_tests
from cerne.doors.cli import common
from cerne.doors.cli.commands import table
from cerne.doors.cli.recordings import (
    Api,
    ApiOption,
    MaxCostOption,
    UrlOption,
    YesOption,
    approve,
    endpoint_of,
    with_model,
)
from cerne.errors import InputError
from cerne.text import files

app = common.new_app()

MAX_PROMPT_BYTES = 2_000_000
ModelOption = Annotated[str | None, with_model(help="The model that answers. By default, each test's own.")]
JudgeOption = Annotated[
    str | None, with_model(metavar="MODEL", help="Judges every reply. By default, only those with no exact check.")
]
RepeatsOption = Annotated[int, with_model(min=1, max=100, show_default=True, help="Replies for each test.")]


@app.command("test")
def run(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="Tests, or folders of them. By default, the store's.")
    ] = None,
    id: Annotated[str | None, typer.Option(help="Only this test of the store.")] = None,
    tried: Annotated[
        list[Path] | None, typer.Option("--try", metavar="PATH", help="Documents or rules to try. None is stored.")
    ] = None,
    as_of: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Use that day's knowledge.")] = None,
    prompt: Annotated[Path | None, typer.Option(metavar="FILE", help="Another system prompt.")] = None,
    budget: Annotated[int | None, typer.Option(min=1, help="Another limit for a request, in tokens.")] = None,
    min_pass: Annotated[
        float, typer.Option(min=0, max=100, metavar="PERCENT", help="The share of a test's replies that must pass.")
    ] = 100,
    as_json: common.JsonOption = False,
    store: common.StoreOption = None,
    config: common.ConfigOption = None,
    tenant: common.TenantOption = "default",
    model: ModelOption = None,
    url: UrlOption = None,
    api: ApiOption = None,
    judge: JudgeOption = None,
    repeats: RepeatsOption = 3,
    max_cost: MaxCostOption = None,
    yes: YesOption = False,
) -> None:
    """Answer the flagged calls again, with today's knowledge and rules. Tools are never run. Exits with 1 if any fails.

    Example: cerne test agent-tests/ --try policies/returns.md --max-cost 2
    """
    changes = Changes(
        prompt=files.read_text(prompt, MAX_PROMPT_BYTES) if prompt else None,
        budget=budget,
        documents=tried or (),
        as_of=as_of and as_of.replace(hour=12, tzinfo=UTC),
    )
    tests = read_tests(paths or [])
    with common.open_engine(store, config, tenant) as engine:
        if id or not paths:
            tests += [each.test for each in ([stored_test(engine, id)] if id else stored_tests(engine))]
        if not tests:
            raise InputError("There are no tests. Flag a reply in the inspector, or name files.")
        examiner = examiner_for(engine.settings, model, url, api, judge, repeats, max_cost, yes)
        done = run_tests(engine, tests, examiner, changes)
    failed = [each.id for each in done.tests if 100 * each.passes < min_pass * repeats]
    if as_json:
        common.print_json({"failed": failed, "tests": done.tests, "notices": done.notices})
    else:
        show_reruns(done, failed)
    raise typer.Exit(int(bool(failed)))


def examiner_for(
    settings: Settings,
    model: str | None,
    url: str | None,
    api: Api | None,
    judge: str | None,
    repeats: int,
    max_cost: float | None,
    yes: bool,
) -> Examiner:
    """From the options that this command shares with `cerne flags blame`."""
    return Examiner(
        endpoint=lambda name: endpoint_of(name, url, api, settings),
        model=model,
        judge=judge,
        repeats=repeats,
        approve=partial(approve, limit=max_cost, yes=yes),
    )


def show_reruns(done: Reruns, failed: list[str]) -> None:
    console = common.console()
    for notice in done.notices:
        common.warn(notice)
    for each in done.tests:
        mark = "FAIL" if each.id in failed else "pass"
        console.print(common.printable(f"{mark} {each.passes}/{len(each.attempts)} {each.id}: {each.should}"))
        console.print(table(["flagged reply", "now"], [(each.flagged, worst_of(each.attempts))]), "")
    console.print(f"{len(done.tests) - len(failed)} of {len(done.tests)} tests passed.")


def worst_of(attempts: list[Attempt]) -> str:
    worst = max(attempts, key=lambda each: len(each.failures))
    return "\n".join([worst.reply, *(f"✗ {failure}" for failure in worst.failures)])
