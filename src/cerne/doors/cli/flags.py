"""`cerne flags`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from cerne.diagnose.flags.blame import Blame, blame
from cerne.diagnose.flags.shelf import Flag, export_test, list_tests
from cerne.doors.cli.commands import Group, table
from cerne.doors.cli.recordings import ApiOption, MaxCostOption, UrlOption, YesOption
from cerne.doors.cli.test import JudgeOption, ModelOption, RepeatsOption, examiner_for, worst_of
from cerne.engine import Engine
from cerne.errors import InputError
from cerne.text.values import clip
from cerne.text.wire import well_formed

group = Group("flags", "Flag bad replies, find their cause, and export them as tests.\n\nExample: cerne flags list")
app = group.app

_ARMS = {"sent": "as sent", "everything": "with everything", "fresh": "with no history"}


@group.command("flags export agent-tests/", folder="Where to write them. Files that are there already are kept.")
def export(
    engine: Engine,
    folder: Path,
    *,
    mask: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="Mask this too.")] = None,
) -> list[str]:
    """Write each test to a file, with personal details masked. Read the files before you commit them."""
    written = []
    for flag in list_tests(engine):
        if not (path := folder / f"{flag.id}.json").exists():
            text = json.dumps(export_test(engine, flag.id, mask=mask), ensure_ascii=False, indent=2)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                path.write_text(f"{well_formed(text)}\n", encoding="utf-8")
            except OSError as error:
                raise InputError(f"{path}: {error.strerror or error}.") from None
            written.append(str(path))
    return written


@group.command("flags blame 3f9a1c0b7d2e", id="The test's id.")
def name_cause(
    engine: Engine,
    id: str,
    *,
    model: ModelOption = None,
    url: UrlOption = None,
    api: ApiOption = None,
    judge: JudgeOption = None,
    repeats: RepeatsOption = 3,
    max_cost: MaxCostOption = None,
    yes: YesOption = False,
) -> Blame:
    """Say whose fault a flagged reply was: Cerne's, the knowledge's, a conflict's or the model's."""
    return blame(engine, id, examiner_for(engine.settings, model, url, api, judge, repeats, max_cost, yes))


@group.view(Flag)
def _flagged(flag: Flag, _: Engine) -> str:
    return f"Flagged. Find the cause with `cerne flags blame {flag.id}`, and run it with `cerne test`."


@group.view(list_tests)
def _listed(flags: list[Flag], _: Engine) -> Table | str:
    rows = ((each.id, each.at.date(), clip(each.question, 80), each.should) for each in flags)
    return table(["id", "day", "question", "should"], rows, "No reply is flagged.")


@group.view(export)
def _exported(paths: list[str], _: Engine) -> str:
    advice = "Masking can miss a name: read these before you commit them." if paths else "There is no new test."
    return "\n".join([*paths, advice])


@group.view(Blame)
def told(found: Blame, _: Engine) -> str:
    lines = [found.verdict, *found.notices]
    lines += [f"{name}: “{text}”" for name, text in (("Needed", found.support), ("Against it", found.against)) if text]
    for arm, attempts in found.attempts.items():
        passes = sum(not each.failures for each in attempts)
        lines.append(f"{passes}/{len(attempts)} pass {_ARMS[arm]}: {' '.join(worst_of(attempts).split())}")
    return "\n".join(lines)
